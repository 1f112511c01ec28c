"""Lists the pages of a documentation site, from its sitemap or its llms.txt, or else from their links."""

import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urljoin

from yarl import URL

from parlour.documents.limits import MAX_UNPACKED_BYTES, check_unpacked_size, in_process
from parlour.errors import InputError
from parlour.i18n import _
from parlour.links import links_in
from parlour.web import guard
from parlour.web.fetcher import HTML_TYPES, Fetched, FetchError
from parlour.web.page_links import folder_to_follow, linked_pages
from parlour.web.pages import is_picture_link
from parlour.web.robots import Crawler, DisallowedError

MAX_PAGES = 500
MAX_SITEMAPS = 20
MAX_ENTRIES = 50_000  # of one sitemap, as its standard says
LIST_NAME = re.compile(r".*\.xml(?:\.gz)?|(?:llms|sitemap)\.txt", re.IGNORECASE)
PAGE_NAME = re.compile(r".*\.(?:html?|php|aspx?|md)", re.IGNORECASE)
MARKDOWN_TARGET = re.compile(r"\]\(<?([^\s()<>]{1,2000})>?[\s)]")


@dataclass
class Listing:
    """The pages that a site says it has."""

    pages: list[str] = field(default_factory=list)
    beyond_limit: int = 0
    is_whole: bool = True
    """False if a part of the list could not be read, or has yet to be found."""
    followed: str = ""
    """A folder whose pages are known only from each other's links. Give each page that is read to `follow_links`."""
    _seen: set[str] = field(default_factory=set)

    async def follow_links(self, page: Fetched) -> None:
        """Adds the pages that it links to. Raises InputError."""
        if not (self.followed and page.media_type in HTML_TYPES):
            return
        self._seen.update(self.pages)
        for address in await in_process(linked_pages, page.data, page.url, self.followed):
            if address in self._seen or len(self._seen) >= MAX_ENTRIES:
                continue
            self._seen.add(address)
            if len(self.pages) < MAX_PAGES:
                self.pages.append(address)
            else:
                self.beyond_limit += 1


async def list_pages(crawler: Crawler, address: str) -> Listing:
    """The pages under the address. It may also be the address of the list itself. Raises InputError."""
    url = guard.parse(address)
    if LIST_NAME.fullmatch(url.name):
        listing = await _read_list(crawler, str(url), None)
        front = _folder_of(URL(listing.pages[0])) if listing.pages else None  # the usual version comes first
    else:
        landing = await _landing(crawler, url)
        listing = await _find_list(crawler, _root_of(url, landing or url))
        front = _folder_of(landing) if landing else None
    if front and listing.is_whole and (folder := folder_to_follow(listing.pages, front)):
        first_pages = listing.pages if len(listing.pages) == 1 else [str(folder)]
        return Listing(first_pages, is_whole=False, followed=str(folder))
    if not listing.pages:
        raise InputError(_("I found no sitemap or llms.txt that lists pages there. Give the address of one."))
    return listing


async def _landing(crawler: Crawler, url: URL) -> URL | None:
    """Where the address leads. None if it is a folder without a page of its own."""
    try:
        return URL((await crawler.get(str(url))).url)
    except FetchError as error:
        if error.status != 404:
            raise
        return None


def _folder_of(page: URL) -> URL:
    """It ends in a slash."""
    folder = page.parent if PAGE_NAME.fullmatch(page.name) else page
    return folder.with_path(f"{folder.path.rstrip('/')}/")


def _root_of(url: URL, moved: URL) -> URL:
    """The folder that holds the pages. A site may have moved to another host or folder."""
    path = url.path if moved.path.startswith(url.path) else moved.path
    root = moved.with_path(path.rstrip("/"))
    return root.parent if PAGE_NAME.fullmatch(root.name) else root


