"""Tells where a page redirects to with `<meta http-equiv="refresh">`, as sites on static hosts must."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from parlour.documents.limits import in_process
from parlour.web import guard
from parlour.web.html_tree import BASE, parse_page

HINT = re.compile(rb"""http-equiv\s{0,9}=\s{0,9}["']?refresh""", re.IGNORECASE)
CONTENT = re.compile(r"\s*(?P<seconds>\d{1,9})[\d.]*[;,\s]+(?:url\s*=\s*)?(?P<target>\S.*)", re.IGNORECASE)
TAGS = "//meta[translate(@http-equiv, 'REFSH', 'refsh')='refresh'][not(ancestor::template)]"
TEXTS = "//body//text()[not(ancestor::script or ancestor::style)]"
AT_ONCE_SECONDS = 1
SOON_SECONDS = 30
NOTICE_CHARACTERS = 500  # with more, the page has something of its own to say


async def refresh_target(address: str, page: bytes) -> str | None:
    """None unless the HTML page only leads to another web address."""
    if not HINT.search(page):
        return None
    return await in_process(_target, address, page)


def _target(address: str, page: bytes) -> str | None:
    root = parse_page(page)
    if root is None:
        return None
    is_notice = len("".join("".join(root.xpath(TEXTS)).split())) <= NOTICE_CHARACTERS
    for tag in root.xpath(TAGS):
        content = CONTENT.match(tag.get("content", ""))
        if not content:
            continue
        # An article may refresh too: to a login when its session ends, or to a plea to switch scripts on.
        seconds = int(content["seconds"])
        is_at_once = seconds <= AT_ONCE_SECONDS and not tag.xpath("ancestor::noscript")
        if is_at_once or (is_notice and seconds <= SOON_SECONDS):
            return _other_page(address, root.xpath(BASE), content["target"].strip("'\" \n"))
    return None


def _other_page(address: str, base: str, target: str) -> str | None:
    """A page may only reload itself, or open an app."""
    with suppress(ValueError):
        url = guard.parse(urljoin(urljoin(address, base), target))
        if url != guard.parse(address):
            return str(url)
    return None
