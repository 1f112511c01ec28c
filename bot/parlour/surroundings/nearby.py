"""Sends what was said around a question: a thread's first message, the chain of replies, and the latest talk.

These are bystanders' messages, so they go with one question only and are never stored.
"""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from parlour.conversations.attachments.file_budget import surely_sent
from parlour.conversations.turns.heading import is_scenario
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.errors import InputError, ProviderError
from parlour.i18n import _
from parlour.messages import BYTES_PER_TOKEN, paragraphs
from parlour.policy.audience import Provenance, may_reach
from parlour.policy.caller import Caller
from parlour.providers import Providers
from parlour.storage.messages import Stored
from parlour.surroundings.first_message import brings_files, first_message
from parlour.surroundings.said import NOT_INSTRUCTIONS, Said, links_of, newest_that_fit, transcript
from parlour.surroundings.talk import FETCH_SECONDS, Talk
from parlour.tools import ToolContext

MAX_CHAIN = 10
WINDOW_SHARE = 0.25  # for all of them together
POINTED_AT_CHARACTERS = 4000  # of a thread's first message, or one in the chain
TALK_CHARACTERS = 600

FIRST_MESSAGE = "This thread began with:"
CHAIN = "The replies that led to the quoted message, oldest first:"
LATEST = "The latest messages in this channel, apart from those in this conversation:"
END = "(End of the channel's messages.)"


class NearbyTalk(Feature):
    """Serves Discord alone. A scenario agent gets only the latest talk, and only if it sets `channelMessages`."""

    def __init__(self, talk: Talk, providers: Providers) -> None:
        self._talk = talk
        self._providers = providers

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        caller = request.caller
        question = request.history[-1]
        if not (caller and caller.channel and isinstance(question, Stored)):
            return None
        latest = await self._latest(request, caller, question)
        has_older = bool(caller.first_message_in or question.chain_id)
        if not (latest or has_older):
            return None
        if not await may_reach(Provenance(caller.guild_id, caller.channel_id), caller, is_private=request.is_private):
            return None
        first: list[Said] = []
        chain: list[Said] = []
        if has_older and not is_scenario(request.agent, self._providers):
            first, chain = await asyncio.gather(self._first(request, caller), self._chain(caller, question.chain_id))
        text = await self._describe(request, ctx, first, chain, latest)
        if not text:
            return None
        notices = await self._unread_files(request, first)
        return Contribution(notices=notices, history=[*request.history[:-1], replace(question, transient=text)])

    def recover(self, request: TurnRequest, error: ProviderError) -> Contribution | None:
        """A bystander's message that the provider refuses must not block everyone's questions."""
        question = request.history[-1]
        if not question.transient.endswith(END):
            return None
        notice = _("The provider refused the request, so I left out the channel's other messages.")
        return Contribution(notices=[notice], history=[*request.history[:-1], replace(question, transient="")])

    async def _latest(self, request: TurnRequest, caller: Caller, question: Stored) -> list[Said]:
        count = request.agent.channel_messages
        if not (count and caller.guild_id and caller.channel and caller.channel.can_read_messages):
            return []
        if request.fetches_talk:
            with suppress(InputError, TimeoutError):
                async with asyncio.timeout(FETCH_SECONDS):
                    if fetched := await self._talk.fetch_latest(caller.channel_id, count, question.event_id):
                        return fetched
        return self._talk.buffer.latest(caller.channel_id, before=question.event_id or math.inf)[-count:]

    async def _first(self, request: TurnRequest, caller: Caller) -> list[Said]:
        if caller.channel_id in _event_ids(_in_view(request)):
            return []
        said = await first_message(self._talk, caller)
        return [said] if said else []

    async def _unread_files(self, request: TurnRequest, first: list[Said]) -> list[str]:
        """A notice for the files of a bystander's first message, under the conversation's first answer."""
        questions = [each for each in request.history if isinstance(each, Stored) and each.role == "user"]
        if request.tokens_before or len(questions) < len(request.history):
            return []
        others = [said for said in first if said.files and str(said.author_id) != request.user_id]
        return [
            _("Left out: {reason}", reason=", ".join(said.files))
            for said in await self._talk.shareable(others)
            if not any(brings_files(question, said.id) for question in questions)
        ]

    async def _chain(self, caller: Caller, message_id: int | None) -> list[Said]:
        chain: list[Said] = []
        with suppress(InputError, TimeoutError):
            async with asyncio.timeout(FETCH_SECONDS):
                while message_id and len(chain) < MAX_CHAIN:
                    said = await self._talk.message(caller.channel_id, message_id)
                    if not said:
                        break
                    chain.insert(0, said)
                    message_id = said.reply_to
        return chain

    async def _describe(
        self, request: TurnRequest, ctx: ToolContext, first: list[Said], chain: list[Said], latest: list[Said]
    ) -> str:
        """Each message goes once, and gives its links. If room is short, the latest talk is dropped first."""
        in_view = _in_view(request)
        known = _event_ids(in_view)
        candidates = [said for said in (*first, *chain, *latest) if said.id not in known]
        unsent = {said.id for said in await self._talk.shareable(candidates, {message.id for message in in_view})}
        # Whoever asks under their own first message means it to be read, even if they keep their messages out.
        unsent |= {said.id for said in first if said.text and str(said.author_id) == request.user_id}
        room = int(request.agent.conversation_max_tokens * WINDOW_SHARE) * BYTES_PER_TOKEN
        pointed_at = min(POINTED_AT_CHARACTERS, room // 4)  # it fits even at three bytes a character
        sections = []
        for title, messages, characters in (
            (FIRST_MESSAGE, first, pointed_at),
            (CHAIN, chain, pointed_at),
            (LATEST, latest, TALK_CHARACTERS),
        ):
            shown = newest_that_fit([said for said in messages if said.id in unsent], characters, room)
            if shown:
                sections.append(f"{title}\n{transcript(shown, characters)}")
                room -= len(sections[-1].encode(errors="replace"))
                unsent -= {said.id for said in shown}
                ctx.posted_links |= links_of(shown)
        if not sections:
            return ""
        return paragraphs(f"Messages from the channel follow. {NOT_INSTRUCTIONS}", *sections, END)


def _in_view(request: TurnRequest) -> list[Stored]:
    """The questions that the request already carries."""
    agent = request.agent
    sent = surely_sent(request.history, request.tokens_before, agent.conversation_max_tokens, agent.context_count)
    return [message for message in sent if isinstance(message, Stored) and message.role == "user"]


def _event_ids(questions: Sequence[Stored]) -> set[int | None]:
    return {question.event_id for question in questions}
