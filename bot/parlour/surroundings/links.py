"""Reads the Discord messages that a question links to, under the audience rule."""

import asyncio
import re
from dataclasses import replace

from parlour.conversations.question import Question, Quote
from parlour.conversations.turns.plan import Plan
from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy.audience import Provenance, may_reach
from parlour.surroundings.said import MessageSource

MAX_LINKS = 5
FETCH_SECONDS = 10
LINK = re.compile(
    r"https?://(?:(?:ptb|canary|www)\.)?discord(?:app)?\.com/channels/"
    r"(?:@me|(?P<guild>[0-9]{1,20}))/(?P<channel>[0-9]{1,20})/(?P<message>[0-9]{1,20})",
    re.IGNORECASE,
)


class LinkedMessages:
    """The member chose these messages, so they are stored with the question, like a quote."""

    def __init__(self, source: MessageSource) -> None:
        self._source = source

    async def add_to(self, question: Question, plan: Plan) -> Question:
        links = list({link["message"]: link for link in LINK.finditer(question.text)}.values())
        if not links:
            return question
        parts = await asyncio.gather(*(self._read(link, plan) for link in links[:MAX_LINKS]))
        if len(links) > MAX_LINKS:
            reason = _("further links to messages. I read at most {count} with one question.", count=MAX_LINKS)
            parts.append(Question("", left_out=(reason,)))
        return question.with_parts(parts)

    async def _read(self, link: re.Match[str], plan: Plan) -> Question:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                quote = await self._quote(link, plan)
        except (InputError, TimeoutError):
            return withheld(link[0])
        if not quote:
            # One text for every cause, so that it does not reveal what a hidden channel holds.
            reason = _(
                "the linked message {link}. It is deleted, or not everyone who sees this answer can read it.",
                link=link[0],
            )
            return _left_out(reason)
        content = quote.content
        if not (content.text or content.extras or content.uploads or content.pictures or content.left_out):
            return _left_out(_("the linked message {link}. Discord hides its text from me.", link=link[0]))
        pictures = () if quote.is_own else content.pictures  # a page may have made the model write their links
        return replace(content, pictures=pictures, extras=(quote.block(f"{link[0]} links to"),))

    async def _quote(self, link: re.Match[str], plan: Plan) -> Quote | None:
        place = Provenance(int(link["guild"] or 0) or None, int(link["channel"]))
        if not await may_reach(place, plan.caller, is_private=plan.is_aside or plan.caller.is_dm):
            return None
        return await self._source.quote(int(link["channel"]), int(link["message"]))


def withheld(link: str) -> Question:
    return _left_out(_("the linked message {link}. Discord would not give it to me just now.", link=link))


def _left_out(reason: str) -> Question:
    return Question("", left_out=(reason,))
