"""Turns what is at an address into a file that can be read like an attachment."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote, urljoin

from parlour.documents import kind_of, read_web_page
from parlour.documents.fragments import take_mark
from parlour.link_ends import shorter_links
from parlour.messages import File
from parlour.web.fetcher import HTML_TYPES, Fetched, Fetcher, FetchError

NO_SUCH_PAGE = (400, 404, 410)
GIF_PAGE = re.compile(
    r"https?://(?:www\.)?(?:tenor\.com/(?:[\w-]+/)?view|giphy\.com/gifs|klipy\.com/gifs)/", re.IGNORECASE
)
PREVIEW_TAG = re.compile(rb"""<meta\s[^<>]{0,2000}["']og:image["'][^<>]{0,2000}>""", re.IGNORECASE)
TAG_CONTENT = re.compile(rb"""content=["']([^"']+)""", re.IGNORECASE)
# Not ISO 8859-1, which servers claim for any file. Not all of Python's codecs either: some take quadratic time.
WEB_CHARSETS = re.compile(r"windows-\d+|iso-8859-(?!1$)\d+|koi8-[ru]|shift_jis|euc-(?:jp|kr)|gb\w+|big5")


@dataclass(frozen=True, slots=True)
class WebFile(File):
    """A file that a link led to."""

    fragment: str = ""
    """Where in it the link points, for `read_excerpt`. An HTML element's id has become the number of a line."""


def is_picture_link(link: str) -> bool:
    return bool(GIF_PAGE.match(link)) or kind_of(file_name(link), "") == "image"


def file_name(link: str) -> str:
    """The last part of its path, which may be empty."""
    path = re.split(r"[?#]", link)[0].partition("://")[2].partition("/")[2]
    return " ".join(unquote(PurePosixPath(path).name).split())


async def fetch_file(fetcher: Fetcher, link: str, fragment: str = "") -> WebFile:
    """Raises InputError. The file's name is the link that worked."""
    return await as_file(*await download(fetcher, link), fragment)


async def download(fetcher: Fetcher, link: str) -> tuple[str, Fetched]:
    """The link that worked, and what is there. For the page of a GIF, that is the GIF. Raises InputError."""
    link, fetched = await _first_found(fetcher, link)
    if GIF_PAGE.match(link) and (picture := _preview_address(fetched)):
        fetched = await fetcher.get(picture)
    return link, fetched


async def _first_found(fetcher: Fetcher, link: str) -> tuple[str, Fetched]:
    """If there is no such page, the end of the link may be the next words of its sentence."""
    errors = []
    for candidate in (link, *shorter_links(link)):
        try:
            return candidate, await fetcher.get(candidate, follows_refresh=True)
        except FetchError as error:
            if error.status not in NO_SUCH_PAGE:
                raise
            errors.append(error)
    raise errors[0]


async def as_file(name: str, fetched: Fetched, fragment: str = "") -> WebFile:
    """An HTML page becomes its main text, in Markdown."""
    data = _in_utf8(fetched)
    if fetched.media_type not in HTML_TYPES:
        return WebFile(name, fetched.media_type, data, fragment)
    reading = await read_web_page(fetched.url, fetched.media_type, data, fragment)
    text, marked_line = take_mark(reading.pages[0].text)
    return WebFile(name, "text/markdown", text.encode(), marked_line or fragment)


def _in_utf8(fetched: Fetched) -> bytes:
    """Where the server names no charset, or a wrong one, the reader detects it."""
    charset = (fetched.charset or "").lower()
    if WEB_CHARSETS.fullmatch(charset) and fetched.media_type.startswith("text/"):
        for encoding in ("utf-8", charset):
            with suppress(LookupError, ValueError):
                return fetched.data.decode(encoding).encode()
    return fetched.data


def _preview_address(page: Fetched) -> str | None:
    tag = PREVIEW_TAG.search(page.data)
    content = TAG_CONTENT.search(tag[0]) if tag else None
    if content:
        with suppress(ValueError):
            return urljoin(page.url, html.unescape(content[1].decode()))
    return None
