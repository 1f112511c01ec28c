"""Keeps what a provider said about a failed turn, for `parlour explain`."""

from parlour.conversations.turns.request import Feature, TurnRequest
from parlour.errors import ProviderError
from parlour.storage import Database, failures


class FailureLog(Feature):
    """Gives the error the reference under which it is kept."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def failed(self, request: TurnRequest, error: Exception) -> None:
        if isinstance(error, ProviderError) and error.call:
            error.reference = await failures.record(
                self._database,
                error.call,
                agent=request.agent.id,
                user_id=_member_id(request.user_id),
                guild_id=request.caller.guild_id if request.caller else None,
                conversation_id=request.conversation.id if request.conversation else None,
            )


def _member_id(user_id: str | None) -> int | None:
    """A program's user may have any name. One that is a Discord id is that member."""
    if user_id and user_id.isascii() and user_id.isdecimal() and len(user_id) < 20 and int(user_id) < 1 << 63:
        return int(user_id)
    return None
