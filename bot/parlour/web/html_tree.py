"""Parses a fetched page as it is, with its head and its menus."""

from parlour.documents.element import Element
from parlour.text import decode_text

BASE = "string(//base/@href)"


def parse_page(data: bytes) -> Element | None:
    """None if it is empty. Call it in a worker process."""
    from lxml import etree

    return etree.fromstring(decode_text(data).encode(errors="replace"), etree.HTMLParser(encoding="utf-8"))
