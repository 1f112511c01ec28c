"""Each server's settings and agents, as its admins left them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from cachetools import LRUCache

from parlour.config import Agent, Config, Strict
from parlour.policy.agent_definition import Definition
from parlour.policy.caller import Caller
from parlour.policy.operator_limits import OperatorLimits
from parlour.storage import Connection, Database, conversations, guilds, places
from parlour.storage.helpdesk import help_posts

CACHED_SERVERS = 2500  # one shard's worth


class Audience(Strict):
    """Which of a server's members are offered an agent."""

    hidden: bool = False
    roles: frozenset[int] = frozenset()
    """If there are any, only members with one of them."""


EVERYONE = Audience()


class Desk(Strict):
    """A forum or a text channel that is a help desk."""

    agent: str | None = None
    """None once it has been deleted. Then the default agent answers."""
    staff_role: int | None = None
    opened_at: float = 0


class Settings(Strict):
    """What a server's admins have decided."""

    default_agent: str | None = None
    channel_agents: dict[int, str] = {}
    off_channels: frozenset[int] = frozenset()
    open_channels: frozenset[int] = frozenset()  # where the bot answers without a mention
    allowed_roles: frozenset[int] = frozenset()
    allowed_members: frozenset[int] = frozenset()
    blocked_roles: frozenset[int] = frozenset()
    blocked_members: frozenset[int] = frozenset()
    hidden_agents: frozenset[str] = frozenset()
    agent_roles: dict[str, frozenset[int]] = {}
    tokens_per_member: int | None = None
    role_tokens: dict[int, int] = {}
    member_tokens: dict[int, int] = {}
    retention_days: int | None = None
    log_channel: int | None = None
    desks: dict[int, Desk] = {}

    def admits(self, user_id: int, role_ids: Collection[int]) -> bool:
        if user_id in self.blocked_members or not self.blocked_roles.isdisjoint(role_ids):
            return False
        if not (self.allowed_roles or self.allowed_members):
            return True
        return user_id in self.allowed_members or not self.allowed_roles.isdisjoint(role_ids)

    def offers(self, agent_id: str, role_ids: Collection[int]) -> bool:
        if agent_id in self.hidden_agents:
            return False
        kept_for = self.agent_roles.get(agent_id)
        return not kept_for or not kept_for.isdisjoint(role_ids)

    def audience(self, agent_id: str) -> Audience:
        return Audience(hidden=agent_id in self.hidden_agents, roles=self.agent_roles.get(agent_id, frozenset()))

    def with_audience(self, agent_id: str, audience: Audience) -> Self:
        hidden_agents = self.hidden_agents - {agent_id}
        if audience.hidden:
            hidden_agents |= {agent_id}
        agent_roles = {name: roles for name, roles in (self.agent_roles | {agent_id: audience.roles}).items() if roles}
        return self.model_copy(update={"hidden_agents": hidden_agents, "agent_roles": agent_roles})

    def default_for(self, channel_ids: Sequence[int]) -> list[str]:
        """The agents named as defaults here, the most particular first."""
        of_desks = [self.desks[channel_id].agent for channel_id in channel_ids if channel_id in self.desks]
        named = [*of_desks, *map(self.channel_agents.get, channel_ids), self.default_agent]
        return [agent_id for agent_id in named if agent_id]

    def daily_tokens(self, user_id: int, role_ids: Collection[int]) -> int | None:
        """A member's own budget, else the most generous of their roles', else everyone's."""
        by_role = [self.role_tokens[role_id] for role_id in role_ids if role_id in self.role_tokens]
        return self.member_tokens.get(user_id, max(by_role, default=self.tokens_per_member))

    def renaming(self, old: str, new: str | None) -> Self:
        """Replaces the agent `old` with `new` in every setting. With None, it removes the agent from them."""

        def after(agent_id: str | None) -> str | None:
            return new if agent_id == old else agent_id

        changes = {
            "default_agent": after(self.default_agent),
            "channel_agents": {key: name for key, agent in self.channel_agents.items() if (name := after(agent))},
            "desks": {key: desk.model_copy(update={"agent": after(desk.agent)}) for key, desk in self.desks.items()},
            "hidden_agents": frozenset(filter(None, map(after, self.hidden_agents))),
            "agent_roles": {name: roles for agent, roles in self.agent_roles.items() if (name := after(agent))},
        }
        return self.model_copy(update=changes)


async def read_settings(database: Database, guild_id: int) -> Settings:
    return Settings.model_validate(await database.read(guilds.settings, guild_id))


def library(guild_id: int, row_id: int) -> str:
    """Where the documents of a server's agent are indexed. Unlike its name, this never changes."""
    return f"guild:{guild_id}:{row_id}"


