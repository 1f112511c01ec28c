"""Searches the web through the operator's SearXNG or through Brave."""

import html
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp
import orjson
from yarl import URL

from parlour.config import Config
from parlour.errors import SetupError, ToolError, outline
from parlour.links import MAX_LINK_LENGTH, is_link
from parlour.proxies import Proxies
from parlour.usage import NOTHING, Meter, Usage, flat_rate
from parlour.web.fetcher import SECONDS, read_body

RESULTS = 8
MAX_QUERY_CHARACTERS = 400  # Brave's limit
MAX_QUERY_WORDS = 50  # Brave's limit
MAX_TEXT_CHARACTERS = 400
MAX_ANSWER_BYTES = 4 << 20
BRAVE_URL = "https://api.search.brave.com"
BRAVE_KEY_VARIABLE = "BRAVE_API_KEY"
PATHS = {"searxng": "/search", "brave": "/res/v1/web/search"}
DOLLARS = {"searxng": 0.0, "brave": 0.005}
SEARXNG_COMMAND = re.compile(r"(?<!\S)[!:<]+")  # these choose an engine, a language or a redirect
MARKUP = re.compile(r"</?(?:strong|b|em)>")
FAILED = "The search engine is not working. Tell the user that you could not search."

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Result:
    """A page that a search found."""

    title: str
    url: str
    snippet: str


class SearchEngine:
    """The engine in `web`. The operator chose its address, so that may be a private one."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = config.file.web
        self._name = self._settings.search_engine
        self._proxies = Proxies()

    @property
    def is_configured(self) -> bool:
        return self._settings.has_search_engine

    def require_key(self) -> None:
        """Raises SetupError."""
        if self._key_variable and not self._key:
            raise SetupError(f'The search engine "{self._name}" needs a key. Set {self._key_variable} in .env.')

    async def search(self, query: str, meter: Meter) -> list[Result]:
        """Raises ToolError, or RefusedError when a budget is spent."""
        query = " ".join(query.split()[:MAX_QUERY_WORDS])[:MAX_QUERY_CHARACTERS]
        if not query:
            raise ToolError('Give the words to search for in "query".')
        usage = Usage(extra_calls=1, searches=1, dollars=self._dollars)
        async with flat_rate(meter, self._name, self._name, usage) as charge:
            try:
                return self._results(await self._ask(query))
            except aiohttp.ClientResponseError as error:
                charge.used = NOTHING
                log.warning("The search engine answered HTTP %d. %s", error.status, self._advice(error.status))
            except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                log.warning("A search of the web failed: %s", outline(error))
        raise ToolError(FAILED)

    @property
    def _key_variable(self) -> str | None:
        if self._name == "brave":
            return self._settings.search_key_env or BRAVE_KEY_VARIABLE
        return self._settings.search_key_env

    @property
    def _key(self) -> str:
        return os.environ.get(self._key_variable or "", "").strip()

    @property
    def _dollars(self) -> float:
        price = self._config.file.prices.get(self._name)
        if price and price.search is not None:
            return price.search
        return DOLLARS[self._name]

    def _request(self, query: str) -> tuple[URL, dict[str, str]]:
        """The operator may give the engine's address with or without the path of its API."""
        url = URL(self._settings.search_url or BRAVE_URL)
        path = url.path.rstrip("/")
        if not path.endswith("/search"):
            path = path.removesuffix("/res/v1") + PATHS[self._name]
        url = url.with_path(path, keep_query=True)
        headers = {"Accept": "application/json"}
        if self._name == "brave":
            return url.update_query(q=query, count=RESULTS), headers | {"X-Subscription-Token": self._key}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        return url.update_query(q=SEARXNG_COMMAND.sub("", query), format="json", safesearch=1), headers

    async def _ask(self, query: str) -> bytes:
        url, headers = self._request(query)
        proxy = self._proxies.for_url(url)
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=SECONDS)) as session,
            session.get(url, headers=headers, proxy=proxy, allow_redirects=False) as response,  # the key stays here
        ):
            if response.status != 200:
                raise aiohttp.ClientResponseError(response.request_info, (), status=response.status)
            return await read_body(response, MAX_ANSWER_BYTES)

    def _results(self, body: bytes) -> list[Result]:
        answer = orjson.loads(body)
        if self._name == "brave":
            found = [_result(item, "description") for item in (answer.get("web") or {}).get("results", [])]
        else:
            found = [_result(item, "content") for item in answer["results"]]
        if not found and answer.get("unresponsive_engines"):
            log.warning("SearXNG found nothing, and some of its engines did not answer.")
        return [result for result in found if _is_usable(result.url)][:RESULTS]

    def _advice(self, status: int) -> str:
        if status == 429:
            return "It limits how often the bot may search."
        if self._name == "searxng" and status == 403:
            return 'Add "json" to search.formats in its settings.yml.'
        return 'Check "web" in config.json, and the key.'


def _result(item: Mapping[str, object], snippet_field: str) -> Result:
    url = str(item.get("url") or "")
    return Result(_plain(item.get("title")) or url, url, _plain(item.get(snippet_field)))


def _plain(text: object) -> str:
    """On one line."""
    return " ".join(html.unescape(MARKUP.sub("", str(text or ""))).split())[:MAX_TEXT_CHARACTERS]


def _is_usable(url: str) -> bool:
    return is_link(url) and url.isprintable() and " " not in url and len(url) <= MAX_LINK_LENGTH
