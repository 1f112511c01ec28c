"""Applies the audience rule to a member's own notes and earlier messages."""

from parlour.conversations.turns.request import TurnRequest
from parlour.policy.audience import Provenance, may_reach
from parlour.storage.memory.member_notes import Note
from parlour.storage.memory.recollections import Said


class Audience:
    """Whoever will see one answer. It lasts for that turn only, since permissions change."""

    def __init__(self, request: TurnRequest) -> None:
        self._request = request

    async def may_see_note(self, note: Note) -> bool:
        source = note.source
        channel_id = source.channel_id if source.was_posted else None
        return await self._may_see(source.guild_id, channel_id, note.is_for_everywhere)

    async def may_see_message(self, said: Said) -> bool:
        conversation = self._request.conversation
        if conversation and conversation.id == said.conversation_id:
            return True
        was_posted = said.author is not None
        return await self._may_see(said.guild_id, said.home if was_posted else None)

    async def _may_see(self, guild_id: int | None, channel_id: int | None, is_for_everywhere: bool = False) -> bool:
        caller = self._request.caller
        if caller is None:  # the terminal and Python answer their user alone
            return True
        text = Provenance(guild_id, channel_id, is_askers_own=True, is_for_everywhere=is_for_everywhere)
        return await may_reach(text, caller, is_private=self._request.is_private)
