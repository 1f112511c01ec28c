"""Opens and closes help desks."""

import time

from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.policy.agent_definition import quoted
from parlour.policy.servers import Desk

MAX_DESKS = 25


async def open_desk(session: AdminSession, channel_id: int, agent: Agent, staff_role: int | None) -> None:
    """For a desk that is already open, it replaces the agent and the staff."""
    if staff_role == session.guild_id:
        raise InputError(_("The staff role is pinged for posts, so it cannot be @everyone."))
    async with session.changing():
        settings = session.settings
        desk = Desk(agent=session.current(agent).id, staff_role=staff_role, opened_at=time.time())
        session.check_shown(agent)
        if channel_id in settings.off_channels:
            raise InputError(_("I am off in {channel}. Change that in /settings first.", channel=f"<#{channel_id}>"))
        desks = _existing(session) | {channel_id: desk}
        if len(desks) > MAX_DESKS:
            raise InputError(_("A server can have at most {limit} help desks.", limit=MAX_DESKS))
        await session.save(settings.model_copy(update={"desks": desks}))
    session.record(lambda: _("Opened a help desk: {desk}", desk=describe(channel_id, desk)))


async def close_desk(session: AdminSession, channel_id: int) -> None:
    """Its posts and its own documents are kept for when it opens again."""
    async with session.changing():
        settings = session.settings
        if channel_id not in settings.desks:
            raise NotFoundError(_("{channel} is not a help desk.", channel=f"<#{channel_id}>"))
        desks = {key: desk for key, desk in settings.desks.items() if key != channel_id}
        await session.save(settings.model_copy(update={"desks": desks}))
    session.record(lambda: _("Closed the help desk in {channel}.", channel=f"<#{channel_id}>"))


def describe_all(session: AdminSession) -> list[str]:
    lines = []
    for channel_id, desk in _existing(session).items():
        line = describe(channel_id, desk)
        if desk.agent and not session.is_shown(desk.agent):
            line += " " + _("(hidden or deleted)")
        lines.append(line)
    return lines


def _existing(session: AdminSession) -> dict[int, Desk]:
    """Without those whose channels have been deleted."""
    channel_ids = set(session.channel_ids())
    return {key: desk for key, desk in session.settings.desks.items() if key in channel_ids}


def describe(channel_id: int, desk: Desk) -> str:
    agent = quoted(desk.agent) if desk.agent else _("the default agent")
    if not desk.staff_role:
        return f"<#{channel_id}> → {agent}"
    return f"<#{channel_id}> → {agent} · <@&{desk.staff_role}>"
