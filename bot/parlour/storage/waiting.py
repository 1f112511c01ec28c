"""Questions that wait for their turn. Rows that are found at start-up were cut off by a kill."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from parlour.storage.db.sql import storable
from parlour.storage.tables import waiting_questions


@dataclass(frozen=True, slots=True)
class WaitingQuestion:
    """As much of a question as can be kept without reading its files."""

    user_id: int
    channel_id: int
    guild_id: int | None
    event_id: int | None
    text: str
    context: str
    lost_files: list[str]
    left_in: int | None = None
    """The conversation that it was sent to, if the member has gone to another since."""


def add(connection: Connection, question: WaitingQuestion) -> int:
    row = asdict(question) | {"text": storable(question.text), "context": storable(question.context)}
    row_id: int = connection.execute(waiting_questions.insert().returning(waiting_questions.c.id), row).scalar_one()
    return row_id


def reword(connection: Connection, row_id: int, text: str) -> None:
    connection.execute(waiting_questions.update().where(waiting_questions.c.id == row_id).values(text=storable(text)))


def set_left_in(connection: Connection, row_id: int, conversation_id: int | None) -> None:
    row = waiting_questions.update().where(waiting_questions.c.id == row_id)
    connection.execute(row.values(left_in=conversation_id))


def are_stored(connection: Connection, row_ids: Sequence[int]) -> bool:
    found = connection.scalars(select(waiting_questions.c.id).where(waiting_questions.c.id.in_(row_ids)))
    return len(found.all()) == len(row_ids)


def remove(connection: Connection, row_ids: Sequence[int]) -> int:
    """Returns how many of them there were."""
    return connection.execute(waiting_questions.delete().where(waiting_questions.c.id.in_(row_ids))).rowcount


def everything(connection: Connection) -> dict[int, WaitingQuestion]:
    """By row id, the oldest first."""
    rows = connection.execute(select(waiting_questions).order_by(waiting_questions.c.id))
    return {row_id: WaitingQuestion(*values) for row_id, *values in rows}
