"""Cuts the part of a message that shows why a search found it."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from parlour.storage.search.words import fold, is_unspaced

PREFIX = 4  # a query word this long also finds the words that it begins
SNIPPET_CHARACTERS = 120
LEAD_CHARACTERS = 30
BLOCK = 16


def snippet(text: str, wanted: Sequence[str]) -> str:
    """One line around the first of the wanted words that the text has."""
    text = " ".join(text.split())
    start = max(0, min(_position(text, wanted) - LEAD_CHARACTERS, len(text) - SNIPPET_CHARACTERS))
    end = start + SNIPPET_CHARACTERS
    shown = text[start:end].strip()
    if start:
        shown = "…" + shown
    if end < len(text):
        shown += "…"
    return shown


def _position(text: str, wanted: Sequence[str]) -> int:
    """Roughly where a word is. Folding changes lengths, so its place in the folded text is not enough."""
    folded = fold(text)
    matches = (re.search(_expression(word), folded) for word in wanted)
    position = next((match.start() for match in matches if match), max(folded.find(wanted[0]), 0))
    if text.isascii():
        return position
    ends = accumulate(len(fold(text[start : start + BLOCK])) for start in range(0, len(text), BLOCK))
    return bisect_right(list(ends), position) * BLOCK


def _expression(word: str) -> str:
    if is_unspaced(word):
        return re.escape(word)
    start = rf"(?<![^\W_]){re.escape(word)}"
    if len(word) >= PREFIX:
        return start
    return rf"{start}(?![^\W_])"
