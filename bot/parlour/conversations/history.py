"""A member's own conversations: listing, reading, searching and renaming. Nobody else's are reachable."""

from dataclasses import dataclass
from datetime import UTC, datetime

from parlour.conversations.turns.running import RunningTurns
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.storage import Connection, Database, conversations, messages
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Status, Stored
from parlour.storage.search import message_index
from parlour.storage.user_files.mirror import UserFiles

MAX_BRANCHES = 25


@dataclass(frozen=True, slots=True)
class Transcript:
    conversation: Conversation
    said: list[Stored]
    tips: list[Stored]
    """The end of each branch."""


class History:
    """One member's conversations."""

    def __init__(self, database: Database, running: RunningTurns, user_files: UserFiles, user_id: int) -> None:
        self._database = database
        self._running = running
        self._user_files = user_files
        self._user_id = str(user_id)
        self._owner = conversations.user(user_id)

    async def page(self, channel_id: int, number: int, size: int) -> tuple[list[Conversation], int, int]:
        """One page, with those of this channel first; its number, if the one asked for is gone; and how many pages."""

        def read(connection: Connection) -> tuple[list[Conversation], int, int]:
            pages = -(-conversations.count(connection, self._owner) // size)
            shown = max(0, min(number, pages - 1))
            return (
                conversations.page(connection, self._owner, first=channel_id, offset=shown * size, limit=size),
                shown,
                pages,
            )

        await self._user_files.adopt_if_readable(self._user_id)
        return await self._database.read(read)

    async def suggest(self, channel_id: int, typed: str, limit: int) -> list[Conversation]:
        def read(connection: Connection) -> list[Conversation]:
            exact = conversations.by_key(connection, self._owner, typed.strip().removeprefix("#"))
            found = conversations.page(connection, self._owner, first=channel_id, title=typed, limit=limit)
            return [exact, *(other for other in found if other.id != exact.id)][:limit] if exact else found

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

    async def transcript(self, which: int | str) -> Transcript:
        conversation = await self.find(which)

        def read(connection: Connection) -> Transcript:
            said = [message for message in messages.branch(connection, conversation.head) if message.is_visible]
            tips = messages.tips(connection, conversation.id, MAX_BRANCHES)
            return Transcript(
                conversation, said, [t for t in tips if t.status != Status.REJECTED or t.id == conversation.head]
            )

        return await self._database.read(read)

    async def search(self, query: str, offset: int, limit: int) -> list[tuple[Conversation, str]]:
        """Conversations that match, each with a snippet."""

        def read(connection: Connection) -> list[tuple[Conversation, str]]:
            hits = message_index.find(connection, self._owner, query, limit, offset)
            found = {c.id: c for c in conversations.by_ids(connection, [hit.conversation_id for hit in hits])}
            return [(found[hit.conversation_id], hit.snippet) for hit in hits if hit.conversation_id in found]

        await self._user_files.adopt_if_readable(self._user_id)
        return await self._database.read(read)

    async def switch_branch(self, which: int | str, tip_id: int) -> None:
        transcript = await self.transcript(which)
        if tip_id in (tip.id for tip in transcript.tips):
            await self._running.stop(conversation_id=transcript.conversation.id)
            await self._change(transcript.conversation, head=tip_id)

    async def rename(self, which: int | str, title: str) -> None:
        if not title.strip():
            raise InputError(_("A title cannot be empty."))
        await self._change(await self.find(which), title=conversations.title_from(title))

    async def download(self, which: int | str) -> tuple[Conversation, str]:
        conversation = await self.find(which)
        return conversation, await self._database.read(as_markdown, conversation)

    async def _change(self, conversation: Conversation, **values: object) -> None:
        await self._database.write(conversations.update, conversation.id, **values)
        self._user_files.changed(self._user_id)


def _is_meant(conversation: Conversation, name: str) -> bool:
    """A number is an id, never a word of some other conversation's title."""
    key = name.strip().removeprefix("#")
    return conversation.key == key or bool(key and not key.isdecimal())


def as_markdown(connection: Connection, conversation: Conversation, author: str | None = None) -> str:
    """The current branch, then every earlier version and other branch. With `author`, only that member's turns."""
    said = [m for m in messages.everything(connection, conversation.id) if m.is_visible and author in (None, m.author)]
    current = {message.id for message in messages.branch(connection, conversation.head)}

    def section(message: Stored) -> str:
        speaker = "You" if message.role == "user" else message.agent or conversation.agent or "Agent"
        return f"### {speaker}\n\n{message.text}"

    started = datetime.fromtimestamp(conversation.created_at, UTC)
    parts = [f"# {conversation.title or 'Shared thread'}", f"{started:%Y-%m-%d %H:%M} UTC"]
    parts += [section(message) for message in said if message.id in current]
    if others := [section(message) for message in said if message.id not in current]:
        parts += ["## Earlier versions and other branches", *others]
    return "\n\n".join(parts) + "\n"
