"""What a kill left unfinished: questions that waited, and turns that had begun."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from parlour.conversations.turns.past import PastTurn, past_turn, whole_answer
from parlour.messages import Message
from parlour.storage import Connection, Database, conversations, ledger, members, messages, places, turns, waiting
from parlour.storage.characters import guests
from parlour.storage.messages import Status
from parlour.storage.waiting import WaitingQuestion


@dataclass(frozen=True, slots=True)
class DeadTurn:
    """A turn that a kill cut off."""

    past: PastTurn
    began_at: float
    locale: str
    continues: Sequence[PastTurn] = ()
    lost_files: Sequence[str] = ()
    guest: str | None = None

    @property
    def id(self) -> int:
        return self.past.question.id

    @property
    def agent_id(self) -> str:
        """The agent that wrote its answer, or was about to."""
        answer = self.past.answer
        return (answer and answer.agent) or self.guest or self.past.conversation.agent

    @property
    def is_dropped(self) -> bool:
        """Whether its question was rejected or deleted. Then it gets no new message, and cannot be retried."""
        return self.past.question.status in (Status.REJECTED, Status.DELETED)


class Recovery:
    """Finds the dead turns at start-up, and remembers them for their Stop buttons."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._began_at: dict[int, float] = {}

    async def find_dead(self, shard_ids: Collection[int], holds: Callable[[int | None], bool]) -> list[DeadTurn]:
        """Call it before any event arrives, when every open turn on this process's shards is a dead one."""
        database = self._database
        await database.write(ledger.release, shards=list(shard_ids))
        lost_files = {}
        for row_id, question in (await database.read(waiting.everything)).items():
            if holds(question.guild_id):
                lost_files[await database.write(_add_to_conversation, row_id, question)] = question.lost_files
        found = []
        for question_id, began_at in (await database.read(turns.still_open)).items():
            dead = await database.read(_dead_turn, question_id, began_at, lost_files.get(question_id, ()))
            if dead and holds(dead.past.conversation.guild_id):
                self._began_at[question_id] = began_at
                found.append(dead)
        return found

    async def get(self, question_id: int) -> DeadTurn | None:
        if question_id not in self._began_at:
            return None
        return await self._database.read(_dead_turn, question_id, self._began_at[question_id], ())

    async def close(self, dead: DeadTurn) -> None:
        await self._database.write(_close, dead)


def _close(connection: Connection, dead: DeadTurn) -> None:
    turns.close(connection, dead.id)
    if dead.continues and not (dead.past.attempts or dead.is_dropped):  # a Continue that added nothing
        messages.set_status(connection, [dead.id], Status.REJECTED)


def _dead_turn(connection: Connection, question_id: int, began_at: float, lost_files: Sequence[str]) -> DeadTurn | None:
    past = past_turn(connection, question_id)
    if not past:
        return None
    locale = members.get(connection, int(past.question.author or 0)).locale or "en"
    continues = whole_answer(connection, past.question.parent_id) if past.question.is_continuation else []
    return DeadTurn(past, began_at, locale, continues, lost_files, guests.get(connection, question_id))


def _add_to_conversation(connection: Connection, row_id: int, question: WaitingQuestion) -> int | None:
    """Stores a question that was waiting, as a turn that was cut off before its answer began."""
    waiting.remove(connection, [row_id])
    if question.event_id and messages.was_asked(connection, question.event_id):
        return None
    place = places.get(connection, conversations.user(question.user_id), question.channel_id)
    conversation = place.conversation
    if question.left_in:
        conversation = conversations.get(connection, question.left_in) or conversation
    if not conversation:
        title = "" if place.is_shared else conversations.title_from(question.text)
        conversation = conversations.create(
            connection, place.owner, title, home=question.channel_id, guild_id=question.guild_id
        )
        places.put(connection, place.owner, question.channel_id, conversation_id=conversation.id)
    [question_id] = messages.append(
        connection,
        conversation,
        conversation.head,
        [Message("user", question.text, question.context)],
        author=str(question.user_id),
        event_id=question.event_id,
    )
    turns.begin(connection, question_id)
    return question_id
