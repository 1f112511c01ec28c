"""A server's single settings, and the operator's bounds on them. Its lists are in `lists`."""

from collections.abc import Collection, Sequence
from typing import Any

from parlour.admin import agents, lists
from parlour.admin.lists import Target
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.errors import InputError
from parlour.i18n import _, ngettext
from parlour.policy.agent_definition import quoted
from parlour.policy.small_budgets import why_too_small

MAX_DAYS = 3650
MAX_TOKENS = 10**12


def default_agent(session: AdminSession) -> Agent | None:
    """The one that answers a member who has no roles and has chosen none."""
    known = session.agents
    for name in (session.settings.default_agent, session.parts.config.default_agent.id, *known):
        if name in known and session.settings.offers(name, [session.guild_id]):
            return known[name]
    return None


def agent_of_channel(session: AdminSession, channel_ids: Sequence[int]) -> Agent | None:
    """The one that the admins named for the channel or the server, unless it is hidden."""
    for name in session.settings.default_for(channel_ids):
        if session.is_shown(name):
            return session.agents[name]
    return default_agent(session)


async def set_default_agent(session: AdminSession, agent: Agent | None) -> None:
    async with session.changing():
        name = agent and session.current(agent).id
        await _save(session, default_agent=name)
    session.record(lambda: _("Default agent: {agent}", agent=quoted(name) if name else _("the operator's choice")))


async def set_hidden(session: AdminSession, agent: Agent, hidden: bool) -> None:
    async with session.changing():
        name = session.current(agent).id
        audience = session.settings.audience(name).model_copy(update={"hidden": hidden})
        await agents.save_audience(session, agent, audience)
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
    limit = most_tokens(session)
    if limit is None:
        limit = MAX_TOKENS
    if tokens > limit:
        raise InputError(_("The operator allows a member at most {limit:,} tokens a day.", limit=limit))
    await lists.put(session, lists.BUDGETS, targets or [lists.everyone(session.guild_id)], tokens)


def budget_warning(session: AdminSession, tokens: int) -> str | None:
    """Why a member with this daily budget could not be answered, if that is so."""
    shown = [agent for name, agent in session.agents.items() if name not in session.settings.hidden_agents]
    return why_too_small(tokens, shown, session.parts.providers)


def retention(session: AdminSession) -> int | None:
    """The days in force: the shorter of the server's and the operator's."""
    periods = (session.settings.retention_days, session.parts.config.file.privacy.retention_days)
    return min(filter(None, periods), default=None)


def check_retention(session: AdminSession, days: int) -> None:
    limit = session.parts.config.file.privacy.retention_days or MAX_DAYS
    if not 1 <= days <= limit:
        raise InputError(
            ngettext(
                "Conversations can be kept for {count:,} day.",
                "Conversations can be kept for 1 to {count:,} days.",
                limit,
            )
        )


async def set_retention(session: AdminSession, days: int | None) -> None:
    if days is not None:
        check_retention(session, days)
    async with session.changing():
        await _save(session, retention_days=days)
    if days:
        session.record(
            lambda: ngettext(
                "Conversations are now deleted after {count:,} day.",
                "Conversations are now deleted after {count:,} days.",
                days,
            )
        )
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
