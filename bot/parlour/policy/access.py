"""Who may ask, and through which server. Discord is consulted ahead of the model only about someone unknown."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from cachetools import TTLCache

from parlour.background import Tasks
from parlour.config import Agent, Config
from parlour.errors import BusyError, RefusedError
from parlour.i18n import _, ngettext
from parlour.policy.caller import Caller, Platform
from parlour.policy.rates import MessageRates
from parlour.policy.servers import Server, Servers
from parlour.storage import Database, guilds, members
from parlour.storage.members import Member

FRESH_SECONDS = 180  # how long a membership is trusted without asking again
REFUSED_SECONDS = 60  # how long a refusal is repeated without asking again
SERVERS_AT_ONCE = 5
REMEMBERED = 100_000


@dataclass(frozen=True, slots=True)
class Admission:
    """What a caller who was admitted may use."""

    server: Server
    """Whose rules and budgets apply. It has no id for a DM with a public bot."""
    role_ids: Collection[int]
    agents: dict[str, Agent]
    """Those on offer to this member here."""
    defaults: list[str]
    recheck: "asyncio.Task[bool] | None" = None

    def agent(self, *wishes: str | None) -> Agent:
        """The first wish that is on offer, else the default."""
        for agent_id in (*wishes, *self.defaults, *self.agents):
            if agent_id in self.agents:
                return self.agents[agent_id]
        raise RefusedError(_("No agent is available to you here. Ask one of the server's admins."))

    async def confirm(self) -> None:
        """Show nothing, and run no tool, until this has returned."""
        if self.recheck and not await asyncio.shield(self.recheck):
            raise _private()


@dataclass(frozen=True, slots=True)
class _Membership:
    """A member's roles in a server that is served."""

    server: Server
    role_ids: list[int]


def _private() -> RefusedError:
    return RefusedError(_("This bot is private. It answers only members of the servers that its owner has set up."))


