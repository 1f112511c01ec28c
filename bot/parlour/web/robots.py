"""Fetches as a crawler must: only what robots.txt allows, and no faster than it asks (RFC 9309)."""

import asyncio
from typing import TYPE_CHECKING

from yarl import URL

from parlour.errors import InputError
from parlour.i18n import _
from parlour.web.fetcher import ROBOT_NAME, Fetched, Fetcher, FetchError

if TYPE_CHECKING:
    from protego import Protego

MAX_ROBOTS_BYTES = 1 << 20
MAX_BYTES = 10 << 20
MAX_DELAY_SECONDS = 60


class DisallowedError(InputError):
    """A site's robots.txt forbids an address."""


class Crawler:
    """Serves one reading of a site. It makes one request at a time."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._rules: dict[URL, Protego] = {}
        self._delay = 0.0

    async def get(self, address: str) -> Fetched:
        """Raises InputError."""
        await asyncio.sleep(self._delay)
        return await self._fetcher.get(address, max_bytes=MAX_BYTES, check=self._check, follows_refresh=True)

    async def sitemaps(self, url: URL) -> list[str]:
        """Those that robots.txt names."""
        return list((await self._rules_for(url)).sitemaps)

    async def _check(self, url: URL) -> None:
        rules = await self._rules_for(url)
        if not await asyncio.to_thread(rules.can_fetch, str(url), ROBOT_NAME):
            raise DisallowedError(_("The site's robots.txt does not let me read it."))
        delay = rules.crawl_delay(ROBOT_NAME) or 0
        if delay > MAX_DELAY_SECONDS:
            raise DisallowedError(_("The site's robots.txt asks for more than a minute between pages."))
        self._delay = max(self._delay, delay)

    async def _rules_for(self, url: URL) -> "Protego":
        origin = url.origin()
        if origin not in self._rules:
            self._rules[origin] = await asyncio.to_thread(_parse, await self._robots_file(origin))
        return self._rules[origin]

    async def _robots_file(self, origin: URL) -> bytes:
        """A missing file allows everything. One that cannot be fetched allows nothing."""
        try:
            return (await self._fetcher.get(f"{origin}/robots.txt", max_bytes=MAX_ROBOTS_BYTES)).data
        except FetchError as error:
            if error.status and 400 <= error.status < 500 and error.status != 429:
                return b""
            raise


def _parse(data: bytes) -> "Protego":
    from protego import Protego

    return Protego.parse(data.decode("utf-8-sig", errors="replace"))
