"""A server's schedules: what admins do with them, and what must hold for one to run."""

import time
from dataclasses import dataclass

from parlour.clock.delivery import BlockedError, Courier, Obstacle
from parlour.clock.limits import SCHEDULES
from parlour.clock.ticker import Ticker
from parlour.clock.timetable import Series, When
from parlour.config import Agent
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Access, Admission
from parlour.policy.caller import Caller
from parlour.storage import Database, members
from parlour.storage.clock.alarms import Alarm


@dataclass(frozen=True, slots=True)
class Setting:
    """Who a schedule runs as, and with which agent."""

    author: Caller
    agent: Agent


def name_of(schedule: Alarm) -> str:
    return f"**{schedule.id}** (<#{schedule.channel_id}>)"


def agent_reference(agent: Agent) -> str:
    return agent.library if agent.guild_id else agent.id


def find_agent(schedule: Alarm, agents: dict[str, Agent]) -> Agent | None:
    return next((agent for agent in agents.values() if agent_reference(agent) == schedule.agent), None)


class Schedules:
    """Whoever calls it has checked that an admin of that server is asking."""

    def __init__(self, database: Database, ticker: Ticker, access: Access) -> None:
        self._database = database
        self._ticker = ticker
        self._access = access

    async def check(self, schedule: Alarm, courier: Courier) -> Setting:
        """Raises BlockedError if it cannot run. A schedule with no agent yet gets its channel's default."""
        author = await courier.locate(schedule)
        if not author.is_admin:
            raise BlockedError(Obstacle.AUTHOR)
        admission = await self._admit(author)
        settings = admission.server.settings
        if not settings.off_channels.isdisjoint(author.channel_ids):
            raise BlockedError(Obstacle.SWITCHED_OFF)
        agent = find_agent(schedule, admission.agents) if schedule.agent else admission.agent()
        if not agent or agent.id in settings.hidden_agents:
            raise BlockedError(Obstacle.AGENT)
        if schedule.is_digest and not await courier.may_read(author):
            raise BlockedError(Obstacle.CANNOT_READ)
        return Setting(author, agent)

    async def _admit(self, author: Caller) -> Admission:
        member = await self._database.read(members.get, author.id)
        try:
            admission = await self._access.admit(author, member, as_admin=True)
            await admission.confirm()
        except RefusedError:
            raise BlockedError(Obstacle.SERVER) from None
        return admission

    async def add(self, schedule: Alarm, when: When) -> Alarm:
        SCHEDULES.check_frequency(when)
        added = await self._ticker.add(schedule, when, SCHEDULES.count)
        if not added:
            raise RefusedError(
                _("This server has reached the limit of {limit} schedules. Delete one first.", limit=SCHEDULES.count)
            )
        return added

    async def of_server(self, guild_id: int) -> list[Alarm]:
        return await self._ticker.find(guild_id=guild_id)

    async def get(self, guild_id: int, schedule_id: int) -> Alarm:
        for schedule in await self.of_server(guild_id):
            if schedule.id == schedule_id:
                return schedule
        raise NotFoundError(_("There is no such schedule here. `/schedule list` shows them."))

    async def delete(self, schedule: Alarm) -> None:
        await self._ticker.delete(id=schedule.id)

    async def resume(self, schedule: Alarm, courier: Courier) -> None:
        """It runs with the rights of the admin that `schedule` names. A series goes on at its next time."""
        await self.check(schedule, courier)
        due_at = schedule.due_at
        if schedule.series and due_at < time.time():
            due_at = Series.from_json(schedule.series).following(due_at, time.time())
        await self._ticker.update(
            schedule, user_id=schedule.user_id, due_at=due_at, wake_at=due_at, paused_for=None, is_running=False
        )