async def _find_list(crawler: Crawler, root: URL) -> Listing:
    folders = [root, root.origin()]
    candidates = [f"{root / 'sitemap.xml'}", *(await crawler.sitemaps(root))[:MAX_SITEMAPS]]
    candidates += [f"{folder / name}" for name in ("sitemap.xml", "llms.txt") for folder in folders]
    found = Listing()
    for candidate in dict.fromkeys(candidates):
        if found.pages and candidate not in await crawler.sitemaps(root):  # robots.txt may name several parts
            break
        try:
            listing = await _read_list(crawler, candidate, root)
        except InputError as error:
            found.is_whole &= is_gone(error)
            continue
        found = _limited(found.pages + listing.pages, found.is_whole and listing.is_whole, listing.beyond_limit)
    return found


async def _read_list(crawler: Crawler, address: str, root: URL | None) -> Listing:
    """Follows an index of sitemaps. Without a root, every page on the list's own host counts."""
    fetched = await crawler.get(address)
    root = root or URL(fetched.url).origin()
    pages, waiting = await in_process(entries_of, fetched.data, fetched.media_type, fetched.url, str(root))
    seen = {address}
    is_whole = True
    while waiting and len(seen) < MAX_SITEMAPS:
        if (inner := waiting.pop(0)) in seen:
            continue
        seen.add(inner)
        try:
            fetched = await crawler.get(inner)
            more, deeper = await in_process(entries_of, fetched.data, fetched.media_type, fetched.url, str(root))
        except InputError:
            is_whole = False
            continue
        pages = (pages + more)[:MAX_ENTRIES]
        waiting += deeper
    return _limited(pages, is_whole and not waiting)


def _limited(pages: list[str], is_whole: bool, beyond_limit: int = 0) -> Listing:
    pages = list(dict.fromkeys(pages))
    return Listing(pages[:MAX_PAGES], beyond_limit + len(pages[MAX_PAGES:]), is_whole)


def is_gone(error: Exception) -> bool:
    """Whether asking again later would be of no use."""
    return isinstance(error, DisallowedError) or (isinstance(error, FetchError) and error.status in (404, 410))


def entries_of(data: bytes, media_type: str, address: str, root: str) -> tuple[list[str], list[str]]:
    """The pages under `root` and the further sitemaps that a list names. Call it in a worker process."""
    if data.startswith(b"\x1f\x8b"):
        data = zlib.decompressobj(wbits=31).decompress(data, MAX_UNPACKED_BYTES + 1)
        check_unpacked_size(len(data))
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    pages: list[str] = []
    sitemaps: list[str] = []
    if data.startswith((b"<?xml", b"<urlset", b"<sitemapindex")):
        pages, sitemaps = _from_xml(data)
    elif media_type not in HTML_TYPES:  # some sites answer every unknown address with their front page
        text = data.decode(errors="replace")
        pages = MARKDOWN_TARGET.findall(text) or links_in(text)
    folder = URL(root)
    inside = [url for url in _parsed(pages, address) if _is_inside(url, folder) and not is_picture_link(str(url))]
    return list(map(str, inside)), list(map(str, _parsed(sitemaps[:MAX_SITEMAPS], address)))


def _from_xml(data: bytes) -> tuple[list[str], list[str]]:
    from lxml import etree

    tree = etree.fromstring(data, etree.XMLParser(resolve_entities=False, recover=True))
    if tree is None:
        return [], []
    pages = [place.text or "" for place in tree.iterfind("{*}url/{*}loc")]
    return pages, [place.text or "" for place in tree.iterfind("{*}sitemap/{*}loc")]


def _parsed(addresses: list[str], base: str) -> list[URL]:
    urls = []
    for address in filter(None, map(str.strip, addresses[:MAX_ENTRIES])):
        with suppress(ValueError):
            urls.append(guard.parse(urljoin(base, address)))
    return urls


def _is_inside(url: URL, folder: URL) -> bool:
    """Sitemaps often differ from their site in "www." or in the scheme."""
    is_same_host = (url.raw_host or "").removeprefix("www.") == (folder.raw_host or "").removeprefix("www.")
    is_same_port = url.port == folder.port or (url.is_default_port() and folder.is_default_port())
    path = re.sub(r"\.md$", "", url.path)
    return is_same_host and is_same_port and f"{path}/".startswith(f"{folder.path.rstrip('/')}/")
