"""Conversations as Python and the terminal hold them: loaded whole, and extended a whole turn at a time."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, bindparam, select

from parlour.errors import NotFoundError
from parlour.messages import Json, Message
from parlour.storage import conversation_copies, conversations, markers, messages, tables
from parlour.storage.conversations import COLUMNS, Conversation, title_from
from parlour.storage.messages import EVERYTHING, Status, Stored
from parlour.storage.search import passages
from parlour.storage.user_files.codec import KEPT

REPLACES = "replaces"
"""In the `extra` of a system message that takes the place of those before it."""

_GET = select(*COLUMNS).where(tables.conversations.c.id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class LoadedConversation:
    """A conversation with its stored prompt and the messages of its current branch."""

    conversation: Conversation
    prompt: str | None
    messages: list[Stored]


@dataclass(frozen=True, slots=True)
class Addition:
    """What one write adds to a conversation."""

    asked: Sequence[Stored]
    """The writer's questions that are stored and still unanswered."""
    new: Sequence[Message]
    columns: dict[str, str]
    """The title and the agent, where they change."""
    author: str | None = None
    cut: Message | None = None
    """An answer that did not finish, to go last."""
    has_documents: bool = False
    """Whether a document is attached to one of the new questions."""


def current(connection: Connection, conversation: Conversation) -> Conversation:
    row = connection.execute(_GET, {"id": conversation.id}).first()
    if not row:
        raise NotFoundError(f'The conversation "{conversation.key}" has been deleted. Start a new one.')
    return Conversation(*row)


def load(connection: Connection, conversation: Conversation) -> LoadedConversation:
    """Of a conversation that has a home, only what its copy will hold."""
    if conversation.home is None:
        history = messages.window(connection, conversation.head, EVERYTHING)
        return LoadedConversation(conversation, _prompt(connection, conversation), history)
    return LoadedConversation(conversation, None, conversation_copies.visible_text(connection, conversation))


def _prompt(connection: Connection, conversation: Conversation) -> str | None:
    rows = tables.messages.c
    query = select(rows.text, rows.data).where(rows.conversation_id == conversation.id, rows.role == "system")
    parts: list[str] = []
    for text, data in connection.execute(query.order_by(rows.id)):
        if REPLACES in (data or {}).get("extra", ()):
            parts.clear()
        parts.append(text)
    return "\n\n".join(parts) if parts else None


def extend(
    connection: Connection, owner: str, seen: Conversation | None, addition: Addition
) -> tuple[Conversation, list[int], bool]:
    """Adds to wherever the conversation now ends. Returns it, the new ids, and whether others had added to it."""
    if seen is None:
        conversation = conversations.create(connection, owner, addition.columns["title"], addition.columns["agent"])
    else:
        conversation = _locked(connection, seen)
    has_moved = seen is not None and conversation.head != seen.head
    if conversation.home is not None:
        conversation = conversation_copies.copy_visible(connection, conversation, conversation.title, is_private=True)
    if seen and addition.columns:
        conversations.update(connection, conversation.id, **addition.columns)
        conversation = current(connection, conversation)

    if addition.has_documents:
        conversations.update(connection, conversation.id, has_documents=True)
        conversation = replace(conversation, has_documents=True)

    head = conversation.head
    ids = []
    if addition.asked and head != addition.asked[-1].id:
        ids += messages.append(connection, conversation, head, addition.asked, author=addition.author)
        _withdraw(connection, conversation, addition.asked, ids)
        head = ids[-1]
        has_moved = True
    if addition.new:
        ids += messages.append(connection, conversation, head, addition.new, author=addition.author)
        head = ids[-1]
    if addition.cut:
        ids += messages.append(
            connection, conversation, head, [addition.cut], author=addition.author, status=Status.CUT
        )
        head = ids[-1]
    return replace(conversation, head=head), ids, has_moved


def _locked(connection: Connection, conversation: Conversation) -> Conversation:
    if connection.dialect.name == "postgresql":  # SQLite has one writer at a time
        connection.execute(_GET.with_for_update(), {"id": conversation.id})
    return current(connection, conversation)


def _withdraw(
    connection: Connection, conversation: Conversation, asked: Sequence[Stored], copy_ids: Sequence[int]
) -> None:
    """Takes out questions that another writer's turn has come after, since their copies go with their answer."""
    for question, copy_id in zip(asked, copy_ids, strict=True):
        attached = tables.files.c.message_id == question.id
        connection.execute(tables.files.update().where(attached).values(message_id=copy_id))
    rows = tables.messages.c
    following = (rows.conversation_id == conversation.id, rows.parent_id == asked[-1].id, rows.role != "assistant")
    parent = connection.scalar(select(rows.parent_id).where(rows.id == asked[0].id))
    if connection.execute(tables.messages.update().where(*following).values(parent_id=parent)).rowcount:
        connection.execute(tables.messages.delete().where(rows.id.in_([question.id for question in asked])))


def empty(connection: Connection, seen: Conversation, prompt: str) -> Conversation | None:
    """Deletes all except the system messages, and a title that quotes the rest. One that has a home goes whole."""
    conversation = _locked(connection, seen)
    markers.mark_overwrite_due(connection)
    if conversation.home is not None:
        conversations.delete(connection, [conversation.id])
        return None
    branch = messages.branch(connection, conversation.head)
    if any(message.role == "user" and title_from(message.text) == conversation.title for message in branch):
        conversations.update(connection, conversation.id, title=title_from(prompt), extra=_nameless(conversation))
    connection.execute(tables.messages.delete().where(tables.messages.c.conversation_id == conversation.id))
    passages.clear(connection, [conversations.library(conversation.id)])
    messages.append(connection, conversation, None, [message for message in branch if message.role == "system"])
    return current(connection, conversation)


def _nameless(conversation: Conversation) -> Json | None:
    """What a user file said of the conversation, except its name."""
    return conversation.extra and {KEPT: json.dumps(json.loads(conversation.extra[KEPT]) | {"name": ""})}
