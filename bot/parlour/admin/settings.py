"""A server's single settings, and the operator's bounds on them. Its lists are in `rosters`."""

from collections.abc import Collection
from typing import Any

from parlour.admin import lists
from parlour.admin.lists import Target
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy.agent_definition import quoted

MAX_DAYS = 3650
MAX_TOKENS = 10**12


def default_agent(session: AdminSession) -> Agent | None:
    """The one that answers a member who has no roles and has chosen none."""
    settings, agents = session.settings, session.agents
    for name in (settings.default_agent, session.parts.config.default_agent.id, *agents):
        if name in agents and name not in settings.hidden_agents and settings.offers(name, [session.guild_id]):
            return agents[name]
    return None


async def set_default_agent(session: AdminSession, agent: Agent | None) -> None:
    async with session.changing():
        name = agent and session.current(agent).id
        await _save(session, default_agent=name)
    session.record(lambda: _("Default agent: {agent}", agent=quoted(name) if name else _("the operator's choice")))


async def set_hidden(session: AdminSession, agent: Agent, hidden: bool) -> None:
    async with session.changing():
        name, others = session.current(agent).id, session.settings.hidden_agents
        await _save(session, hidden_agents=others | {name} if hidden else others - {name})
    if hidden:
        session.record(lambda: _("Hid {agent} from members.", agent=quoted(name)))
    else:
        session.record(lambda: _("Showed {agent} to members.", agent=quoted(name)))


def most_tokens(session: AdminSession) -> int | None:
    """What the operator lets one member use here in a day."""
    limits = session.parts.config.file.limits
    bounds = (limits.user_tokens_per_day, limits.guild_tokens_per_day, limits.total_tokens_per_day)
    return min((bound for bound in bounds if bound is not None), default=None)


async def set_budget(session: AdminSession, targets: Collection[Target], tokens: int) -> None:
    """With no targets, it is everyone's."""
    limit = MAX_TOKENS if (most := most_tokens(session)) is None else most
    if tokens > limit:
        raise InputError(_("The operator allows a member at most {limit:,} tokens a day.", limit=limit))
    await lists.put(session, lists.BUDGETS, targets or [lists.everyone(session.guild_id)], tokens)


def retention(session: AdminSession) -> int | None:
    """The days in force: the shorter of the server's and the operator's."""
    periods = (session.settings.retention_days, session.parts.config.file.privacy.retention_days)
    return min(filter(None, periods), default=None)


def check_retention(session: AdminSession, days: int) -> None:
    limit = session.parts.config.file.privacy.retention_days or MAX_DAYS
    if not 1 <= days <= limit:
        raise InputError(_("Conversations can be kept for 1 to {limit:,} days.", limit=limit))


async def set_retention(session: AdminSession, days: int | None) -> None:
    if days is not None:
        check_retention(session, days)
    async with session.changing():
        await _save(session, retention_days=days)
    if days:
        session.record(lambda: _("Conversations are now deleted after {days:,} days.", days=days))
    else:
        session.record(lambda: _("Lifted this server's limit on how long conversations are kept."))


async def set_log_channel(session: AdminSession, channel_id: int | None) -> None:
    def news() -> str:
        return _("Log channel: {channel}", channel=f"<#{channel_id}>" if channel_id else _("none"))

    await session.confirm()
    if session.settings.log_channel not in (None, channel_id):
        await session.record(news)  # while it still goes to the old channel, so that nobody stops the log unseen
    async with session.changing():
        await _save(session, log_channel=channel_id)
    session.record(news)


async def _save(session: AdminSession, **changes: Any) -> None:
    await session.save(session.settings.model_copy(update=changes))