class Access:
    """Admits or refuses a caller."""

    def __init__(
        self,
        config: Config,
        database: Database,
        servers: Servers,
        rates: MessageRates,
        platform: Platform,
        tasks: Tasks,
    ) -> None:
        self._config = config
        self._database = database
        self._servers = servers
        self._rates = rates
        self._platform = platform
        self._tasks = tasks
        self._served: TTLCache[int, asyncio.Task[bool]] = TTLCache(REMEMBERED, FRESH_SECONDS)
        self._refused: TTLCache[int, bool] = TTLCache(REMEMBERED, REFUSED_SECONDS)
        """Those whom no server admits to DMs. The value says whether they are in a server that is served."""

    def count_message(self, user_id: int) -> None:
        limit = self._config.file.limits.messages_per_minute
        if limit is None or self._rates.take(user_id, limit):
            return
        if user_id in self._refused:  # the same words as before, so that they are shown one refusal
            raise self._refusal(user_id)
        raise BusyError(
            ngettext(
                "You have reached the limit of {count} message a minute. It resets within a minute.",
                "You have reached the limit of {count} messages a minute. It resets within a minute.",
                limit,
            )
        )

    def uncount_message(self, user_id: int) -> None:
        """For a message that was counted early, and is about to be counted as a question."""
        self._rates.give_back(user_id)

    async def admit(self, caller: Caller, member: Member, *, as_admin: bool = False) -> Admission:
        """`as_admin` sets the server's own rules aside, for an admin who is trying an agent out."""
        if caller.with_bot and caller.guild_id:
            return await self._in_server(caller, caller.guild_id, member, as_admin)
        if self._config.file.access.public:
            return self._outside(Server(), ())
        return await self._through_a_server(member)

    async def _in_server(self, caller: Caller, guild_id: int, member: Member, as_admin: bool) -> Admission:
        recheck = await self._check_served(guild_id)
        server = await self._servers.get(guild_id)
        role_ids = (*caller.role_ids, guild_id)  # the last is @everyone
        settings = server.settings
        agents = self._config.agents | server.agents
        if not as_admin:
            if not settings.off_channels.isdisjoint(caller.channel_ids):
                raise RefusedError(_("The admins have switched me off in this channel."))
            if not settings.admits(caller.id, role_ids):
                raise RefusedError(_("This server's admins have not given you access to me."))
            agents = {name: agent for name, agent in agents.items() if settings.offers(name, role_ids)}
        has_other_server = member.guild_id not in (None, guild_id) and member.id not in self._refused
        admits_dms = not (has_other_server or recheck or self._config.file.access.public)
        if admits_dms and not _is_fresh(member, role_ids):
            self._remember(caller.id, guild_id, role_ids)
        defaults = [*settings.default_for(caller.channel_ids), self._config.default_agent.id]
        return Admission(server, role_ids, agents, defaults, recheck)

    def _outside(self, server: Server, role_ids: Collection[int]) -> Admission:
        agents = {name: agent for name, agent in self._config.agents.items() if server.settings.offers(name, role_ids)}
        return Admission(server, role_ids, agents, [self._config.default_agent.id])

    # Which servers are served

    def _is_listed(self, guild_id: int) -> bool:
        return self._config.file.access.public or guild_id in self._config.file.access.guilds

    async def serves(self, guild_id: int) -> bool:
        return self._is_listed(guild_id) or await asyncio.shield(self._operator_is_in(guild_id))

    async def _check_served(self, guild_id: int) -> "asyncio.Task[bool] | None":
        """Refuses a server that is not served, or returns the check that is still under way."""
        if self._is_listed(guild_id):
            return None
        check = self._operator_is_in(guild_id)
        if not check.done() and await self._database.read(guilds.was_served, guild_id):
            return check
        if not await asyncio.shield(check):
            raise _private()
        return None

    def _operator_is_in(self, guild_id: int) -> "asyncio.Task[bool]":
        async def check() -> bool:
            try:
                served = await self._has_operator(guild_id)
            except RefusedError:  # Discord is failing: what was last known stands
                self._served.pop(guild_id, None)
                return await self._database.read(guilds.was_served, guild_id)
            self._tasks.watch(self._database.write(guilds.put, guild_id, served=served))
            return served

        known = self._served.get(guild_id)
        if not known:
            known = self._tasks.start(check())
            self._served[guild_id] = known
        return known

    async def _has_operator(self, guild_id: int) -> bool:
        for user_id in self._platform.operator_ids:
            if await self._platform.roles(guild_id, user_id) is not None:
                return True
        return False

    # DMs, and commands outside the bot's servers

    async def _through_a_server(self, member: Member) -> Admission:
        if member.guild_id:
            server = Server(member.guild_id, await self._servers.settings(member.guild_id))
            role_ids = member.role_ids or []
            if server.settings.admits(member.id, role_ids):
                admission = self._outside(server, role_ids)
                if _is_fresh(member, role_ids):
                    return admission
                return replace(admission, recheck=self._tasks.start(self._still_admitted(member, admission)))
        if member.id not in self._refused and (found := await self._search(member)):
            return found
        raise self._refusal(member.id)

    def _refusal(self, user_id: int) -> RefusedError:
        if self._refused.get(user_id):
            return RefusedError(_("Your server's admins have not given you access to me. That also applies here."))
        return _private()

    async def _still_admitted(self, member: Member, before: Admission) -> bool:
        now = await self._search(member)
        if not now:
            raise self._refusal(member.id)
        if before.agents.keys() - now.agents.keys():
            raise RefusedError(_("Your roles have changed since you last wrote. Please ask again."))
        return True

    async def _search(self, member: Member) -> Admission | None:
        """Looks for a server that admits the member, beginning with the one that did so last."""
        others = [guild_id for guild_id in await self._database.read(guilds.present) if guild_id != member.guild_id]
        groups = [others[start : start + SERVERS_AT_ONCE] for start in range(0, len(others), SERVERS_AT_ONCE)]
        if member.guild_id:
            groups.insert(0, [member.guild_id])
        refusing = None
        for group in groups:
            found = await asyncio.gather(*(self._membership(guild_id, member.id) for guild_id in group))
            for membership in filter(None, found):
                if membership.server.settings.admits(member.id, membership.role_ids):
                    self._remember(member.id, membership.server.id, membership.role_ids)
                    return self._outside(membership.server, membership.role_ids)
                refusing = refusing or membership
        if refusing:  # remembered, so that the member is answered as soon as its admins allow it
            self._remember(member.id, refusing.server.id, refusing.role_ids)
        elif member.guild_id:
            self._remember(member.id, None, ())
        self._refused[member.id] = refusing is not None
        return None

    async def _membership(self, guild_id: int, user_id: int) -> _Membership | None:
        try:
            recheck = await self._check_served(guild_id)
        except RefusedError:
            return None
        roles = await self._platform.roles(guild_id, user_id)
        if roles is None or (recheck and not await asyncio.shield(recheck)):
            return None
        return _Membership(Server(guild_id, await self._servers.settings(guild_id)), [*roles, guild_id])

    def _remember(self, user_id: int, guild_id: int | None, role_ids: Collection[int]) -> None:
        if guild_id:
            self._refused.pop(user_id, None)
        values = {"guild_id": guild_id, "role_ids": list(role_ids), "checked_at": time.time()}
        self._tasks.watch(self._database.write(members.put, user_id, **values))


def _is_fresh(member: Member, role_ids: Collection[int]) -> bool:
    return time.time() - (member.checked_at or 0) < FRESH_SECONDS and set(role_ids) == set(member.role_ids or ())
