"""What is said in the channels, as far as an agent may read it."""

from collections.abc import Collection, Sequence

from parlour.storage import Connection, Database, turns
from parlour.storage.privacy import opt_outs
from parlour.surroundings.buffer import TalkBuffer
from parlour.surroundings.said import MessageSource, Said

FETCH_SECONDS = 2  # a question does not wait longer for older messages


class Talk:
    """Holds the latest messages, and knows who keeps theirs out."""

    def __init__(self, database: Database, source: MessageSource) -> None:
        self.buffer = TalkBuffer()
        self._database = database
        self._source = source

    async def message(self, channel_id: int, message_id: int) -> Said | None:
        """Asks Discord only for one that is not in memory. Raises InputError if that fails."""
        buffer = self.buffer
        if (said := buffer.get(channel_id, message_id)) or message_id in buffer.fetched:
            return said
        said = await self._source.said(channel_id, message_id)
        return buffer.fetched.setdefault(message_id, said)  # it may have been deleted meanwhile

    async def fetch_latest(self, channel_id: int, count: int, before: int | None) -> list[Said]:
        """Asks Discord, whatever is in memory. Raises InputError if that fails."""
        return await self._source.latest(channel_id, count, before)

    async def shareable(self, messages: Sequence[Said], known_questions: Collection[int] = ()) -> list[Said]:
        """Leaves out what members keep out, and the bot's answers to them, which may repeat their words.

        It also leaves out the answers to deleted questions and to `known_questions`, which are ids of stored messages.
        """
        messages = [said for said in messages if said.text]
        if not messages:
            return []
        return await self._database.read(_shareable, messages, known_questions)

    async def has_opted_out(self, user_id: int) -> bool:
        return bool(await self._database.read(opt_outs.among, [user_id]))

    async def set_opted_out(self, user_id: int, is_out: bool) -> None:
        await self._database.write(opt_outs.put, user_id, is_out)


def _shareable(connection: Connection, messages: Sequence[Said], known_questions: Collection[int]) -> list[Said]:
    answered = opt_outs.questions_answered(connection, [said.id for said in messages if said.is_own])
    people = {said.author_id for said in messages} | {asker_id for _question_id, asker_id in answered.values()}
    opted_out = opt_outs.among(connection, people)
    hidden_answers = {
        post_id
        for post_id, (question_id, asker_id) in answered.items()
        if asker_id in opted_out or question_id in known_questions
    }
    hidden_answers |= turns.whose_question_is_deleted(connection, list(answered.keys() - hidden_answers))
    return [said for said in messages if said.author_id not in opted_out and said.id not in hidden_answers]
