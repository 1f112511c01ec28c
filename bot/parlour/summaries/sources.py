"""Chooses what a summary is made of. It comes from the record alone, which has nothing that was for one request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from parlour.engine import window
from parlour.engine.prompt import shortened
from parlour.messages import tokens_of
from parlour.storage import Connection, conversations, messages, summaries
from parlour.storage.messages import Stored
from parlour.storage.summaries import StoredSummary
from parlour.summaries.timing import Need

FURTHEST_WINDOWS = 8  # how far back the summary of a conversation goes that is long and has none


@dataclass(frozen=True, slots=True)
class Sources:
    """An earlier summary, and whole turns that begin where it ends or before that."""

    earlier: StoredSummary | None
    turns: list[Stored]
    is_last: bool
    """Whether these reach as far as is needed."""


def next_sources(connection: Connection, conversation_id: int, need: Need, room: int) -> Sources | None:
    """At most `room` tokens of turns. None if nothing is left to sum up."""
    conversation = conversations.get(connection, conversation_id)
    if not conversation:
        return None
    branch = messages.window(connection, conversation.head, room * FURTHEST_WINDOWS)
    if not branch:
        return None
    known = summaries.of_branch(connection, branch)
    branch = _answered(branch)
    if not need.includes_newest_turn:
        branch = _answered(branch[: window.newest_turn(branch)])
    covered_id = known[-1].message_id if known else 0
    uncovered = [message for message in branch if message.id > covered_id]
    if not uncovered:
        return None
    if repeated := _as_last_sent(branch, known, need, room):
        return repeated
    turns = _first_turns(uncovered, room)
    return Sources(known[-1] if known else None, turns, is_last=len(turns) == len(uncovered))


def _as_last_sent(branch: Sequence[Stored], known: Sequence[StoredSummary], need: Need, room: int) -> Sources | None:
    """The summary and the turns that the last request began with, if nothing lies between them and they fit."""
    start = next((index for index, message in enumerate(branch) if message.id == need.window_start_id), None)
    if start == 0:
        room += need.summary_tokens  # until the first drop, the turns may use that room too
    if start is None or tokens_of(branch[start:]) > room:
        return None
    turns = list(branch[start:])
    if start == 0:
        return Sources(None, turns, is_last=True)
    earlier = next((summary for summary in known if summary.message_id >= branch[start - 1].id), None)
    if not earlier:
        return None
    return Sources(earlier, turns, is_last=True)


def _answered(branch: list[Stored]) -> list[Stored]:
    """Without the questions at its end, and without a turn that is still calling tools."""
    end = len(branch)
    while end and (branch[end - 1].role != "assistant" or branch[end - 1].calls):
        end -= 1
    return branch[:end]


def _first_turns(branch: list[Stored], room: int) -> list[Stored]:
    """As many as fit. If not even one does, that one is cut to size."""
    ends = [index for index, message in enumerate(branch) if index and message.role == "user"] + [len(branch)]
    tokens = 0
    taken = 0
    for end in ends:
        tokens += tokens_of(branch[taken:end])
        if tokens > room:
            break
        taken = end
    if taken:
        return branch[:taken]
    return [_cut(message, room // ends[0]) for message in branch[: ends[0]]]


def _cut(message: Stored, tokens: int) -> Stored:
    if message.tokens <= tokens:
        return message
    text_tokens = tokens // 2 if message.context else tokens
    text = shortened(message.text, text_tokens)
    return replace(message, text=text, context=shortened(message.context, tokens - text_tokens), images=(), tokens=0)
