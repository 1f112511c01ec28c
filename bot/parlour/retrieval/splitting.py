"""Cuts pages into passages."""

import unicodedata
from collections.abc import Iterator, Sequence

from parlour.documents import Page
from parlour.storage.search import fulltext
from parlour.storage.search.passages import Draft

PASSAGE_COLUMNS = 1200  # a Chinese character fills two, and says as much as two letters at least
SAMPLES = 500
STRETCH = 12_000


def split(pages: Sequence[Page], secret: bytes) -> list[Draft]:
    """At paragraphs where it can, and else at lines, sentences and words. Nothing is left out."""
    from semantic_text_splitter import TextSplitter

    return [
        Draft(page.number, text, fulltext.seal(secret, fulltext.terms(text)))
        for page in pages
        for stretch in _stretches(page.text)
        for text in TextSplitter(_capacity(stretch), trim=False).chunks(stretch)
    ]


def _stretches(text: str) -> Iterator[str]:
    """The splitter's time grows faster than its input, so a long page reaches it in parts."""
    start = 0
    while len(text) - start > STRETCH:
        end = start + STRETCH
        breaks = (text.rfind(gap, end - STRETCH // 2, end) for gap in ("\n\n", "\n", ". ", "。", " "))
        end = next((place + 1 for place in breaks if place >= 0), end)
        yield text[start:end]
        start = end
    yield text[start:]


def _capacity(text: str) -> int:
    sample = text[:: len(text) // SAMPLES + 1]
    wide = sum(unicodedata.east_asian_width(character) == "W" for character in sample)
    return PASSAGE_COLUMNS * len(sample) // (len(sample) + wide)
