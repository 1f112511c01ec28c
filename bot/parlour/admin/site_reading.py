"""Brings an agent's documents in step with a documentation site."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from parlour.admin.documents import check_room
from parlour.admin.session import AdminParts
from parlour.documents import read_file
from parlour.errors import InputError, NotFoundError, ParlourError
from parlour.i18n import _
from parlour.messages import File
from parlour.policy import servers
from parlour.retrieval.indexing import NoRoomError
from parlour.storage import sites
from parlour.storage.search import passages
from parlour.storage.search.passages import Document
from parlour.storage.sites import READING_SECONDS, Site
from parlour.usage import Meter
from parlour.web import Fetched, Fetcher, FetchError
from parlour.web.pages import as_file
from parlour.web.robots import Crawler
from parlour.web.sitemaps import Listing, is_gone, list_pages

SITE_ORIGIN = "site:"
MAX_FAILURES_IN_A_ROW = 10

Progress = Callable[[int, int], Awaitable[None]]
"""Gets how many pages are done, and how many there are."""


@dataclass
class Report:
    """What came of reading a site."""

    pages: int = 0
    """How many the agent now has of it."""
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by the page's address."""
    beyond_limit: int = 0
    shared: int = 0
    """How many of its pages the agent has from another of its sites."""
    problem: str = ""
    """Why the reading stopped early."""


def origin_of(site: Site) -> str:
    """How the origin of each of its pages begins. The hash of what was fetched follows."""
    return f"{SITE_ORIGIN}{site.id}:"


def is_page_of(site: Site, document: Document) -> bool:
    return document.origin.startswith(origin_of(site))


async def remove_pages(parts: AdminParts, site: Site, kept: Callable[[str], bool] = lambda name: False) -> int:
    """Returns how many are left."""
    library = servers.library(site.guild_id, site.agent_id)
    names = [page.name for page in await parts.database.read(passages.listing, library) if is_page_of(site, page)]
    unwanted = [name for name in names if not kept(name)]
    for name in unwanted:
        with suppress(NotFoundError):
            await parts.libraries.remove(library, name)
    return len(names) - len(unwanted)


class SiteReading:
    """One reading of one site. Only a page whose text has changed is indexed again."""

    def __init__(self, parts: AdminParts, site: Site, meter: Meter) -> None:
        self._parts = parts
        self._site = site
        self._meter = meter
        self._library = servers.library(site.guild_id, site.agent_id)
        self._crawler = Crawler(Fetcher(parts.config.file.web.allow_hosts))
        self._report = Report()
        self._listing = Listing(is_whole=False)
        self._gone: set[str] = set()
        self._unreached: set[str] = set()
        """Pages that are down for now. They may hold the only links to others."""

    async def run(self, progress: Progress | None = None) -> Report:
        """Call `sites.begin_reading` first. A site that is down keeps its pages."""
        report = self._report
        try:
            async with asyncio.timeout(READING_SECONDS):
                self._listing = await list_pages(self._crawler, self._site.address)
                await self._remove_unwanted()  # first, which makes room for new pages
                await self._read_pages(progress)
        except TimeoutError:
            report.problem = _("Reading it took more than {minutes} minutes.", minutes=READING_SECONDS // 60)
        except ParlourError as error:
            report.problem = str(error)
        report.beyond_limit = self._listing.beyond_limit
        report.pages = await self._remove_unwanted()
        await self._parts.database.write(sites.end_reading, self._site.id, report.problem)
        return report

    async def _read_pages(self, progress: Progress | None) -> None:
        held = {page.name: page for page in await self._parts.database.read(passages.listing, self._library)}
        addresses = self._listing.pages
        failures_in_a_row = 0
        for done, address in enumerate(addresses):  # the list grows while links are followed
            if progress:
                await progress(done, len(addresses))
            try:
                await self._read_page(address, held.get(address))
                failures_in_a_row = 0
            except NoRoomError:
                raise
            except InputError as error:
                self._report.failures[address] = str(error)
                if is_gone(error):
                    self._gone.add(address)
                elif isinstance(error, FetchError):
                    self._unreached.add(address)
                    failures_in_a_row += 1
                if failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                    raise
        if self._listing.followed:
            self._listing.is_whole = not self._unreached and addresses[0] not in self._gone

    async def _read_page(self, address: str, earlier: Document | None) -> None:
        server = await self._parts.servers.get(self._site.guild_id)
        if self._library not in server.own or not await self._exists():
            raise NotFoundError(_("The site or its agent was deleted."))
        if earlier and earlier.origin.startswith(SITE_ORIGIN) and not is_page_of(self._site, earlier):
            if self._listing.followed:
                await self._fetch(address)
            self._report.shared += 1
            return
        file = await as_file(address, await self._fetch(address))
        origin = self._origin_of(file)
        if earlier and earlier.origin == origin:
            return
        if not earlier:
            await check_room(self._parts.database, server)
        reading = await read_file(file)
        await self._parts.libraries.add_pages(self._library, address, reading.pages, self._meter, origin=origin)

    async def _fetch(self, address: str) -> Fetched:
        page = await self._crawler.get(address)
        await self._listing.follow_links(page)
        return page

    def _origin_of(self, file: File) -> str:
        return origin_of(self._site) + hashlib.sha256(file.data).hexdigest()

    async def _exists(self) -> bool:
        added = await self._parts.database.read(sites.of_agent, self._site.agent_id)
        return any(site.id == self._site.id for site in added)

    async def _remove_unwanted(self) -> int:
        """An admin may have deleted the site while a page was being indexed."""
        if not await self._exists():
            return await remove_pages(self._parts, self._site)
        listed = set(self._listing.pages)

        def is_kept(name: str) -> bool:
            return name not in self._gone and (name in listed or not self._listing.is_whole)

        return await remove_pages(self._parts, self._site, is_kept)
