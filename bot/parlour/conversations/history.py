"""A member's own conversations: listing, reading, searching and renaming. Nobody else's are reachable."""

import math
from dataclasses import dataclass

from parlour.conversations import transcript
from parlour.conversations.turns.running import RunningTurns
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.storage import Connection, Database, conversations, messages
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Status, Stored
from parlour.storage.search import message_index
from parlour.storage.search.message_index import Hit
from parlour.storage.user_files.mirror import UserFiles

MAX_BRANCHES = 25


@dataclass(frozen=True, slots=True)
class Transcript:
    """One branch of a conversation, as its owner reads it."""

    conversation: Conversation
    tip_id: int | None
    """The last message of this branch."""
    entries: list[transcript.Entry]
    tips: list[Stored]
    """The last message of each of the newest branches."""

    @property
    def is_current(self) -> bool:
        return self.tip_id == self.conversation.head


class History:
    """One member's conversations."""

    def __init__(self, database: Database, running: RunningTurns, user_files: UserFiles, user_id: int) -> None:
        self._database = database
        self._running = running
        self._user_files = user_files
        self._user_id = str(user_id)
        self._owner = conversations.user(user_id)

    async def page(self, channel_id: int, number: int, size: int) -> tuple[list[Conversation], int, int]:
        """One page, its number, and the number of pages. Those of this channel come first."""

        def read(connection: Connection) -> tuple[list[Conversation], int, int]:
            pages = math.ceil(conversations.count(connection, self._owner) / size)
            shown = max(0, min(number, pages - 1))
            found = conversations.page(connection, self._owner, first=channel_id, offset=shown * size, limit=size)
            return found, shown, pages

        await self._user_files.adopt_if_readable(self._user_id)
        return await self._database.read(read)

    async def suggest(self, channel_id: int, typed: str, limit: int) -> list[Conversation]:
        def read(connection: Connection) -> list[Conversation]:
            exact = conversations.by_key(connection, self._owner, typed.strip().removeprefix("#"))
            found = conversations.page(connection, self._owner, first=channel_id, title=typed, limit=limit)
            if not exact:
                return found
            return [exact, *(other for other in found if other.id != exact.id)][:limit]

        await self._user_files.adopt_if_readable(self._user_id)
        return await self._database.read(read)

    async def find(self, which: int | str) -> Conversation:
        """By the row id that a button carries; or by what the member typed: its id, or else words of its title."""
        if isinstance(which, int):
            found = [c for c in await self._database.read(conversations.by_ids, [which]) if c.owner == self._owner]
        else:
            found = [c for c in await self.suggest(0, which, limit=1) if _is_meant(c, which)]
        if not found:
            raise NotFoundError(_("You have no such conversation. /history lists yours."))
        return found[0]

    async def transcript(self, which: int | str, message_id: int = 0) -> Transcript:
        """The current branch, or else one that has that message. Reading a branch does not switch to it."""
        conversation = await self.find(which)

        def read(connection: Connection) -> Transcript:
            tip_id = conversation.head
            if message_id:
                tip_id = _tip_after(connection, conversation, message_id)
            tips = messages.tips(connection, conversation.id, MAX_BRANCHES)
            tips = [tip for tip in tips if tip.status != Status.REJECTED or tip.id == conversation.head]
            return Transcript(conversation, tip_id, transcript.of_branch(connection, conversation.id, tip_id), tips)

        return await self._database.read(read)

    async def search(self, query: str, offset: int, limit: int) -> list[tuple[Conversation, Hit]]:
        def read(connection: Connection) -> list[tuple[Conversation, Hit]]:
            hits = message_index.find(connection, self._owner, query, limit, offset)
            found = {c.id: c for c in conversations.by_ids(connection, [hit.conversation_id for hit in hits])}
            return [(found[hit.conversation_id], hit) for hit in hits if hit.conversation_id in found]

        await self._user_files.adopt_if_readable(self._user_id)
        return await self._database.read(read)

    async def switch_branch(self, which: int | str, tip_id: int) -> None:
        conversation = await self.find(which)
        head = await self._database.read(_tip_after, conversation, tip_id)
        if head != conversation.head:
            async with self._running.paused(conversation.id):
                await self._change(conversation, head=head)

    async def rename(self, which: int | str, title: str) -> None:
        if not title.strip():
            raise InputError(_("A title cannot be empty."))
        await self._change(await self.find(which), title=conversations.title_from(title))

    async def download(self, which: int | str) -> tuple[Conversation, str]:
        conversation = await self.find(which)
        return conversation, await self._database.read(transcript.as_markdown, conversation)

    async def _change(self, conversation: Conversation, **values: object) -> None:
        await self._database.write(conversations.update, conversation.id, **values)
        self._user_files.changed(self._user_id)


def _is_meant(conversation: Conversation, name: str) -> bool:
    """A number is an id, never a word of some other conversation's title."""
    key = name.strip().removeprefix("#")
    return conversation.key == key or bool(key and not key.isdecimal())


def _tip_after(connection: Connection, conversation: Conversation, message_id: int) -> int | None:
    """The end of the newest branch that has the message. The current branch wins, also if no branch has it."""
    descendants = {message_id}
    is_known = False
    for message in messages.everything(connection, conversation.id):  # a parent comes before its children
        is_known |= message.id == message_id
        if message.parent_id in descendants:
            descendants.add(message.id)
    if not is_known or conversation.head in descendants:
        return conversation.head
    return max(descendants)
