"""Reads the tool calls of the turn that a message belongs to."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import BindParameter, Connection, Select, bindparam, func, select

from parlour.messages import ToolCall
from parlour.storage.conversation_copies import copied_turns
from parlour.storage.messages import EVERYTHING
from parlour.storage.tables import messages

_IDS: BindParameter[Any] = bindparam("ids", expanding=True)
_QUESTIONS = select(messages.c.id, func.coalesce(messages.c.question_id, messages.c.id)).where(messages.c.id.in_(_IDS))
# A copy holds no calls, so its original tells.
_ORIGINALS = (
    select(copied_turns.c.message_id, messages.c.id)
    .join_from(copied_turns, messages, messages.c.event_id == copied_turns.c.event_id)
    .where(copied_turns.c.message_id.in_(_IDS))
)


def _calls_query() -> Select[Any, Any]:
    """It stops at the next question, so that its cost does not follow the conversation's length."""
    question = messages.alias()
    later = messages.alias()
    following = select(later.c.id).where(
        later.c.conversation_id == question.c.conversation_id, later.c.id > question.c.id, later.c.role == "user"
    )
    next_id = following.order_by(later.c.id).limit(1).correlate(question).scalar_subquery()
    return (
        select(question.c.id, messages.c.data["calls"])
        .join_from(question, messages, messages.c.conversation_id == question.c.conversation_id)
        .where(question.c.id.in_(_IDS), messages.c.role == "assistant")
        .where(messages.c.id > question.c.id, messages.c.id < func.coalesce(next_id, EVERYTHING))
    )


_CALLS = _calls_query()


def of_messages(connection: Connection, ids: Collection[int]) -> list[tuple[int, ToolCall]]:
    """Each of these questions and answers with each call of its turn, in any attempt."""
    chosen = {"ids": list(ids)}
    turns = [*connection.execute(_QUESTIONS, chosen), *connection.execute(_ORIGINALS, chosen)]
    by_question: defaultdict[int, list[ToolCall]] = defaultdict(list)
    for question_id, calls in connection.execute(_CALLS, {"ids": [question_id for _id, question_id in turns]}):
        by_question[question_id] += [ToolCall(*call) for call in calls or ()]
    return [(message_id, call) for message_id, question_id in turns for call in by_question[question_id]]
