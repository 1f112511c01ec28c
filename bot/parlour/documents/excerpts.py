"""Shows a model as much of a file as there is room for: all of it, its start, one part, or what fits a question."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

from parlour.documents.fragments import place_of
from parlour.documents.pages import Page
from parlour.messages import BYTES_PER_TOKEN, estimate_tokens

PASSAGE_BYTES = 1500
MAX_TERMS = 60
LATER_SHARE = 0.8  # of the room, for a log's end or a link's place. The file's start gets the rest
SKIP_MARK = "[Text is left out here. The link points to what follows.]"
LOG_SKIP_MARK = "[Text is left out here. The end of the file follows.]"
STEM_LETTERS = 6  # a longer word is found in its other forms too
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"  # Thai, Lao, kana, Chinese and Korean
LOG_END = " end"  # a fragment that no link has
TERM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|([^\W{UNSPACED}]{{2,}})")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A stretch of a file's text."""

    text: str
    file_tokens: int
    """The size of the whole text."""
    later: str = ""
    """A second stretch: a log's end, or where the file's link points. `shortened` divides the room between the two."""
    later_at: int = 0
    """How many bytes of the file come before it."""
    is_log: bool = False

    @property
    def shown(self) -> str:
        mark = LOG_SKIP_MARK if self.is_log else SKIP_MARK
        return f"{self.text}\n{mark}\n{self.later}" if self.later else self.text

    @property
    def is_whole(self) -> bool:
        return estimate_tokens(self.text) >= self.file_tokens

    @property
    def percent(self) -> int:
        """How much of the file it is. A part is never shown as 0% or 100%."""
        return max(1, min(99, round(100 * estimate_tokens(self.text + self.later) / self.file_tokens)))

    def shortened(self, tokens: int) -> "Excerpt":
        room = tokens * BYTES_PER_TOKEN
        later = self.later.encode()
        later_room = int(room * LATER_SHARE)
        skipped = max(0, len(later) - later_room) if self.is_log else 0
        kept = _cut(later, skipped, skipped + later_room)
        start_room = room - len(kept.encode())
        if start_room >= self.later_at + skipped:  # the two would meet
            return Excerpt(_cut(self.text.encode(), 0, room), self.file_tokens)
        return replace(self, text=_cut(self.text.encode(), 0, start_room), later=kept, later_at=self.later_at + skipped)

    def framed(self, name: str) -> str:
        """As the model reads it, if it starts where the file does."""
        if self.is_whole:
            return f"[File: {name}]\n{self.text}\n{end_mark(name)}"
        extent = f"{self.percent}% of it" if self.later else f"its first {self.percent}%"
        return f"[File: {name}. This is only {extent}.]\n{self.shown}\n{_cut_mark(name)}"

    @classmethod
    def unframed(cls, context: str, name: str, file_tokens: int) -> "Excerpt":
        """Finds again what `framed` put into a message, which is quicker than reading the file again."""
        ends = f"{re.escape(end_mark(name))}|{re.escape(_cut_mark(name))}"
        found = re.search(rf"\[File: {re.escape(name)}(?:\. This is[^\n]*)?\]\n(.*?)\n(?:{ends})", context, re.DOTALL)
        return cls(found[1] if found else "", file_tokens)


def end_mark(name: str) -> str:
    """What follows a file that is shown whole."""
    return f"[End of {name}]"


def _cut_mark(name: str) -> str:
    return f"[The rest of {name} is not shown.]"


def excerpt_of(pages: Sequence[Page], tokens: int, start: int = 0, fragment: str = "") -> Excerpt:
    """At most `tokens` of the text, after the first `start` tokens. As many again from where `fragment` points."""
    joined = "\n\n".join(map(_labelled, pages))
    whole = joined.encode()
    text = _cut(whole, start * BYTES_PER_TOKEN, (start + tokens) * BYTES_PER_TOKEN)
    excerpt = Excerpt(text, math.ceil(len(whole) / BYTES_PER_TOKEN))
    if fragment == LOG_END and not excerpt.is_whole:
        at = len(whole) - tokens * BYTES_PER_TOKEN
        return replace(excerpt, later=_cut(whole, at, len(whole)), later_at=at, is_log=True)
    if fragment and (place := place_of(joined, fragment)):
        at = len(joined[:place].encode())
        return replace(excerpt, later=_cut(whole, at, at + tokens * BYTES_PER_TOKEN), later_at=at)
    return excerpt


def fair_shares(wanted: Sequence[int], room: int) -> list[int]:
    """Those that want little get all of it, and the others share the rest evenly."""
    shares = [0] * len(wanted)
    for served, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[index] = min(wanted[index], room // (len(wanted) - served))
        room -= shares[index]
    return shares


def skim(pages: Sequence[Page], query: str, count: int) -> list[Page]:
    """The passages that have most of the query's rare words, the best first.

    It is cruder than a search in an index, but takes a tenth of the time that building one does.
    """
    terms = list(dict.fromkeys(pair or _stem(word) for pair, word in TERM.findall(query.casefold())))[:MAX_TERMS]
    passages = [replace(page, text=text) for page in pages for text in _passages(page.text)]
    folded = [passage.text.casefold() for passage in passages]
    scores: dict[int, float] = {}
    for term in terms:
        found = [index for index, text in enumerate(folded) if term in text]
        rarity = math.log(1 + (len(folded) - len(found) + 0.5) / (len(found) + 0.5))
        for index in found:
            scores[index] = scores.get(index, 0) + rarity
    best = nlargest(count, scores, key=scores.__getitem__)
    return [passages[index] for index in best if scores[index] >= scores[best[0]] / 4]


def _stem(word: str) -> str:
    return word[:STEM_LETTERS] if word.isalpha() else word


def _labelled(page: Page) -> str:
    if page.member and page.number:
        return f"[{page.member}, page {page.number}]\n{page.text}"
    if page.member:
        return f"[{page.member}]\n{page.text}"
    if page.number:
        return f"[Page {page.number}]\n{page.text}"
    return page.text


def _cut(data: bytes, start: int, end: int) -> str:
    """Both ends move back to the start of a character, so that stretches which follow each other lose nothing."""
    return data[_character_start(data, start) : _character_start(data, end)].decode()


def _character_start(data: bytes, position: int) -> int:
    while 0 < position < len(data) and data[position] & 0xC0 == 0x80:
        position -= 1
    return position


def _passages(text: str) -> Iterator[str]:
    """Each ends at a line or a sentence where it can."""
    size = PASSAGE_BYTES * len(text) // max(1, len(text.encode()))
    start = 0
    while len(text) - start > size:
        end = start + size
        breaks = (text.rfind(gap, end - size // 2, end) for gap in ("\n", "。", ". ", " "))
        end = next((place + 1 for place in breaks if place >= 0), end)
        yield text[start:end]
        start = end
    yield text[start:]
