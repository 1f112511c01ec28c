"""Chooses where a message ends."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from parlour.discord.markdown.spans import Span


class Separator(NamedTuple):
    """Text after which a message may end."""

    text: str
    share: float
    """How much of the message must come before it."""
    at_margin: bool = False
    """The next line must not be indented, so that an item of a list stays with its children."""


SEPARATORS = (  # the best first
    Separator("\n\n", 0.5, at_margin=True),
    Separator("\n", 0.5, at_margin=True),
    Separator("\n\n", 0.5),
    Separator("\n", 0.25),
    Separator(" ", 0.25),
    Separator("。", 0.5),
)
SHORT_CODE = 100  # inline code up to this length moves to the next message in one piece
PADDING = 30  # how far from a marker to look for the text that it formats
LOOKAHEAD = len("https://")  # enough to see that a link starts just before the end
VIRAMA = 9  # the combining class of the signs that join two Indic consonants

_FLAG_HALVES = "".join(map(chr, range(0x1F1E6, 0x1F200)))
# Joiners, skin tones, the tags of regional flags, Thai and Lao "am", and the later letters of a Korean syllable.
_JOINS_PREVIOUS = re.compile("[\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f\u0e33\u0eb3\u1160-\u11ff]")
# Each may be cut short by the end of the window, so that no choice depends on text beyond it.
_UNBREAKABLE = re.compile(
    r"""
      \[ [^\[\]\n]{0,300}+ (?: \Z | \] (?: \Z | \( [^\s)]*+ \)? ) )   # a masked link
    | < (?: [@\#/:] | a: | t: | http ) [^<>\n]{0,300}+ (?: > | \Z )   # a mention, an emoji or a time
    | https?:// [^\s<>]*
    | \\.
    """,
    re.VERBOSE,
)


def best_break(text: str, start: int, end: int, spans: list[Span]) -> int:
    """Where to end a message that begins at `start` and has room up to `end`."""
    markers = [stretch for span in spans for stretch in _around_markers(text, span)]
    whole = [match.span() for match in _UNBREAKABLE.finditer(text, start, end + LOOKAHEAD)]
    whole += [(s.start, s.end) for s in spans if s.marker[0] == "`" and not s.is_fence and s.end - s.start < SHORT_CODE]
    for stretches in (markers + whole, markers):
        barred = _barred(start, end, stretches)
        if found := next((at for at in _candidates(text, start, end) if not barred[at - start]), None):
            return found
    return end


def _candidates(text: str, start: int, end: int) -> Iterator[int]:
    for separator, share, at_margin in SEPARATORS:
        earliest = start + int((end - start) * share)
        before = end
        while (before := text.rfind(separator, earliest, before)) >= 0:
            at = before + len(separator)
            if not (at_margin and text[at].isspace()):
                yield at
    yield from (at for at in range(end, start, -1) if not _inside_grapheme(text, start, at))


def _inside_grapheme(text: str, start: int, at: int) -> bool:
    before = text[at - 1]
    after = text[at]
    if after in _FLAG_HALVES:
        return (at - start - len(text[start:at].rstrip(_FLAG_HALVES))) % 2 == 1
    joins_next = before == "\u200d" or unicodedata.combining(before) == VIRAMA
    return joins_next or unicodedata.category(after).startswith("M") or bool(_JOINS_PREVIOUS.match(after))


def _around_markers(text: str, span: Span) -> list[tuple[int, int]]:
    """Each marker with the nearest character that it formats, so that neither side of a break is an empty span."""
    first = span.start + len(span.opener)
    last = span.end - len(span.marker)
    head = text[first : first + PADDING]
    tail = text[max(first, last - PADDING) : last]
    after_first = first + len(head) - len(head.lstrip()) + 1
    before_last = last - (len(tail) - len(tail.rstrip())) - 1
    return [(span.start, after_first), (before_last, span.end)]


def _barred(start: int, end: int, stretches: Iterable[tuple[int, int]]) -> bytearray:
    """For each position from `start` to `end`, whether it is inside one of the stretches."""
    barred = bytearray(end - start + 1)
    for left, right in stretches:
        low = max(left + 1 - start, 0)
        high = min(right - start, len(barred))
        if low < high:
            barred[low:high] = b"\1" * (high - low)
    return barred
