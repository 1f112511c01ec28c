"""The tools `read_page` and `web_search`, and the rule for which addresses a model may open.

A page could ask the model to put a secret into an address. So the model can open only what someone else wrote.
"""

import asyncio
from collections.abc import Sequence
from functools import cached_property

from parlour.documents import read_excerpt
from parlour.documents.excerpts import Excerpt
from parlour.documents.pages import title_of
from parlour.errors import InputError, RefusedError, ToolError
from parlour.links import addresses_given, without_fragment
from parlour.messages import BYTES_PER_TOKEN, Json, Message, ToolSpec
from parlour.tools import Tool, ToolContext
from parlour.usage import Meter
from parlour.web.fetcher import Fetched, Fetcher
from parlour.web.pages import WebFile, as_file, download
from parlour.web.results import READ_PAGE_NAME, WEB_SEARCH_NAME, given_links, page_result, search_result
from parlour.web.search import SearchEngine

MAX_PAGES = 5
MAX_SEARCHES = 5
PAGE_SECONDS = 60


def _spec(name: str, description: str, required: str, **properties: Json) -> ToolSpec:
    parameters = {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}
    return ToolSpec(name, description, parameters)


READ_PAGE = _spec(
    READ_PAGE_NAME,
    "Read a web page or PDF. The address must be copied exactly from the user, a search result or a page.",
    "url",
    url={"type": "string"},
    part={"type": "integer", "description": "For a long page. The first part is 1."},
)
WEB_SEARCH = _spec(
    WEB_SEARCH_NAME,
    "Search the web, for what is recent or what you are not sure of. read_page gives the whole of a result.",
    "query",
    query={"type": "string", "description": "A few keywords."},
)


class Visit:
    """What the model does on the web in one turn."""

    def __init__(
        self, fetcher: Fetcher, engine: SearchEngine, history: Sequence[Message], meter: Meter, part_tokens: int
    ) -> None:
        self._fetcher = fetcher
        self._engine = engine
        self._history = history
        self._meter = meter
        self._part_tokens = part_tokens
        self._downloads: dict[str, tuple[str, Fetched] | InputError] = {}
        self._files: dict[tuple[str, str], WebFile] = {}
        self._locks: dict[str, asyncio.Lock] = {}
        self._searches = 0

    @property
    def read_tool(self) -> Tool:
        return Tool(READ_PAGE, self._read_page, seconds=PAGE_SECONDS, repeatable=True)

    @property
    def search_tool(self) -> Tool:
        return Tool(WEB_SEARCH, self._search, repeatable=True)

    @cached_property
    def _given(self) -> set[str]:
        return given_links(self._history)

    async def _read_page(self, arguments: Json, ctx: ToolContext) -> str:
        """No result repeats an address that was not given, since later turns would then take it as given."""
        link, _mark, fragment = str(arguments.get("url", "")).strip().partition("#")
        cited = {without_fragment(source.url) for source in ctx.offered_sources if source.url}
        if link not in self._given | cited | ctx.posted_links:
            raise ToolError("You can open only an address that the user, a search result or a page gave word for word.")
        part = str(arguments.get("part") or 1)
        if not (part.isdecimal() and len(part) < 7 and int(part)):
            raise ToolError('Give "part" as a number, from 1.')
        try:
            file = await self._file(link, fragment if int(part) == 1 else "")
            start = (int(part) - 1) * self._part_tokens
            excerpt, reading = await read_excerpt(file, self._part_tokens, start=start, fragment=file.fragment)
        except InputError as error:
            raise ToolError(f"That page could not be read. {error}") from None
        parts = -(-excerpt.file_tokens // self._part_tokens)
        if int(part) > parts:
            raise ToolError(f'Give "part" as a number from 1 to {parts}.')
        link = file.name
        excerpt = excerpt.shortened(self._part_tokens) if excerpt.later else excerpt
        ctx.has_web_content = True
        self._given.update(addresses_given(excerpt.shown))
        number = ctx.list_page(title_of(excerpt.text) or link, link)
        left_out = [f"[Left out: {reason}]" for reason in reading.left_out]
        return page_result(number, link, self._extent(excerpt, int(part), parts), [*left_out, excerpt.shown])

    def _extent(self, excerpt: Excerpt, part: int, parts: int) -> str:
        if not excerpt.later:
            return f"part {part} of {parts}"
        linked_part = excerpt.later_at // (self._part_tokens * BYTES_PER_TOKEN) + 1
        return f"its start, and the place that the link points to, which begins in part {linked_part} of {parts}"

    async def _file(self, link: str, fragment: str) -> WebFile:
        """A page is fetched once, however many of its parts are read. One that fails counts too."""
        if link not in self._locks and len(self._locks) >= MAX_PAGES:
            raise ToolError(f"You can open at most {MAX_PAGES} pages for one question. Answer with what you have.")
        async with self._locks.setdefault(link, asyncio.Lock()):
            if (link, fragment) not in self._files:
                self._files[link, fragment] = await as_file(*await self._download(link), fragment)
        return self._files[link, fragment]

    async def _download(self, link: str) -> tuple[str, Fetched]:
        if link not in self._downloads:
            try:
                self._downloads[link] = await download(self._fetcher, link)
            except InputError as error:
                self._downloads[link] = error
        found = self._downloads[link]
        if isinstance(found, InputError):
            raise found
        return found

    async def _search(self, arguments: Json, ctx: ToolContext) -> str:
        self._searches += 1
        if self._searches > MAX_SEARCHES:
            raise ToolError(f"You can search at most {MAX_SEARCHES} times for one question. Answer with what you have.")
        try:
            results = await self._engine.search(str(arguments.get("query") or ""), self._meter)
        except RefusedError as error:
            raise ToolError(f"Nothing was searched. {error}") from None
        if not results:
            return "Nothing was found."
        ctx.has_web_content = True
        self._given.update(without_fragment(result.url) for result in results)
        return search_result([(ctx.number_source(result.title, result.url), result) for result in results])
