"""Finds the stretches of text that a pair of markers formats: fences, code, emphasis and spoilers."""

import re
from typing import NamedTuple

from parlour.fences import FENCE, INLINE_CODE, LANGUAGE

SPOILER = "||"
MARKER_CHARACTERS = "*_~|`"

# Every branch starts with a literal, which lets the engine skip plain prose at full speed.
_TOKEN = re.compile(
    rf"""
      \\[^\n]
    | ://[^\s<>|*`]*[^\s<>|*`_~]
    | {INLINE_CODE}
    | ```(?:(?P<language>{LANGUAGE})[ \t]*\n|[^`\n]*\n)(?s:.*?)```
    | `(?P<unclosed>`*)
    | \*\** | __* | ~~ | \|\| | \n\n
    """,
    re.VERBOSE,
)


class Span(NamedTuple):
    """A formatted stretch of text, from its opening marker to the end of its closing marker."""

    start: int
    end: int
    marker: str
    language: str | None = None
    """Only fences have one."""

    @property
    def is_fence(self) -> bool:
        return self.language is not None

    @property
    def opener(self) -> str:
        return f"{FENCE}{self.language}\n" if self.is_fence else self.marker

    @property
    def closer(self) -> str:
        return f"\n{FENCE}" if self.is_fence else self.marker


def find_spans(text: str, final: bool) -> tuple[str, list[Span]]:
    """The text and its spans in order. Unless it is final, the text gains the closers that are still to come."""
    spans: list[Span] = []
    opened: dict[str, int] = {}
    last_line = text.rfind("\n") + 1
    for token in _TOKEN.finditer(text):
        found = token[0]
        start = token.start()
        if found == "\n\n":
            opened = {marker: at for marker, at in opened.items() if _outlasts_paragraph(text, marker, at)}
        elif found[0] in "*_~|":
            spans += _pair_up(text, token, opened)
        elif token["ticks"] is not None:
            spans.append(Span(start, token.end(), "`" + token["ticks"]))
        elif token["unclosed"] is not None:
            if not final and start >= last_line and len(found) < len(FENCE):
                opened[found] = start
                break
        elif found[0] == "`":
            spans.append(Span(start, token.end(), FENCE, token["language"] or ""))
    if not final:
        for marker, start in reversed(opened.items()):
            text += marker
            spans.append(Span(start, len(text), marker))
    return text, sorted(spans)


def _pair_up(text: str, run: re.Match[str], opened: dict[str, int]) -> list[Span]:
    """The spans that a run of marker characters closes. Those that it opens are noted in `opened`."""
    position, end = run.span()
    before = text[position - 1 : position] or " "
    after = text[end : end + 1] or " "
    closed = []
    for marker in _markers(run[0], opened):
        if marker in opened and _can_close(marker, before, after):
            closed.append(Span(opened.pop(marker), position + len(marker), marker))
        elif marker not in opened and _can_open(marker, before, after):
            opened[marker] = position
        position += len(marker)
    return closed


def _markers(run: str, opened: dict[str, int]) -> list[str]:
    """Three stars are two markers, the innermost first. A longer run is a rule or a blank to fill in."""
    if len(run) == 3:
        return sorted([run[0], run[:2]], key=lambda marker: -opened.get(marker, -1))
    return [run] if len(run) < 3 else []


def _can_open(marker: str, before: str, after: str) -> bool:
    """Not in `2 * 3`, `2**10` or `snake_case`. Scripts without spaces do put emphasis right after a letter."""
    if marker == SPOILER:
        return True
    in_word = before.isalnum() and (before.isascii() or marker[0] == "_")
    return not (in_word or after.isspace())


def _can_close(marker: str, before: str, after: str) -> bool:
    if marker[0] == "_" and after.isalnum():
        return False
    return len(marker) == 2 or not before.isspace()


def _outlasts_paragraph(text: str, marker: str, start: int) -> bool:
    """A marker still open at a paragraph's end was most likely none, as in `**kwargs` or `a || b`."""
    starts_line = text[start - 1 : start] in ("", "\n")
    if marker == SPOILER:
        return starts_line or not (text[start - 1] == text[start + 2] == " ")
    return starts_line and len(marker) == 2
