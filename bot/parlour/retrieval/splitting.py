"""Cuts pages into passages."""

import unicodedata
from collections.abc import Sequence

from parlour.documents import Page
from parlour.storage import fulltext
from parlour.storage.passages import Draft

PASSAGE_COLUMNS = 1200  # a Chinese character fills two, and says as much as two letters at least
SAMPLES = 500


def split(pages: Sequence[Page], secret: bytes) -> list[Draft]:
    """At paragraphs where it can, and else at lines, sentences and words. Nothing is left out."""
    from semantic_text_splitter import TextSplitter

    return [
        Draft(page.number, text, fulltext.seal(secret, fulltext.terms(text)))
        for page in pages
        for text in TextSplitter(_capacity(page.text), trim=False).chunks(page.text)
    ]


def _capacity(text: str) -> int:
    sample = text[:: len(text) // SAMPLES + 1]
    wide = sum(unicodedata.east_asian_width(character) == "W" for character in sample)
    return PASSAGE_COLUMNS * len(sample) // (len(sample) + wide)
