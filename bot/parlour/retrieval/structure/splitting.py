"""Cuts a document into passages. Joined in order, a page's passages are its whole text."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from parlour.documents import Page
from parlour.retrieval.structure.headings import Heading, find_headings
from parlour.retrieval.structure.tables import Table, find_tables
from parlour.storage.search.passages import Passage

PASSAGE_WIDTH = 1200  # a Chinese character counts as two letters, and says at least as much
WIDTH_SAMPLES = 200
MAX_SECTIONS = 5_000  # of one page; past that, short sections share a passage
MAX_HEADINGS = 6
BREAKS = ("\n", ". ", "。", "? ", "! ", "; ", "，", " ")  # the best place to cut comes first


def split(name: str, pages: Sequence[Page]) -> list[Passage]:
    """A passage never crosses a page. It crosses a heading only where the section before it has no text."""
    return [passage for page in pages for passage in _split_page(name, page)]


def _split_page(name: str, page: Page) -> Iterator[Passage]:
    text = page.text
    tables = find_tables(page.member or name, text)
    for start, end, path in _sections(text, find_headings(page.member or name, text)):
        titles = tuple(heading.title for heading in path if heading.title)[-MAX_HEADINGS:]
        anchor = next((heading.anchor for heading in reversed(path) if heading.anchor), "")
        for first, last in _cut(text, start, end):
            columns = _columns_at(tables, first)
            yield Passage(name, page.number, text[first:last], page.member, titles, anchor, columns)


def _sections(text: str, headings: list[Heading]) -> Iterator[tuple[int, int, list[Heading]]]:
    """Where each section starts and ends, and the headings that lead to it."""
    shortest = len(text) // MAX_SECTIONS if len(headings) > MAX_SECTIONS else 0
    path: list[Heading] = []
    start = 0
    body_start = 0
    for heading in headings:
        is_subsection = not path or path[-1].level < heading.level
        is_empty = is_subsection and not text[body_start : heading.start].strip()
        if not is_empty and heading.start - start >= shortest:
            yield start, heading.start, path
            start = heading.start
        path = [*(above for above in path if above.level < heading.level), heading]
        body_start = heading.end
    yield start, len(text), path


def _cut(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Whole paragraphs where they fit. Longer text is cut evenly, so that it does not end in a scrap."""
    capacity = _capacity(text, start, end)
    while end - start > capacity:
        paragraph_end = text.rfind("\n\n", start + capacity // 5, start + capacity)
        if paragraph_end >= 0:
            cut = paragraph_end + 2
        else:
            size = (end - start) // math.ceil((end - start) / capacity)
            cut = _best_break(text, start + size // 2, start + min(capacity, size * 5 // 4))
        yield start, cut
        start = cut
    yield start, end


def _best_break(text: str, earliest: int, latest: int) -> int:
    for gap in BREAKS:
        place = text.rfind(gap, earliest, latest)
        if place >= 0:
            return place + len(gap)
    return latest


def _capacity(text: str, start: int, end: int) -> int:
    """How many characters of this text fill a passage."""
    sample = text[start : end : (end - start) // WIDTH_SAMPLES + 1]
    if sample.isascii():
        return PASSAGE_WIDTH
    wide = sum(unicodedata.east_asian_width(character) == "W" for character in sample)
    return PASSAGE_WIDTH * len(sample) // (len(sample) + wide)


def _columns_at(tables: list[Table], position: int) -> str:
    """The header that a passage lacks because it starts in the middle of a table."""
    index = bisect_left(tables, position, key=lambda table: table.start) - 1
    if index >= 0 and position < tables[index].end:
        return tables[index].header
    return ""
