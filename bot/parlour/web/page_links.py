"""Finds a site's pages by their links, where its sitemap does not list them."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from yarl import URL

from parlour.web import guard
from parlour.web.html_tree import BASE, parse_page

MAX_LINKS = 10_000  # of one page
VERSION = re.compile(r"latest|stable|main|master|dev(?:el(?:op)?)?|v?\d+(?:\.\w+)*", re.IGNORECASE)
PAGE_PATH = re.compile(r".*/(?:[^/.]*|[^/]*\.(?:html?|php|aspx?))", re.IGNORECASE)
# What Sphinx makes beside the pages: indexes, the search form, and copies of sources.
GENERATED = re.compile(r"/_(?:sources|static|modules|downloads|images)/|/(?:genindex|py-modindex|search)(?:\.html|/)$")


def folder_to_follow(listed: list[str], front: URL) -> URL | None:
    """The folder whose pages the list leaves out. `front` is the folder that the site's address leads to.

    Read the Docs lists only the front page of each version, and does not list a hidden version at all.
    """
    folders = [URL(page.removesuffix("index.html")) for page in listed]
    if len(folders) == 1 and folders[0].path.rstrip("/") == front.path.rstrip("/"):
        return front
    depths = {folder.path.count("/") for folder in (*folders, front)}
    are_front_pages = len(depths) == 1 and all(folder.path.endswith("/") for folder in folders)
    if are_front_pages and VERSION.fullmatch(front.path.rstrip("/").rpartition("/")[2]):
        return front
    return None


def linked_pages(data: bytes, address: str, folder: str) -> list[str]:
    """The pages in `folder` that an HTML page links to, in its menus too. Call it in a worker process."""
    root = parse_page(data)
    if root is None:
        return []
    base = root.xpath(BASE)
    pages = []
    for target in root.xpath("//a[not(contains(@rel, 'nofollow'))]/@href")[:MAX_LINKS]:
        with suppress(ValueError):
            url = guard.parse(urljoin(urljoin(address, base), target.strip()))
            if str(url).startswith(folder) and _is_page(url):
                pages.append(re.sub(r"/index\.html$", "/", str(url)))
    return list(dict.fromkeys(pages))


def _is_page(url: URL) -> bool:
    """Addresses with a query can be without number, and mostly repeat a page."""
    return bool(PAGE_PATH.fullmatch(url.path)) and not url.query_string and not GENERATED.search(url.path)
