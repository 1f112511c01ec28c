"""Deletes the copies of passages that the first format kept in conversations, as results of `search_documents`."""

from sqlalchemy import Connection, Text, cast, select

from parlour.storage.tables import messages

SEARCH_TOOL = "search_documents"
RECORDED_RESULT = "(Passages are shown only in the turn that found them. Search again if you need them later.)"
"""What a conversation keeps of a search. A copy of the passages would outlive their document."""


def delete_copied_passages(connection: Connection) -> None:
    """Token counts stay as they are, so every window still starts where it did."""
    has_search = cast(messages.c.data, Text).contains(SEARCH_TOOL)
    asked = select(messages.c.conversation_id, messages.c.id, messages.c.data)
    for conversation_id, message_id, data in connection.execute(asked.where(has_search)).all():
        calls = data.get("calls", [])
        searches = {call_id for call_id, name, _arguments in calls if name == SEARCH_TOOL}
        results = select(messages.c.id, messages.c.data).where(
            messages.c.conversation_id == conversation_id, messages.c.id > message_id, messages.c.role == "tool"
        )
        following = connection.execute(results.order_by(messages.c.id).limit(len(calls)))
        copies = [row.id for row in following if row.data and row.data.get("call_id") in searches]
        chosen = messages.update().where(messages.c.id.in_(copies))
        connection.execute(chosen.values(text=RECORDED_RESULT))
