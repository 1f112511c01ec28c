"""Which conversation and agent are active for a member in a channel: /agent, /new and /resume."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from parlour.characters.names import folded
from parlour.config import Agent
from parlour.conversations.turns.plan import agent_in, agent_to_keep, load_context
from parlour.conversations.turns.running import RunningTurns, Waiting, row_ids_of
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Access, Admission
from parlour.policy.caller import Caller
from parlour.storage import Connection, Database, conversation_copies, conversations, messages, places, waiting
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored
from parlour.storage.places import Place
from parlour.storage.user_files.mirror import UserFiles


class NeedsConsent(Exception):
    """Resuming here would let other people see answers that draw on a conversation held elsewhere."""


@dataclass(frozen=True, slots=True)
class Resumed:
    """A conversation that is active again."""

    conversation: Conversation
    is_copy: bool
    last_turn: list[Stored]


class Manager:
    """Switches a member between agents and conversations."""

    def __init__(self, database: Database, access: Access, running: RunningTurns, user_files: UserFiles) -> None:
        self._database = database
        self._access = access
        self._running = running
        self._user_files = user_files

    async def agents(self, caller: Caller) -> tuple[Agent, list[Agent]]:
        """The agent that would answer here, and all those on offer."""
        place, admission = await self._here(caller)
        return agent_in(place, admission), list(admission.agents.values())

    async def choose_agent(self, caller: Caller, name: str) -> Agent:
        place, admission = await self._here(caller)
        desks = admission.server.settings.desks
        if caller.channel_id in desks or (caller.parent_id in desks and place.is_shared):
            raise RefusedError(_("This help desk has its own agent. For another one, use another channel or a DM."))
        agent = _named(admission, name)

        def choose(connection: Connection) -> None:
            places.put(connection, conversations.user(caller.id), caller.channel_id, agent=agent.id)
            if place.conversation and not place.is_shared:
                conversations.update(connection, place.conversation.id, agent=agent.id, chosen_agent=agent.id)

        await self._database.write(choose)
        return agent

    async def new(self, caller: Caller, agent_name: str | None = None) -> Agent:
        """A conversation is stored with its first question, so empty ones cannot pile up."""
        place, admission = await self._here(caller)
        _refuse_if_shared(place)
        choice = _named(admission, agent_name).id if agent_name else place.choice
        await self._database.write(places.put, place.owner, caller.channel_id, conversation_id=None, agent=choice)
        await self._switch(caller, place.conversation, None)
        return admission.agent(choice)

    async def new_thread(
        self, caller: Caller, agent_name: str | None, create: Callable[[Agent], Awaitable[int]]
    ) -> int:
        """Makes the thread that `create` opens a shared conversation, and returns its id."""
        place, admission = await self._here(caller)
        agent = _named(admission, agent_name) if agent_name else agent_in(place, admission)
        self._access.count_message(caller.id)
        thread_id = await create(agent)
        await self._database.write(places.put, conversations.thread(thread_id), thread_id, agent=agent.id)
        return thread_id

    async def resume(self, caller: Caller, source: Conversation, *, consented: bool = False) -> Resumed:
        """`source` must be the caller's own."""
        place, admission = await self._here(caller)
        _refuse_if_shared(place)
        is_copy = source.home != caller.channel_id
        if is_copy and not (caller.is_dm or consented):
            raise NeedsConsent
        if is_copy:
            self._access.count_message(caller.id)
        chosen_agent = agent_to_keep(source, place, admission)
        marker = _("copy")

        def resume(connection: Connection) -> Resumed:
            here = source
            if is_copy:
                here = conversation_copies.copy_to(
                    connection, source, caller.channel_id, caller.guild_id, marker, is_private=caller.is_dm
                )
            # With its old time, the next mention would start a new conversation.
            conversations.update(connection, here.id, updated_at=time.time(), chosen_agent=chosen_agent)
            places.put(connection, place.owner, caller.channel_id, conversation_id=here.id)
            return Resumed(here, is_copy, _last_turn(connection, here.head))

        resumed = await self._database.write(resume)
        self._user_files.changed(str(caller.id))
        if not (place.conversation and place.conversation.id == resumed.conversation.id):
            await self._switch(caller, place.conversation, resumed.conversation)
        return resumed

    async def _switch(self, caller: Caller, left: Conversation | None, resumed: Conversation | None) -> None:
        """An answer in the conversation that the member has left no longer holds up their next question."""
        moved: list[Waiting] = []
        if left and self._running.unfinished(conversation_id=left.id):
            moved += self._running.lanes.leave(caller, left.id)
        if resumed:
            moved += self._running.lanes.come_back(caller, resumed.id)
        for entry in moved:
            for row_id in await row_ids_of([entry]):
                await self._database.write(waiting.set_left_in, row_id, entry.left_in)

    async def _here(self, caller: Caller) -> tuple[Place, Admission]:
        context = await self._database.read(load_context, caller)
        admission = await self._access.admit(caller, context.member)
        await admission.confirm()
        return context.place, admission


def _last_turn(connection: Connection, head: int | None) -> list[Stored]:
    """The last question that was seen, which a Continue is not, and the end of its answer."""
    latest: list[Stored] = []
    while head and not (latest and latest[0].is_visible and latest[0].is_sent):
        latest = messages.branch(connection, head, tokens=1) + latest
        head = latest[0].parent_id
    seen = [message for message in latest if message.is_visible and message.is_sent]
    if len(seen) > 2:
        return [seen[0], seen[-1]]
    return seen


def _named(admission: Admission, name: str) -> Agent:
    by_name = {folded(agent_id): agent for agent_id, agent in admission.agents.items()}
    if agent := admission.agents.get(name) or by_name.get(folded(name)):
        return agent
    raise NotFoundError(_("There is no agent called “{name}” here. /agent lists them.", name=name[:100]))


def _refuse_if_shared(place: Place) -> None:
    if place.is_shared:
        raise RefusedError(_("This thread is one shared conversation. Use another channel, or a DM, for your own."))
