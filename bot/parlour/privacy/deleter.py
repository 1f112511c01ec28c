"""Deletes conversations and members."""

from collections.abc import Callable
from contextlib import suppress

from parlour.errors import StorageError
from parlour.storage import Connection, Database, conversations
from parlour.storage.conversations import Conversation
from parlour.storage.privacy import deletion
from parlour.storage.user_files.mirror import UserFiles

Find = Callable[[Connection], list[Conversation]]


class Deleter:
    """Deletes in small steps. Run the `Overwriter` afterwards."""

    def __init__(self, database: Database, user_files: UserFiles) -> None:
        self._database = database
        self._user_files = user_files

    async def delete_conversations(self, find: Find) -> int:
        """Deletes what `find` returns, again and again until it returns nothing. Returns how many."""

        def hide(connection: Connection) -> list[Conversation]:
            found = find(connection)
            deletion.hide(connection, [conversation.id for conversation in found])
            return found

        count = 0
        members = conversations.user("")
        while await self._database.read(find):
            found = await self._database.write(hide)
            await deletion.delete_conversations(self._database, [conversation.id for conversation in found])
            count += len(found)
            for conversation in found:
                if conversation.owner.startswith(members):
                    self._user_files.changed(conversation.owner.removeprefix(members))
        return count

    async def delete_member(self, user_id: int) -> int:
        """Deletes everything except their budgets. Returns how many conversations they had."""
        # These go first. Otherwise a bot in another process could store one when the conversations are gone.
        await deletion.delete_waiting_questions(self._database, user_id)
        with suppress(StorageError):  # a file that is not imported yet could come back; a corrupt one cannot
            await self._user_files.adopt(str(user_id))
        owner = conversations.user(user_id)
        count = await self.delete_conversations(
            lambda connection: conversations.page(connection, owner, limit=deletion.CONVERSATIONS)
        )
        await deletion.delete_member(self._database, user_id)
        await self._user_files.delete(str(user_id))
        return count
