"""Cuts an answer into messages, each of which is whole Markdown."""

import bisect
import re
import string
from collections.abc import Iterator

from parlour.discord.markdown import formulas, lists
from parlour.discord.markdown.breaks import LOOKAHEAD, best_break
from parlour.discord.markdown.dialect import translate
from parlour.discord.markdown.spans import MARKER_CHARACTERS, Span, find_spans

MIN_LIMIT = 80  # room for every kind of marker at both ends, and some text between them

_UNFINISHED = MARKER_CHARACTERS + "\\-#" + string.whitespace  # what these mean depends on the next character
_VISIBLE = re.compile(r"\S|\Z")


def split(text: str, limit: int = 2000, *, final: bool = True) -> list[str]:
    """The messages that show `text`, none of them blank or longer than `limit`.

    With `final` off, more text is on its way. Open markers are closed for now, and every message but the last is
    finished: no further text changes it. To keep that promise, text whose meaning is still open waits for a later call.
    """
    if limit < MIN_LIMIT:
        raise ValueError(f"A message needs room for at least {MIN_LIMIT} characters.")
    text = text.rstrip() if final else text.rstrip(_UNFINISHED)
    if _is_plain(text) and _width(text) <= limit:
        return [text.strip()] if text.strip() else []
    translated, settled = translate(text, final)
    text, spans = find_spans(translated, final)
    # A span that ends in unsettled text may turn out to be no span at all.
    settled = min([settled, *(span.start for span in spans if span.end > settled and not span.is_fence)])
    messages = []
    for message, read_to in _messages(text, spans, limit):
        messages.append(message)
        if not final and read_to >= settled:
            break
    return messages


def clip(text: str, length: int) -> str:
    """The text on one line of at most `length` characters, with an ellipsis if any is left out."""
    line = " ".join(text.split())
    if _width(line) <= length:
        return line
    return line[: _reach(line, 0, length - 1)].rstrip() + "…" if length > 0 else ""


def _is_plain(text: str) -> bool:
    if any(map(text.__contains__, MARKER_CHARACTERS + "#\r")) or formulas.may_occur(text):
        return False
    return not (text[:1].isspace() and lists.NESTED_ITEM.match(text))


def _messages(text: str, spans: list[Span], limit: int) -> Iterator[tuple[str, int]]:
    """Each message, and how far the text was read to settle it."""
    start = _skip_space(text, 0)
    carried: list[Span] = []
    previous = ""
    while start < len(text):
        opening = "".join(span.opener for span in carried) or _list_opening(text, start, previous, limit)
        end = _reach(text, start, limit - len(opening))
        if end == len(text):
            yield opening + text[start:], end
            return
        nearby = carried + spans[bisect.bisect_left(spans, (start,)) : bisect.bisect_left(spans, (end,))]
        reserved = sum(map(len, {span.closer for span in nearby}))
        cut = best_break(text, start, _reach(text, start, limit - len(opening) - reserved), nearby)
        carried = [span for span in nearby if span.start < cut < span.end]
        in_fence = any(span.is_fence for span in carried)
        body = text[start:cut].removesuffix("\n") if in_fence else text[start:cut].rstrip()
        previous = opening + body
        if body.strip():
            yield previous + "".join(span.closer for span in reversed(carried)), end + LOOKAHEAD
        start = cut if in_fence else _skip_space(text, cut)


def _list_opening(text: str, start: int, previous: str, limit: int) -> str:
    opening = lists.parents(text, start, previous)
    return opening if len(opening) <= limit // 4 else ""  # the text must keep its room


def _skip_space(text: str, start: int) -> int:
    return next(_VISIBLE.finditer(text, start)).start()


def _width(text: str) -> int:
    """In UTF-16 units, which is never fewer than Discord counts."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _reach(text: str, start: int, room: int) -> int:
    """The end of the longest stretch from `start` that fits in `room`."""
    end = min(start + room, len(text))
    while (excess := _width(text[start:end]) - room) > 0:
        end -= (excess + 1) // 2
    return end
