"""Builds a user's file from the store."""

import json
from collections.abc import Callable

from sqlalchemy import Connection, select

from parlour.config import Config
from parlour.messages import Json
from parlour.storage import conversations, markers, messages, tables
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored
from parlour.storage.user_files.codec import KEPT, ROLES, timestamp

System = Callable[[Conversation, str | None], str | None]
"""Given a conversation and a stored prompt (None if it has none), the system message to write, or None for none."""


def prompts_of(config: Config) -> System:
    """Stored prompts as they are, and otherwise the prompt of the conversation's agent."""

    def system(conversation: Conversation, stored: str | None) -> str | None:
        agent = config.agents.get(conversation.agent)
        if agent and stored is None:
            return agent.prompt or agent.chat_description
        return stored

    return system


def fields_marker(user_id: str) -> str:
    """The marker that holds an imported file's own fields, apart from its conversations."""
    return f"user-file-fields:{user_id}"


def users(connection: Connection) -> list[str]:
    owner, prefix = tables.conversations.c.owner, conversations.user("")
    found = connection.scalars(select(owner).where(owner.startswith(prefix)).distinct().order_by(owner))
    return [each.removeprefix(prefix) for each in found]


def document(connection: Connection, user_id: str, system: System) -> Json:
    """Each conversation's current branch, without tool calls, quotes or files. `system` runs in a worker thread."""
    owned = sorted(conversations.page(connection, conversations.user(user_id)), key=lambda each: each.id)
    entries = [entry(connection, conversation, system) for conversation in owned]
    kept: Json = json.loads(markers.get(connection, fields_marker(user_id)) or "{}")
    same_id = kept["userId"] if str(kept.get("userId")) == user_id and "userId" in kept else user_id
    return kept | {"userId": same_id, "totalConversations": len(entries), "conversations": entries}


def entry(connection: Connection, conversation: Conversation, system: System) -> Json:
    extra = conversation.extra or {}
    fields: Json = json.loads(extra.get(KEPT, "{}"))
    if str(fields.get("conversationId")) != conversation.key:
        fields["conversationId"] = conversation.key
    if "name" not in fields or extra.get("title") != conversation.title:
        fields["name"] = conversation.title
    fields.setdefault("timestamp", timestamp(conversation.created_at))
    return fields | {"messages": _messages(conversation, messages.branch(connection, conversation.head), system)}


def _messages(conversation: Conversation, branch: list[Stored], system: System) -> list[Json]:
    written = []
    if all(message.role != "system" for message in branch) and (prompt := system(conversation, None)):
        written.append({"role": "system", "content": prompt})
    for message in branch:
        text = system(conversation, message.text) if message.role == "system" else message.text
        if text is not None and message.role in ROLES and (text or not message.calls):
            kept = (message.extra or {}).get(KEPT) if text == message.text else None
            written.append(json.loads(kept) if kept else {"role": message.role, "content": text})
    return written