@dataclass(frozen=True, slots=True)
class OwnAgent:
    """An agent that a server's admins made."""

    row_id: int
    revision: int
    definition: Definition
    """As the admins wrote it."""
    agent: Agent
    """As it runs, within what the operator allows today."""
    has_lost_model: bool
    """Whether the operator no longer offers the model that the admins chose."""


@dataclass(frozen=True)
class Server:
    """A server's settings and its own agents. Without an id, it stands for no server."""

    id: int | None = None
    settings: Settings = field(default_factory=Settings)
    own: dict[str, OwnAgent] = field(default_factory=dict)
    """The agents that its admins made, by their libraries."""

    @cached_property
    def agents(self) -> dict[str, Agent]:
        """The same, by name."""
        return {own.agent.id: own.agent for own in self.own.values()}


class Servers:
    """Loads and caches servers. That is safe because only the process that holds a server's shard changes it."""

    def __init__(self, config: Config, database: Database, on_load: Callable[[Server], None] | None = None) -> None:
        self.operator_limits = OperatorLimits(config)
        self._database = database
        self._on_load = on_load
        self._config = config
        self._cache: LRUCache[int, Server] = LRUCache(CACHED_SERVERS)
        self._changes = 0

    async def get(self, guild_id: int) -> Server:
        while guild_id not in self._cache:
            await self._fill(guild_id, [])
        return self._cache[guild_id]

    async def agents(self, guild_id: int | None) -> dict[str, Agent]:
        """The operator's agents and the server's own, whoever may use them."""
        if guild_id is None:
            return self._config.agents
        return self._config.agents | (await self.get(guild_id)).agents

    async def settings(self, guild_id: int) -> Settings:
        """Read from the database, for a DM: the server that admits it may be another process's."""
        return await read_settings(self._database, guild_id)

    async def listens(self, caller: Caller, *, addressed: bool) -> bool:
        """Whether a message in a server is for the bot."""
        settings = (await self.get(caller.guild_id or 0)).settings
        if not settings.off_channels.isdisjoint(caller.channel_ids):
            return False
        if addressed or not settings.open_channels.isdisjoint(caller.channel_ids):
            return True
        if not caller.parent_id:
            return False
        place = await self._database.read(places.get, conversations.user(caller.id), caller.channel_id)
        # A help post is a shared thread too, but there its desk decides which messages are for the bot.
        return place.is_shared and not await self._database.read(help_posts.get, caller.channel_id)

    async def agents_called_by_name(self, caller: Caller) -> list[Agent]:
        """Those that this member can call by saying their name in a server."""
        guild_id = caller.guild_id or 0
        settings = (await self.get(guild_id)).settings
        role_ids = (*caller.role_ids, guild_id)  # the last is @everyone
        if not settings.admits(caller.id, role_ids):
            return []
        return [
            agent
            for name, agent in (await self.agents(guild_id)).items()
            if agent.answers_to_name and name not in settings.hidden_agents and settings.offers(name, role_ids)
        ]

    def forget(self, guild_id: int) -> None:
        """Call after writing a server's settings or agents."""
        self._changes += 1
        self._cache.pop(guild_id, None)

    async def refresh(self, guild_id: int, row_id: int | None = None) -> Server:
        """A quicker `forget` and `get`, when no agent but the one in that row has changed."""
        unchanged = [own for own in self._cache.get(guild_id, Server()).own.values() if own.row_id != row_id]
        self.forget(guild_id)
        await self._fill(guild_id, unchanged)
        return await self.get(guild_id)

    async def _fill(self, guild_id: int, known: list[OwnAgent]) -> None:
        changes = self._changes
        server = await self._database.read(self._load, guild_id, known)
        if changes == self._changes:
            self._cache[guild_id] = server
            if self._on_load:
                self._on_load(server)

    def _load(self, connection: Connection, guild_id: int, known: list[OwnAgent]) -> Server:
        rows = guilds.agent_rows(connection, guild_id, without=[own.row_id for own in known])
        every = sorted([*known, *(self._own(guild_id, row) for row in rows)], key=lambda own: own.row_id)
        settings = Settings.model_validate(guilds.settings(connection, guild_id))
        return Server(guild_id, settings, {own.agent.library: own for own in every})

    def _own(self, guild_id: int, row: guilds.AgentRow) -> OwnAgent:
        definition = Definition.model_validate(row.definition)
        agent = self.operator_limits.agent(definition, guild_id, library(guild_id, row.id))
        has_lost_model = self.operator_limits.fit(definition).model != definition.model
        return OwnAgent(row.id, row.revision, definition, agent, has_lost_model)
