"""Finds the notes that a model means by a text."""

import re
from collections.abc import Collection

from parlour.storage.memory.member_notes import Note
from parlour.storage.search.words import fold, is_unspaced, words

# A search drops these signs, but they tell C# from C++, A- from A+, -5 from 5 and $5 from €5.
SIGNED = re.compile(r"(?<![a-z0-9])(?:[a-z0-9]+(?:[+#]+|-(?!\w))|-[0-9]+)|[$€£¥<>]")


def matching(notes: Collection[Note], text: str) -> list[Note]:
    """The notes that have this text, or else the same words, or else all of its words among others."""
    if exact := [note for note in notes if note.text.casefold().split() == text.casefold().split()]:
        return exact
    wanted = _terms(text)
    if not wanted:
        return []
    same = [note for note in notes if _terms(note.text) == wanted]
    return same or [note for note in notes if _holds(_terms(note.text), wanted)]


def _terms(text: str) -> list[str]:
    folded = fold(text)
    return [*words(SIGNED.sub(" ", folded)), *SIGNED.findall(folded)]


def _holds(held: list[str], wanted: list[str]) -> bool:
    runs = "\n".join(word for word in held if is_unspaced(word))
    return all(word in held or (is_unspaced(word) and word in runs) for word in wanted)
