"""A member's conversation manager: everything that they can do, as one call each."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from parlour.app.service import Service
from parlour.config import Agent
from parlour.conversations.history import History
from parlour.conversations.languages import Languages
from parlour.conversations.turns import context
from parlour.conversations.turns.plan import agent_in
from parlour.conversations.turns.queue import Asking
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Admission
from parlour.policy.caller import Caller
from parlour.storage import Connection, conversations, messages, places
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored
from parlour.storage.places import Place


class NeedsConsent(Exception):
    """Resuming here would let other people see answers that draw on a conversation held elsewhere."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation


@dataclass(frozen=True, slots=True)
class Resumed:
    conversation: Conversation
    is_copy: bool
    last_exchange: list[Stored]


class Manager(Asking):
    def __init__(self, service: Service, languages: Languages, user_id: int) -> None:
        super().__init__(service, languages)
        self._user_id, self._owner = user_id, conversations.user(user_id)
        self.history = History(service, user_id)

    async def listens(self, caller: Caller, *, addressed: bool) -> bool:
        """Whether a message in a server is for the bot."""
        settings = (await self._service.servers.get(caller.guild_id or 0)).settings
        if not settings.off_channels.isdisjoint(caller.channel_ids):
            return False
        if addressed or not settings.open_channels.isdisjoint(caller.channel_ids):
            return True
        return (
            bool(caller.parent_id) and (await self._database.read(places.get, self._owner, caller.channel_id)).is_shared
        )

    async def agents(self, caller: Caller) -> tuple[Agent, list[Agent]]:
        """The agent that would answer here, and all those on offer."""
        place, admission = await self._here(caller)
        return agent_in(place, admission), list(admission.agents.values())

    async def choose_agent(self, caller: Caller, name: str) -> Agent:
        place, admission = await self._here(caller)
        agent = _named(admission, name)

        def choose(connection: Connection) -> None:
            places.put(connection, self._owner, caller.channel_id, agent=agent.id)
            if place.conversation and not place.is_shared:
                conversations.update(connection, place.conversation.id, agent=agent.id)

        await self._database.write(choose)
        return agent

    async def new(self, caller: Caller, agent_name: str | None = None) -> Agent:
        """A conversation is stored with its first question, so empty ones cannot pile up."""
        place, admission = await self._here(caller)
        _refuse_if_shared(place)
        agent = _named(admission, agent_name) if agent_name else admission.agent(place.choice)
        choice = agent.id if agent_name else place.choice
        await self._database.write(places.put, self._owner, caller.channel_id, conversation_id=None, agent=choice)
        return agent

    async def new_thread(
        self, caller: Caller, agent_name: str | None, create: Callable[[Agent], Awaitable[int]]
    ) -> int:
        """Makes the thread that `create` opens a shared conversation, and returns its id."""
        place, admission = await self._here(caller)
        agent = _named(admission, agent_name) if agent_name else agent_in(place, admission)
        self._service.access.count_message(caller.id)
        thread_id = await create(agent)
        await self._database.write(places.put, conversations.thread(thread_id), thread_id, agent=agent.id)
        return thread_id

    async def resume(self, caller: Caller, which: int | str, *, consented: bool = False) -> Resumed:
        source = await self.history.find(which)
        _refuse_if_shared(await self._database.read(places.get, self._owner, caller.channel_id))
        is_copy = source.home != caller.channel_id
        if is_copy and not (caller.is_dm or consented):
            raise NeedsConsent(source)

        def resume(connection: Connection) -> Resumed:
            here = source
            if is_copy:
                here = messages.copy_visible(connection, source, home=caller.channel_id, guild_id=caller.guild_id)
            conversations.update(connection, here.id, updated_at=time.time())  # or the next mention would lapse it
            places.put(connection, self._owner, caller.channel_id, conversation_id=here.id)
            return Resumed(here, is_copy, _last_exchange(connection, here.head))

        resumed = await self._database.write(resume)
        self._service.runtime.user_files.changed(str(self._user_id))
        return resumed

    async def _here(self, caller: Caller) -> tuple[Place, Admission]:
        situation = await self._database.read(context.survey, caller)
        admission = await self._service.access.admit(caller, situation.member)
        await admission.confirm()
        return situation.place, admission


def _last_exchange(connection: Connection, head: int | None) -> list[Stored]:
    """The last question that was seen, which a Continue is not, and the end of its answer."""
    turns: list[Stored] = []
    while head and not (turns and turns[0].is_visible):
        turns = messages.branch(connection, head, tokens=1) + turns
        head = turns[0].parent_id
    seen = [message for message in turns if message.is_visible]
    return seen[:1] + seen[1:][-1:]


def _named(admission: Admission, name: str) -> Agent:
    folded = {agent_id.casefold(): agent for agent_id, agent in admission.agents.items()}
    if agent := admission.agents.get(name) or folded.get(name.strip().casefold()):
        return agent
    raise NotFoundError(_("There is no agent called “{name}” here. /agent lists them.", name=name[:100]))


def _refuse_if_shared(place: Place) -> None:
    if place.is_shared:
        raise RefusedError(_("This thread is one shared conversation. Use another channel, or a DM, for your own."))


class Managers:
    """A manager lives only while one of its member's requests does."""

    def __init__(self, service: Service) -> None:
        self._service, self.languages = service, Languages(service.database)
        self._managers: WeakValueDictionary[int, Manager] = WeakValueDictionary()

    def __getitem__(self, user_id: int) -> Manager:
        manager = self._managers.get(user_id)
        return manager or self._managers.setdefault(user_id, Manager(self._service, self.languages, user_id))

    def __len__(self) -> int:
        return len(self._managers)
