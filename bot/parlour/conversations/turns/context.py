"""What the store knows about where a question belongs, and the transaction that puts it there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from parlour.conversations.turns.attachments import Prepared
from parlour.conversations.turns.turn import Opening
from parlour.policy.caller import Caller, Question
from parlour.storage import Connection, conversations, members, messages, places, turns
from parlour.storage.conversations import Conversation
from parlour.storage.members import Member
from parlour.storage.messages import Status, Stored
from parlour.storage.places import Place

CARRY_ON = "Your last answer was cut short. Continue exactly where it stopped, without repeating anything."


@dataclass(frozen=True, slots=True)
class PastTurn:
    conversation: Conversation
    question: Stored
    attempts: list[Stored]
    posts: list[int]

    @property
    def end(self) -> int:
        """The last message of its latest attempt."""
        return self.attempts[-1].id if self.attempts else self.question.id

    @property
    def is_latest(self) -> bool:
        return self.holds(self.conversation.head)

    def holds(self, message_id: int | None) -> bool:
        return message_id in (self.question.id, *(message.id for message in self.attempts))

    @property
    def is_cut(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].status == Status.CUT

    @property
    def is_continuation(self) -> bool:
        return not self.question.event_id and self.question.context.startswith(CARRY_ON)

    @property
    def called(self) -> set[str]:
        return {call.name for message in self.attempts for call in message.calls}


@dataclass(frozen=True, slots=True)
class TurnContext:
    member: Member
    place: Place
    asked_before: set[int]
    """Events that Discord has delivered twice."""
    own_answers: dict[int, PastTurn]
    """Of the posts that are replied to, those that answer this member in this channel."""

    def is_current(self, past: PastTurn) -> bool:
        """Whether it is the latest turn of the active conversation, or of an aside."""
        active = self.place.conversation
        return past.is_latest and (past.conversation.home is None or bool(active and active.id == past.conversation.id))


def survey(connection: Connection, caller: Caller, questions: Sequence[Question] = ()) -> TurnContext:
    owner = conversations.user(caller.id)
    place = places.get(connection, owner, caller.channel_id)
    repeats = {q.event_id for q in questions if q.event_id and messages.was_asked(connection, q.event_id)}
    own_answers = {}
    for post_id in {question.quote.post_id for question in questions if question.quote}:
        past = past_turn(connection, turns.question_of(connection, post_id))
        is_own = past and (past.conversation.owner, past.conversation.home) == (place.owner, caller.channel_id)
        if past and is_own and (past.is_latest or not place.is_shared):  # nobody rewinds a shared thread for the rest
            own_answers[post_id] = past
    return TurnContext(members.get(connection, caller.id), place, repeats, own_answers)


def past_turn(connection: Connection, question_id: int | None) -> PastTurn | None:
    question = messages.get(connection, question_id) if question_id else None
    conversation = question and conversations.get(connection, question.conversation_id)
    if not (question and conversation):
        return None
    return PastTurn(
        conversation, question, messages.of_question(connection, question), turns.posts_of(connection, question.id)
    )


def latest_of_event(connection: Connection, event_id: int) -> list[PastTurn]:
    """If a Discord message asked its conversation's latest question: that turn, then those that Continue added."""
    asked = messages.by_event(connection, event_id)
    conversation = asked and conversations.get(connection, asked.conversation_id)
    found: list[PastTurn] = []
    end = conversation.head if conversation else None
    while end and (last := messages.get(connection, end)) and (past := past_turn(connection, last.question_id or end)):
        found.insert(0, past)
        end = past.question.parent_id if past.is_continuation else None
    return found if found and found[0].question.event_id == event_id else []


def restore(connection: Connection, earlier: Sequence[PastTurn]) -> None:
    """Makes these the latest turns again, with their own messages."""
    conversations.update(connection, earlier[0].conversation.id, head=earlier[0].conversation.head)
    for past in earlier:
        turns.add_posts(connection, past.question.id, past.posts)


def open_turn(
    connection: Connection,
    caller: Caller,
    conversation: Conversation,
    parent_id: int | None,
    questions: Sequence[Prepared],
    tokens: int,
    posts: Sequence[int] = (),
) -> Opening:
    """Stores the questions under `parent_id`. With none, `parent_id` is itself the question, to be answered again."""
    ids: list[int] = []
    for question in questions:
        columns: dict[str, Any] = {"author": str(caller.id), "event_id": question.event_id}
        ids += messages.append(connection, conversation, ids[-1] if ids else parent_id, [question.message()], **columns)
    if not ids and parent_id:
        ids = [parent_id]
    turns.begin(connection, ids[-1])
    turns.add_posts(connection, ids[-1], posts)
    return Opening(
        conversation, ids, messages.window(connection, ids[-1], tokens), posts=list(posts), is_retry=not questions
    )
