"""Lays out what `recall` has found, within a number of tokens."""

from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from parlour.memory.keywords import pattern_of
from parlour.messages import BYTES_PER_TOKEN
from parlour.retrieval.query import Query
from parlour.storage.memory.recollections import Said
from parlour.storage.search.words import words

BEST = 3
BEST_BYTES = 1200
OTHER_BYTES = 500
STEPS = 3  # a long message is tried at this many places for each length of an excerpt
MAX_PLACES = 24
GAP = "…"
SPEAKERS = {"user": "User", "assistant": "You"}


class Excerpts(NamedTuple):
    """What a search gives the model."""

    text: str
    """Empty if nothing was found."""
    has_web_content: bool


def lay_out(ranked: Iterable[Said], query: Query, zone: tzinfo, tokens: int) -> Excerpts:
    """Takes the best messages that fit, and shows them in the order in which they were said."""
    room = tokens * BYTES_PER_TOKEN
    lines: dict[Said, str] = {}
    headings: set[tuple[int, str]] = set()
    shown: set[str] = set()
    for said in ranked:
        most_bytes = min(BEST_BYTES if len(lines) < BEST else OTHER_BYTES, tokens)
        if said.text in shown:  # a resumed conversation is a copy of its original
            continue
        if room < min(len(said.text), most_bytes):
            continue
        line = f"{SPEAKERS[said.role]}: {_most_relevant(said.text, query, most_bytes)}"
        heading = _heading(said, zone)
        size = len(f"{line}\n{GAP}\n".encode())
        if heading not in headings:
            size += len(heading[1]) + 2
        if size <= room:
            room -= size
            lines[said] = line
            headings.add(heading)
            shown.add(said.text)
    in_order = sorted(lines, key=lambda said: (_day(said, zone).toordinal(), said.conversation_id, said.id))
    return Excerpts(_joined(in_order, lines, zone), any(said.from_web for said in in_order))


def _day(said: Said, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(said.created_at, zone)


def _heading(said: Said, zone: tzinfo) -> tuple[int, str]:
    """It has no title, which could repeat a question that was deleted or that this audience may not see."""
    return said.conversation_id, f"[{_day(said, zone):%a %Y-%m-%d}]"


def _joined(in_order: Sequence[Said], lines: dict[Said, str], zone: tzinfo) -> str:
    parts = []
    previous = None
    for said in in_order:
        heading = _heading(said, zone)
        if previous is None or heading != _heading(previous, zone):
            parts.append(f"\n{heading[1]}")
        elif said.previous_id != previous.id:
            parts.append(GAP)
        parts.append(lines[said])
        previous = said
    return "\n".join(parts).strip()


def _most_relevant(text: str, query: Query, most_bytes: int) -> str:
    """On one line, so that no message can pass for the start of another."""
    data = " ".join(text.split()).encode()
    if len(data) <= most_bytes:
        return data.decode()
    patterns = {pattern_of(term): weight * len(term) for term, weight in query.weights.items()}

    def part_at(start: int) -> str:
        return data[start : start + most_bytes].decode(errors="ignore")

    def relevance(start: int) -> float:
        found = f" {' '.join(words(part_at(start)))} "
        return sum(weight for pattern, weight in patterns.items() if pattern in found)

    last = len(data) - most_bytes
    step = max(most_bytes // STEPS, min(most_bytes, last // MAX_PLACES), 1)
    relevances = {start: relevance(start) for start in [*range(0, last, step), last]}
    most = max(relevances.values())
    start = 0
    if most:  # the first of the best places would end right after the match, and the last would begin with it
        best = [place for place, value in relevances.items() if value == most]
        start = best[len(best) // 2]
    excerpt = part_at(start)
    if start:
        excerpt = GAP + excerpt
    if start < last:
        excerpt += GAP
    return excerpt
