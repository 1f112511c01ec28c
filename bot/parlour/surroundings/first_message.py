"""Reads the files of a thread's first message, when its author asks in that thread."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from parlour.conversations.question import Question
from parlour.conversations.turns.plan import Plan
from parlour.errors import InputError
from parlour.links import message_link
from parlour.policy.caller import Caller
from parlour.storage import Connection, Database, messages
from parlour.storage.messages import Status, Stored
from parlour.surroundings import links
from parlour.surroundings.said import MessageSource, Said
from parlour.surroundings.talk import FETCH_SECONDS, Talk

BRINGS_FILES = "[The files of this thread's first message come with this question.]"


async def first_message(talk: Talk, caller: Caller) -> Said | None:
    """Discord shows it at the top of the thread, to everyone who can read there. It has the thread's id."""
    if not caller.first_message_in:
        return None
    with suppress(InputError, TimeoutError):
        async with asyncio.timeout(FETCH_SECONDS):
            return await talk.message(caller.first_message_in, caller.channel_id)
    return None


def brings_files(question: Stored, thread_id: int) -> bool:
    """Whether the question is the thread's first message, or came with that message's files."""
    return question.event_id == thread_id or BRINGS_FILES in question.context


class FirstMessageFiles:
    """They are stored with one question, like a quote's. A bystander's must not be stored, so those are not read."""

    def __init__(self, database: Database, talk: Talk, source: MessageSource) -> None:
        self._database = database
        self._talk = talk
        self._source = source

    async def add_to(self, questions: Sequence[Question], plan: Plan) -> Sequence[Question]:
        caller = plan.caller
        thread_id = caller.channel_id
        if not questions or any(question.event_id == thread_id for question in questions):
            return questions
        first = await first_message(self._talk, caller)
        if not (first and first.files):
            return questions
        if any(_points_at(question, thread_id) for question in questions):
            files = Question("", extras=(BRINGS_FILES,))  # the quote or the link brings them
        elif first.author_id == caller.id and not await self._database.read(_were_brought, plan):
            files = await self._fetch(first, caller)
        else:
            return questions
        return [*questions[:-1], questions[-1].with_parts([files])]

    async def _fetch(self, first: Said, caller: Caller) -> Question:
        """Asks Discord again, since the addresses of files expire."""
        try:
            async with asyncio.timeout(links.FETCH_SECONDS):
                quote = await self._source.quote(first.channel_id, first.id)
        except (InputError, TimeoutError):
            return links.withheld(message_link(caller.guild_id, first.channel_id, first.id))
        if not quote:
            return Question("")
        return replace(quote.content, extras=(BRINGS_FILES,))


def _points_at(question: Question, message_id: int) -> bool:
    if question.quote and question.quote.post_id == message_id:
        return True
    return any(int(link["message"]) == message_id for link in links.LINK.finditer(question.text))


def _were_brought(connection: Connection, plan: Plan) -> bool:
    """A question that the provider rejected counts, or its files would get each later one rejected too."""
    standing = [each for each in messages.branch(connection, plan.parent_id) if each.status != Status.DELETED]
    return any(brings_files(each, plan.caller.channel_id) for each in standing)
