"""Each server's settings and agents, as its admins left them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from cachetools import LRUCache

from parlour.config import Agent, Config, Strict
from parlour.messages import Json
from parlour.storage import Connection, Database, guilds

CACHED_SERVERS = 2500  # one shard's worth


class Settings(Strict):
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

    def admits(self, user_id: int, role_ids: Collection[int]) -> bool:
        if user_id in self.blocked_members or not self.blocked_roles.isdisjoint(role_ids):
            return False
        everyone = not (self.allowed_roles or self.allowed_members)
        return everyone or user_id in self.allowed_members or not self.allowed_roles.isdisjoint(role_ids)

    def offers(self, agent_id: str, role_ids: Collection[int]) -> bool:
        kept_for = self.agent_roles.get(agent_id)
        return not kept_for or not kept_for.isdisjoint(role_ids)

    def default_for(self, channel_ids: Sequence[int]) -> list[str]:
        """The agents named as defaults here, the most particular first."""
        named = [*map(self.channel_agents.get, channel_ids), self.default_agent]
        return [agent_id for agent_id in named if agent_id]

    def daily_tokens(self, user_id: int, role_ids: Collection[int]) -> int | None:
        """A member's own budget, else the most generous of their roles', else everyone's."""
        by_role = [self.role_tokens[role_id] for role_id in role_ids if role_id in self.role_tokens]
        return self.member_tokens.get(user_id, max(by_role, default=self.tokens_per_member))


@dataclass(frozen=True)
class Server:
    id: int | None = None
    settings: Settings = field(default_factory=Settings)
    agents: dict[str, Agent] = field(default_factory=dict)
    """Those that its admins made."""


class Servers:
    """A server's settings change only in the process that holds its shard, so that process may cache them."""

    def __init__(self, config: Config, database: Database) -> None:
        self._config, self._database = config, database
        self._cache: LRUCache[int, Server] = LRUCache(CACHED_SERVERS)
        self._changes = 0

    async def get(self, guild_id: int) -> Server:
        while guild_id not in self._cache:
            changes = self._changes
            server = await self._database.read(self._load, guild_id)
            if changes == self._changes:
                self._cache[guild_id] = server
        return self._cache[guild_id]

    async def settings(self, guild_id: int) -> Settings:
        """Read afresh, for a DM: the server that admits it may be another process's."""
        return Settings.model_validate(await self._database.read(guilds.settings, guild_id))

    def forget(self, guild_id: int) -> None:
        """Call after writing a server's settings or agents."""
        self._changes += 1
        self._cache.pop(guild_id, None)

    def _load(self, connection: Connection, guild_id: int) -> Server:
        agents = [self._agent(guild_id, *row) for row in guilds.agents(connection, guild_id).items()]
        settings = Settings.model_validate(guilds.settings(connection, guild_id))
        return Server(guild_id, settings, {agent.id: agent for agent in agents})

    def _agent(self, guild_id: int, row_id: int, definition: Json) -> Agent:
        return self._config.new_agent(**definition, guild_id=guild_id, library=f"guild:{guild_id}:{row_id}")
