"""Messages: append-only rows, each with a parent, so that a conversation is a tree and `head` picks a branch."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Select, bindparam, exists, or_, select

from parlour.continuation import CONTINUE
from parlour.errors import NotFoundError
from parlour.i18n import _
from parlour.messages import File, Json, Message, Origin, ToolCall
from parlour.storage import conversations
from parlour.storage.conversations import Conversation
from parlour.storage.db import direct
from parlour.storage.db.sql import storable
from parlour.storage.search import message_index
from parlour.storage.tables import images, messages

LOADED_IMAGES = 15  # a full message of them, and as many as the window keeps from before it
EVERYTHING = 1 << 60


class Status(StrEnum):
    """Why a message is not an ordinary, whole one."""

    CUT = "cut"  # an answer that was stopped, hit its length limit or broke off
    REJECTED = "rejected"  # a question that the provider will never accept, so it is not sent again
    DELETED = "deleted"  # a question that was deleted in Discord, and its answers
    ERASED = "erased"  # what is left of a member's part of a shared thread after they delete it


@dataclass(slots=True)
class Stored(Message):
    """Its `images` have names but, unless `window` loaded them, no bytes."""

    id: int = 0
    conversation_id: int = 0
    parent_id: int | None = None
    question_id: int | None = None
    author: str | None = None
    event_id: int | None = None
    status: str | None = None
    position: int = 0
    created_at: float = 0.0
    extra: Json | None = None
    agent: str = ""
    """Who gave an answer, where that was recorded."""
    heading: str = ""
    """When a question was asked on Discord, and by whom. Only requests from Discord carry it."""
    chain_id: int | None = None
    """If a question quotes a reply, the Discord message that this reply answers."""
    upload_count: int = 0
    """How many files were attached to a question, whether or not they could be read."""

    @property
    def origin(self) -> Origin:
        """What asked a question on Discord."""
        return Origin.MESSAGE if self.event_id else Origin.COMMAND

    @property
    def is_continuation(self) -> bool:
        """Whether it is a press of Continue."""
        return self.origin is Origin.COMMAND and self.context.startswith(CONTINUE)

    @property
    def asked_by(self) -> int:
        """Names a question through its edits: its Discord message, or else its row."""
        return self.event_id or self.id

    @property
    def is_sent(self) -> bool:
        """Whether later requests carry it."""
        return self.status in (None, Status.CUT)

    @property
    def is_visible(self) -> bool:
        """Whether it is part of what people saw."""
        return self.role in ("user", "assistant") and bool(self.text)


def _branch_query() -> Select[Any]:
    """From a message up to the root, or until `tokens` of the branch are covered."""
    floor = (messages.c.position + messages.c.tokens - bindparam("tokens", type_=messages.c.position.type)).label(
        "floor"
    )
    path = select(messages, floor).where(messages.c.id == bindparam("head")).cte("path", recursive=True)
    parents = select(messages, path.c.floor).join(path, messages.c.id == path.c.parent_id)
    path = path.union_all(parents.where(or_(path.c.position > path.c.floor, path.c.role != "user")))
    return select(*(path.c[column.name] for column in messages.c))


_BRANCH = _branch_query()
_INSERT = messages.insert().returning(messages.c.id)
_END = select(messages.c.position + messages.c.tokens, messages.c.status).where(messages.c.id == bindparam("id"))


def _stored(row: Sequence[Any]) -> Stored:
    id_, conversation, parent, question, role, author, event, status, tokens, position, created_at, text, data = row
    message = Stored(role, text, tokens=tokens, id=id_, conversation_id=conversation, parent_id=parent)
    message.question_id = question
    message.author = author
    message.event_id = event
    message.status = status
    message.position = position
    message.created_at = created_at
    if data:
        message.context = data.get("context", "")
        message.call_id = data.get("call_id", "")
        message.from_web = data.get("from_web", False)
        message.opaque = data.get("opaque")
        message.extra = data.get("extra")
        message.agent = data.get("agent", "")
        message.heading = data.get("heading", "")
        message.chain_id = data.get("chain_id")
        message.upload_count = data.get("uploads", 0)
        message.calls = tuple(ToolCall(*call) for call in data.get("calls", ()))
        message.images = tuple(File(name, "", b"") for name in data.get("images", ()))
    return message


def _data(message: Message, agent: str) -> Json | None:
    fields: Json = {
        "agent": message.agent if isinstance(message, Stored) else agent,
        "context": storable(message.context),
        "call_id": message.call_id,
        "from_web": message.from_web,
        "opaque": message.opaque,
        "extra": message.extra if isinstance(message, Stored) else None,
        "calls": [[call.id, storable(call.name), storable(call.arguments)] for call in message.calls],
        "images": [image.name for image in message.images],
    }
    if isinstance(message, Stored):
        fields |= {"heading": storable(message.heading), "chain_id": message.chain_id, "uploads": message.upload_count}
    return {name: value for name, value in fields.items() if value} or None


def append(
    connection: Connection,
    /,
    conversation: Conversation,
    parent_id: int | None,
    new: Sequence[Message],
    *,
    at: float | None = None,
    agent: str = "",
    **columns: Any,
) -> list[int]:
    """Adds a chain of messages under `parent_id`, makes its end the head, and returns their ids."""
    at = time.time() if at is None else at
    parent = direct.execute(connection, _END, {"id": parent_id}) if parent_id else ()
    position, status = parent[0] if parent else (0, None)
    if status == Status.ERASED and columns.get("question_id"):  # another process deleted the asker meanwhile
        raise NotFoundError(_("That conversation has been deleted."))
    ids: list[int] = []
    for message in new:
        row = {"conversation_id": conversation.id, "parent_id": parent_id, "position": position, "created_at": at}
        row |= {
            "role": message.role,
            "text": storable(message.text),
            "tokens": message.tokens,
            "data": _data(message, agent),
        }
        [[parent_id]] = direct.execute(connection, _INSERT, row | columns)
        assert parent_id
        ids.append(parent_id)
        position += message.tokens
        for image in message.images:
            values = {"name": storable(image.name), "media_type": image.media_type, "data": image.data}
            connection.execute(images.insert(), {"message_id": parent_id, **values})

    if conversation.owner.startswith(conversations.user("")):  # nobody can search the other kinds
        said = [(id_, storable(m.text)) for id_, m in zip(ids, new, strict=True) if m.role in ("user", "assistant")]
        message_index.add(connection, conversation.owner, said)
    conversations.update(connection, conversation.id, head=parent_id, updated_at=at)
    return ids


def branch(connection: Connection, head: int | None, tokens: int = EVERYTHING) -> list[Stored]:
    """The messages that lead to `head`, oldest first: all, or whole turns that cover the last `tokens`."""
    rows = direct.execute(connection, _BRANCH, {"head": head, "tokens": tokens}) if head else ()
    return sorted(map(_stored, rows), key=lambda message: message.id)


def window(connection: Connection, head: int | None, tokens: int) -> list[Stored]:
    """The end of a branch as a model may be sent it, with the bytes of its latest images."""
    history = [m for m in branch(connection, head, tokens) if m.role != "system" and m.is_sent]
    wanted = LOADED_IMAGES
    for message in reversed(history):
        if message.images and wanted > 0:
            found = select(images.c.name, images.c.media_type, images.c.data).where(images.c.message_id == message.id)
            message.images = tuple(File(*row) for row in connection.execute(found.order_by(images.c.id)))
            wanted -= len(message.images)
    return history


def get(connection: Connection, message_id: int) -> Stored | None:
    row = connection.execute(select(messages).where(messages.c.id == message_id)).first()
    return _stored(row) if row else None


def everything(connection: Connection, conversation_id: int) -> list[Stored]:
    """Every branch and every earlier version, in the order they were written."""
    query = select(messages).where(messages.c.conversation_id == conversation_id).order_by(messages.c.id)
    return [_stored(row) for row in connection.execute(query)]


def of_question(connection: Connection, question: Stored) -> list[Stored]:
    """Every answer, call and result that any attempt at a question produced."""
    query = select(messages).where(messages.c.conversation_id == question.conversation_id, messages.c.id > question.id)
    return [_stored(r) for r in connection.execute(query.where(messages.c.question_id == question.id).order_by("id"))]


def tips(connection: Connection, conversation_id: int, limit: int) -> list[Stored]:
    """The ends of a conversation's branches, newest first."""
    inside = messages.c.conversation_id == conversation_id
    parents = select(messages.c.parent_id).where(inside, messages.c.parent_id.is_not(None))
    query = select(messages).where(inside, messages.c.id.not_in(parents)).order_by(messages.c.id.desc()).limit(limit)
    return [_stored(row) for row in connection.execute(query)]


def by_event(connection: Connection, event_id: int) -> Stored | None:
    """The newest version of the question that a Discord message asked."""
    query = select(messages).where(messages.c.event_id == event_id).order_by(messages.c.id.desc()).limit(1)
    row = connection.execute(query).first()
    return _stored(row) if row else None


_ASKED = select(exists().where(messages.c.event_id == bindparam("event_id")))


def was_asked(connection: Connection, event_id: int) -> bool:
    [[is_there]] = direct.execute(connection, _ASKED, {"event_id": event_id})
    return bool(is_there)


def reject(connection: Connection, ids: Sequence[int]) -> None:
    """Takes the newest questions out of what is sent, and out of the window's count."""
    start = connection.scalar(select(messages.c.position).where(messages.c.id == ids[0]))
    connection.execute(
        messages.update().where(messages.c.id.in_(ids)).values(status=Status.REJECTED, tokens=1, position=start)
    )


def set_status(connection: Connection, ids: Collection[int], status: Status) -> None:
    connection.execute(messages.update().where(messages.c.id.in_(ids)).values(status=status))
