"""What a handler knows about its turn, and what it can add to the answer."""

import mimetypes
import threading
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import PureWindowsPath
from typing import Any, Protocol

from parlour.errors import ToolError
from parlour.messages import File, Json
from parlour.tools.sources import EarlierSources, Source, cited_numbers, cited_sources

# Discord takes ten files and 10 MiB a message, and a long answer needs room for a file of its own.
MAX_FILES = 8
MAX_FILE_BYTES = 8 << 20
MAX_NAME_LENGTH = 100
MAX_HISTORY = 1000  # messages that one call reads
PLACE_KEYS = ("user_id", "user_name", "guild_id", "guild_name", "channel_id", "channel_name", "thread_id")


def blank_user_data() -> Json:
    """The keys that Parlour gives every handler, as they are off Discord."""
    return dict.fromkeys(PLACE_KEYS) | {"role_ids": [], "server": {}, "conversation_id": None}


@dataclass(frozen=True, slots=True)
class CatchUp:
    """A stretch of a channel's talk, fitted into one text for the model."""

    text: str
    count: int
    """How many messages were read."""
    shown: int
    """How many of them the text holds."""
    has_older: bool
    """Whether the wanted period holds more than were read."""
    has_others: bool = True
    """Whether anyone except the bot wrote one of them."""
    links: frozenset[str] = frozenset()
    """The addresses that members wrote in those that the text holds."""


class Channel(Protocol):
    """The channel that the answer appears in, as far as the asker can see it."""

    @property
    def can_read_messages(self) -> bool:
        """Whether the application has the Message Content intent."""

    async def server_info(self) -> Json | None:
        """None outside a server."""

    async def channel_info(self) -> Json: ...

    async def recent_messages(self, limit: int) -> list[Json]:
        """Oldest first. Raises ToolError when the asker or the bot may not read them."""

    async def catch_up(self, limit: int, hours: float | None, before: int | None) -> CatchUp:
        """Up to `limit` messages of the latest `hours`, older than the message `before`. Raises ToolError."""

    async def search_server(self, query: str, *, is_private: bool) -> list[Json]:
        """The server's best matches that may reach this answer. Raises ToolError."""


@dataclass(frozen=True, slots=True)
class Undo:
    """A button that takes back what a tool did."""

    label: str
    action: tuple[str | int, ...]
    """The parts of the button's custom id: the name of its action, then the arguments."""


@dataclass(frozen=True, slots=True)
class Receipt:
    """A small line under the answer that shows what a tool did."""

    text: str
    undo: Undo | None = None


class ToolContext:
    """What the tool calls of one turn share. Only `images_for_model` is sent to the model."""

    def __init__(
        self, user_data: Any, channel: Channel | None = None, earlier: Callable[[], EarlierSources] = EarlierSources
    ) -> None:
        """`earlier` is called only if the turn numbers or cites a source."""
        self.user_data = user_data
        """A dict, unless a program gave an object of another type."""
        self.channel = channel
        self.is_private = False
        """Whether only the member who asks will see the answer."""
        self.files: list[File] = []
        self.images_for_model: list[File] = []
        """Images that this round's tools returned. The model sees them in this turn only."""
        self.sources: list[str] = []
        """What tools gave to `cite`."""
        self.receipts: list[Receipt] = []
        self.set_reminder: Callable[[str, str], Awaitable[str]] | None = None
        """Takes a time in words and a text. It is there in members' turns, if the agent has the tool of that name."""
        self.has_web_content = False
        """Whether the model has read text from the web in this turn. Such text may try to give it orders."""
        self.has_earlier_web_content = False
        """Whether the request still holds such text from an earlier turn."""
        self.posted_links: set[str] = set()
        """The addresses that members wrote in the channel's messages which the model was shown in this turn."""
        self._find_earlier = earlier
        self._pages: list[Source] = []
        self._numbered: dict[Hashable, Source] = {}
        self._last_number = 0
        self._lock = threading.Lock()

    @property
    def offered_sources(self) -> list[Source]:
        """Everything that this turn has found for the answer to rest on."""
        with self._lock:
            return [*self._numbered.values(), *self._pages, *map(Source, self.sources)]

    @cached_property
    def _earlier(self) -> EarlierSources:
        return self._find_earlier()

    def sources_of(self, answer: str) -> list[Source]:
        """Those to list under the answer, which may also cite what an earlier turn found."""
        offered = self.offered_sources
        if cited_numbers(answer):
            offered = list(dict.fromkeys([*self._earlier.citable, *offered]))
        return cited_sources(answer, offered) if offered else []

    def attach(self, name: str, data: bytes | str, media_type: str | None = None) -> None:
        """Adds a file to the answer. Past a limit it raises ToolError."""
        name = PureWindowsPath(name).name[-MAX_NAME_LENGTH:] or "file"  # a Windows path splits at both kinds of slash
        content = data.encode() if isinstance(data, str) else data
        file = File(name, media_type or mimetypes.guess_type(name)[0] or "application/octet-stream", content)
        with self._lock:
            if len(self.files) >= MAX_FILES:
                raise ToolError(f"An answer can carry at most {MAX_FILES} files.")
            if sum(len(each.data) for each in (*self.files, file)) > MAX_FILE_BYTES:
                raise ToolError(f"An answer's files can hold at most {MAX_FILE_BYTES >> 20} MiB together.")
            self.files.append(file)

    def cite(self, source: str) -> None:
        """Lists a source under the answer, once."""
        with self._lock:
            if source not in self.sources:
                self.sources.append(source)

    def list_page(self, title: str, url: str) -> int:
        """Like `number_source`, for a page that was read. It is listed even if the answer does not cite it."""
        with self._lock:
            title = next((page.title for page in self._pages if page.url == url), title)
            self._pages.append(Source(title, url))
        return self.number_source(title, url)

    def number_source(self, title: str, url: str | None = None, *, key: Hashable = None) -> int:
        """The number to show the model, as in "[1]". The source is listed only if the answer cites that number.

        A source keeps its number for the whole turn, and gets none that an earlier turn's results still show.
        `key` tells apart passages that have the same title and URL.
        """
        with self._lock:
            if (title, url, key) not in self._numbered:
                earlier = self._earlier_source(title, url) if key is None else None
                self._numbered[title, url, key] = earlier or Source(title, url, (self._free_number(),))
            return self._numbered[title, url, key].numbers[0]

    def _earlier_source(self, title: str, url: str | None) -> Source | None:
        return next((source for source in self._earlier.citable if (source.title, source.url) == (title, url)), None)

    def _free_number(self) -> int:
        number = next(number for number in count(self._last_number + 1) if number not in self._earlier.taken)
        self._last_number = number
        return number
