"""Fits the previous turn into a window that has dropped it. Continue and "make it shorter" mean nothing without it."""

from collections.abc import Sequence
from dataclasses import replace

from parlour.documents.excerpts import fair_shares
from parlour.engine import window
from parlour.messages import BYTES_PER_TOKEN, FRAMING_TOKENS, Message, estimate_tokens, tokens_of

FEWEST_TOKENS = 300  # less of a turn would mislead more than it tells
GAP_MARK = "\n[The middle is left out.]\n"


def previous_turn(history: Sequence[Message], room: int, count: int | None) -> list[Message]:
    """The turn before the newest: whole if it fits in `room` tokens, else the ends of its question and answer."""
    earlier = history[: window.newest_turn(history)]
    turn = earlier[window.newest_turn(earlier) :]
    if not turn or turn[0].role != "user" or (count is not None and len(turn) > count):
        return []
    if tokens_of(turn) <= room:
        return list(turn)
    if room < FEWEST_TOKENS:
        return []
    said = [window.without_images(turn[0], len(turn[0].images))]
    if turn[-1].role == "assistant" and not turn[-1].calls:
        said.append(turn[-1])
    shares = fair_shares([estimate_tokens(message.content) for message in said], room - FRAMING_TOKENS * len(said))
    return [_abridged(message, tokens) for message, tokens in zip(said, shares, strict=True)]


def _abridged(message: Message, tokens: int) -> Message:
    text = message.content
    if estimate_tokens(text) > tokens:
        data = text.encode(errors="replace")
        half = (tokens * BYTES_PER_TOKEN - len(GAP_MARK)) // 2
        text = data[:half].decode(errors="ignore") + GAP_MARK + data[-half:].decode(errors="ignore")
    return replace(message, text=text, context="", transient="", opaque=None, tokens=0)
