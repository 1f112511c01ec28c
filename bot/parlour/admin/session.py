"""The one way in to a server's agents and settings: it checks who is asking, orders changes and records them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self
from weakref import WeakValueDictionary

from parlour.background import Tasks
from parlour.characters.names import folded
from parlour.characters.pictures import Pictures
from parlour.config import Agent, Config
from parlour.errors import InputError, NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy import servers
from parlour.policy.access import Access, Admission
from parlour.policy.agent_definition import Definition, quoted
from parlour.policy.billing import Billing
from parlour.policy.caller import Caller, Platform
from parlour.policy.operator_limits import OperatorLimits
from parlour.policy.servers import OwnAgent, Servers, Settings
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.storage import Connection, Database, guilds, members

BUILT_IN = "="  # starts the reference to an agent of config.json

# Only the process that holds a server's shard changes it. These outlast a reload of the config.
_LOCKS: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class AdminParts:
    """What admins' work uses."""

    config: Config
    database: Database
    tasks: Tasks
    platform: Platform
    servers: Servers
    access: Access
    billing: Billing
    libraries: Libraries
    providers: Providers
    pictures: Pictures


class AdminSession:
    """One admin's request, in one server. No reference that it is given can reach another server."""

    def __init__(
        self, parts: AdminParts, caller: Caller, admission: Admission, channel_ids: Callable[[], Collection[int]]
    ) -> None:
        self.parts = parts
        self.caller = caller
        self.channel_ids = channel_ids
        self.guild_id = caller.guild_id or 0
        self.server = admission.server
        self._admission = admission

    @classmethod
    async def open(cls, parts: AdminParts, caller: Caller, *, channel_ids: Callable[[], Collection[int]]) -> Self:
        if not (caller.guild_id and caller.with_bot):
            raise RefusedError(_("That works only in a server that I have been invited to."))
        if not caller.is_admin:
            raise RefusedError(_("That needs the permission Manage Server."))
        member = await parts.database.read(members.get, caller.id)
        return cls(parts, caller, await parts.access.admit(caller, member, as_admin=True), channel_ids)

    @property
    def operator_limits(self) -> OperatorLimits:
        return self.parts.servers.operator_limits

    @property
    def settings(self) -> Settings:
        return self.server.settings

    @property
    def agents(self) -> dict[str, Agent]:
        """The operator's, then the server's own."""
        return self.parts.config.agents | self.server.agents

    def named(self, name: str) -> Agent:
        agents = self.agents
        as_typed = {folded(key): agent for key, agent in agents.items()}
        if agent := agents.get(name) or as_typed.get(folded(name)):
            return agent
        raise NotFoundError(_("There is no agent called {name} here. `/agents list` shows them.", name=quoted(name)))

    def is_shown(self, name: str) -> bool:
        """Whether there is such an agent, and it is not hidden."""
        return name in self.agents and name not in self.settings.hidden_agents

    def check_shown(self, agent: Agent) -> None:
        name = self.current(agent).id
        if not self.is_shown(name):
            raise InputError(_("{agent} is hidden from members. Show it in /agents first.", agent=quoted(name)))

    def reference(self, agent: Agent) -> str:
        """What `find` takes. It still holds after a rename, and never comes to mean a newer agent."""
        if agent.guild_id:
            return str(self.own(agent).row_id)
        return BUILT_IN + agent.id

    def find(self, reference: str) -> Agent:
        if reference.startswith(BUILT_IN):
            return self.named(reference.removeprefix(BUILT_IN))
        return self._own(servers.library(self.guild_id, int(reference))).agent

    def own(self, agent: Agent) -> OwnAgent:
        """The agent as it now stands, if it is the admins' to change."""
        if not agent.guild_id:
            raise RefusedError(
                _(
                    "{agent} is the operator's, so it is read-only. Copy it, and change the copy.",
                    agent=quoted(agent.id),
                )
            )
        return self._own(agent.library)

    def _own(self, library: str) -> OwnAgent:
        if library not in self.server.own:
            raise NotFoundError(_("That agent is no longer in this server."))
        return self.server.own[library]

    def current(self, agent: Agent) -> Agent:
        """Another admin may have renamed or deleted it."""
        if agent.guild_id:
            return self.own(agent).agent
        return agent

    def definition(self, agent: Agent) -> Definition:
        if agent.guild_id:
            return self.own(agent).definition
        return Definition.like(agent).changed(model=self.operator_limits.model_label(agent))

    async def confirm(self) -> None:
        """Waits until the server is known to be still served. Reading does not have to wait; changing does."""
        await self._admission.confirm()

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Inside, `server` is up to date and no other admin can change it."""
        await self.confirm()
        async with _LOCKS.setdefault(self.guild_id, asyncio.Lock()):
            self.server = await self.parts.servers.get(self.guild_id)
            yield

    async def save(self, settings: Settings, change: Callable[[Connection], int] | None = None) -> int | None:
        """Call inside `changing`. `change` writes one agent in the same transaction, and returns its row's id."""

        def write(connection: Connection) -> int | None:
            guilds.put(connection, self.guild_id, settings=settings.model_dump(mode="json", exclude_defaults=True))
            return change(connection) if change else None

        row_id = await self.parts.database.write(write)
        self.server = await self.parts.servers.refresh(self.guild_id, row_id)
        return row_id

    def record(self, what: Callable[[], str]) -> "asyncio.Task[bool]":
        """Writes who did it to the log channel, in the background. `what` is called in the server's language."""
        told = self.parts.platform.tell_admins(self.guild_id, lambda: f"<@{self.caller.id}> · {what()}")
        return self.parts.tasks.start(told)
