"""Takes a question that was deleted in Discord out of what agents get, and out of titles."""

from collections.abc import Collection, Sequence

from parlour.storage import Connection, conversation_copies, conversations, messages, summaries
from parlour.storage.conversations import Conversation, title_from
from parlour.storage.memory import member_notes
from parlour.storage.messages import Status, Stored
from parlour.storage.privacy import holdings


def holders(connection: Connection, event_id: int) -> list[Conversation]:
    """The conversation in which a Discord message asked a question, and the copies that have its turn."""
    ids = set(conversation_copies.of_event(connection, event_id).values())
    if asked := messages.by_event(connection, event_id):
        ids.add(asked.conversation_id)
    if not ids:
        return []
    return conversations.by_ids(connection, list(ids))


def mark_deleted(connection: Connection, event_id: int) -> list[str]:
    """Marks each version of its turn, what Continue added, and their copies.

    Returns the titles that it may have given to a conversation.
    """
    copied_ids = conversation_copies.of_event(connection, event_id).keys()
    affected = holders(connection, event_id)
    titles = []
    for conversation in affected:
        versions = _mark_turn(connection, conversation, event_id, copied_ids)
        titles += _titles_from(connection, conversation, versions)
    for conversation in affected:
        if any(conversation_copies.is_same_title(conversation.title, title) for title in titles):
            conversations.update(connection, conversation.id, title=_next_title(connection, conversation))
    if asked := messages.by_event(connection, event_id):
        member_notes.mark_unposted(connection, asked.author or "", event_id)
    return titles


def _mark_turn(
    connection: Connection, conversation: Conversation, event_id: int, copied_ids: Collection[int]
) -> list[Stored]:
    """Returns the versions of its question."""
    versions = []
    marked: set[int] = set()
    later: set[int] = set()
    for message in messages.everything(connection, conversation.id):
        is_from_event = message.event_id == event_id or message.id in copied_ids
        is_continued = message.parent_id in marked and message.is_continuation
        if is_from_event and message.role == "user":
            versions.append(message)
        if is_from_event or is_continued or message.question_id in marked:
            marked.add(message.id)
        if message.id in marked or message.parent_id in later:
            later.add(message.id)
    if marked:
        messages.set_status(connection, marked, Status.DELETED)
        summaries.delete(connection, conversation.id, later)
    return versions


def _titles_from(connection: Connection, conversation: Conversation, questions: Sequence[Stored]) -> list[str]:
    """A question with no text gives the names of its files, or else what it forwards."""
    file_names = holdings.file_names(connection, conversation.id)
    titles = []
    for question in questions:
        forwarded = question.context.partition("\n\n[Left out: ")[0]
        titles.append(title_from(question.text or ", ".join(file_names.get(question.id, ())) or forwarded))
    return titles


def _next_title(connection: Connection, conversation: Conversation) -> str:
    """Empty if no question is left. The next one then gives the title."""
    for message in messages.branch(connection, conversation.head):
        if message.role == "user" and message.text and message.is_sent:
            return title_from(message.text)
    return ""
