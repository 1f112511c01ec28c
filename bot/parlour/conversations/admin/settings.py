"""A server's single settings, and the operator's bounds on them. Its lists are in `rosters`."""

from collections.abc import Collection
from typing import Any

from parlour.config import Agent
from parlour.conversations.admin import rosters
from parlour.conversations.admin.definition import quoted
from parlour.conversations.admin.office import Office
from parlour.conversations.admin.rosters import Target
from parlour.errors import InputError
from parlour.i18n import _

MAX_DAYS = 3650
MAX_TOKENS = 10**12


def default_agent(office: Office) -> Agent | None:
    """The one that answers a member who has no roles and has chosen none."""
    settings, agents = office.settings, office.agents
    for name in (settings.default_agent, office.service.config.default_agent.id, *agents):
        if name in agents and name not in settings.hidden_agents and settings.offers(name, [office.guild_id]):
            return agents[name]
    return None


async def set_default_agent(office: Office, agent: Agent | None) -> None:
    async with office.changing():
        name = agent and office.current(agent).id
        await _save(office, default_agent=name)
    office.record(lambda: _("Default agent: {agent}", agent=quoted(name) if name else _("the operator's choice")))


async def set_hidden(office: Office, agent: Agent, hidden: bool) -> None:
    async with office.changing():
        name, others = office.current(agent).id, office.settings.hidden_agents
        await _save(office, hidden_agents=others | {name} if hidden else others - {name})
    if hidden:
        office.record(lambda: _("Hid {agent} from members.", agent=quoted(name)))
    else:
        office.record(lambda: _("Showed {agent} to members.", agent=quoted(name)))


def most_tokens(office: Office) -> int | None:
    """What the operator lets one member use here in a day."""
    limits = office.service.config.file.limits
    bounds = (limits.user_tokens_per_day, limits.guild_tokens_per_day, limits.total_tokens_per_day)
    return min((bound for bound in bounds if bound is not None), default=None)


async def set_budget(office: Office, targets: Collection[Target], tokens: int) -> None:
    """With no targets, it is everyone's."""
    limit = MAX_TOKENS if (most := most_tokens(office)) is None else most
    if tokens > limit:
        raise InputError(_("The operator allows a member at most {limit:,} tokens a day.", limit=limit))
    await rosters.put(office, rosters.BUDGETS, targets or [rosters.everyone(office.guild_id)], tokens)


def retention(office: Office) -> int | None:
    """The days in force: the shorter of the server's and the operator's."""
    periods = (office.settings.retention_days, office.service.config.file.privacy.retention_days)
    return min(filter(None, periods), default=None)


def check_retention(office: Office, days: int) -> None:
    limit = office.service.config.file.privacy.retention_days or MAX_DAYS
    if not 1 <= days <= limit:
        raise InputError(_("Conversations can be kept for 1 to {limit:,} days.", limit=limit))


async def set_retention(office: Office, days: int | None) -> None:
    if days is not None:
        check_retention(office, days)
    async with office.changing():
        await _save(office, retention_days=days)
    if days:
        office.record(lambda: _("Conversations are now deleted after {days:,} days.", days=days))
    else:
        office.record(lambda: _("Lifted this server's limit on how long conversations are kept."))


async def set_log_channel(office: Office, channel_id: int | None) -> None:
    def news() -> str:
        return _("Log channel: {channel}", channel=f"<#{channel_id}>" if channel_id else _("none"))

    await office.confirm()
    if office.settings.log_channel not in (None, channel_id):
        await office.record(news)  # while it still goes to the old channel, so that nobody stops the log unseen
    async with office.changing():
        await _save(office, log_channel=channel_id)
    office.record(news)


async def _save(office: Office, **changes: Any) -> None:
    await office.save(office.settings.model_copy(update=changes))
