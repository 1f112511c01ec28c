"""Earlier turns as they are stored, for replies, Retry, Continue and edits."""

from collections.abc import Sequence
from dataclasses import dataclass

from parlour.storage import Connection, conversations, messages, turns
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Status, Stored


@dataclass(frozen=True, slots=True)
class PastTurn:
    """A stored question, with every attempt to answer it."""

    conversation: Conversation
    question: Stored
    attempts: list[Stored]
    posts: list[int]
    """The Discord messages that show its answer."""
    head: int | None
    """Where the conversation ends, without the later turns that were deleted or refused."""

    @property
    def end(self) -> int:
        """The last message of its latest attempt."""
        return self.attempts[-1].id if self.attempts else self.question.id

    @property
    def is_latest(self) -> bool:
        return self.holds(self.head)

    def holds(self, message_id: int | None) -> bool:
        return message_id in (self.question.id, *(message.id for message in self.attempts))

    @property
    def answer(self) -> Stored | None:
        """The text that its latest attempt ended with."""
        if self.attempts and self.attempts[-1].role == "assistant" and not self.attempts[-1].calls:
            return self.attempts[-1]
        return None

    @property
    def is_cut(self) -> bool:
        """Whether Continue has something to go on with. A Continue that added no text leaves that as it was."""
        if self.answer:
            return self.answer.status == Status.CUT
        return self.question.is_continuation

    @property
    def called(self) -> set[str]:
        return {call.name for message in self.attempts for call in message.calls}


def past_turn(connection: Connection, question_id: int | None) -> PastTurn | None:
    question = messages.get(connection, question_id) if question_id else None
    conversation = question and conversations.get(connection, question.conversation_id)
    if not (question and conversation):
        return None
    attempts = messages.of_question(connection, question)
    head = _standing_head(connection, conversation, question.id)
    return PastTurn(conversation, question, attempts, turns.posts_of(connection, question.id), head)


def _standing_head(connection: Connection, conversation: Conversation, question_id: int) -> int | None:
    """The last message that is still sent, or that belongs to this question."""
    head = conversation.head
    while head and (last := messages.get(connection, head)):
        is_failed_continue = last.is_continuation and last.status == Status.REJECTED  # its post has the buttons
        if last.is_sent or is_failed_continue or question_id == (last.question_id or last.id):
            break
        head = last.parent_id
    return head


def whole_answer(connection: Connection, end: int | None) -> list[PastTurn]:
    """The turns that make up the answer which ends in this message: its question's, then those that Continue added."""
    found: list[PastTurn] = []
    while end and (last := messages.get(connection, end)) and (past := past_turn(connection, last.question_id or end)):
        found.insert(0, past)
        end = past.question.parent_id if past.question.is_continuation else None
    return found


def latest_of_event(connection: Connection, event_id: int) -> list[PastTurn]:
    """The whole answer to a Discord message, if that asked its conversation's latest question."""
    asked = messages.by_event(connection, event_id)
    conversation = asked and conversations.get(connection, asked.conversation_id)
    if not (asked and conversation):
        return []
    found = whole_answer(connection, _standing_head(connection, conversation, asked.id))
    return found if found and found[0].question.event_id == event_id else []


def restore(connection: Connection, earlier: Sequence[PastTurn]) -> None:
    """Makes these the latest turns again, with their own messages."""
    conversation = earlier[0].conversation
    conversations.update(connection, conversation.id, head=conversation.head)
    for past in earlier:
        turns.add_posts(connection, past.question.id, past.posts)
