"""Takes back the last change to a server's agent."""

from dataclasses import replace

from parlour.admin import agents
from parlour.admin.session import AdminSession
from parlour.admin.versions import Version, describe_changes
from parlour.config import Agent
from parlour.errors import NotFoundError
from parlour.i18n import _
from parlour.policy.agent_definition import quoted
from parlour.policy.servers import library
from parlour.storage import Connection, guilds


async def restorable(session: AdminSession, row_id: int, revision: int) -> Version | None:
    """What Undo would restore. None if that revision is not the latest, or if its change cannot be taken back."""
    stored = await session.parts.database.read(guilds.previous_version, session.guild_id, row_id, revision)
    if not stored:
        return None
    return Version.from_json(stored)


async def undo(session: AdminSession, row_id: int, revision: int) -> tuple[Agent, str]:
    """Returns the agent, and a sentence that says what was undone."""
    async with session.changing():
        restored = await restorable(session, row_id, revision)
        if not restored:
            raise NotFoundError(_("That can no longer be undone, because something has changed since."))
        replaced = None
        if own := session.server.own.get(library(session.guild_id, row_id)):
            replaced = replace(agents.version_of(session, own), was_undone=not restored.was_undone)
        await agents.store(session, row_id, restored, previous=replaced)

    def news() -> str:
        name = quoted(restored.definition.name)
        if not replaced:
            return _("Undid the deletion of {agent}.", agent=name)
        if restored.was_undone:
            return _("Redid this change to {agent}: {what}.", agent=name, what=describe_changes(replaced, restored))
        return _("Undid this change to {agent}: {what}.", agent=name, what=describe_changes(restored, replaced))

    session.record(news)
    return session.named(restored.definition.name), news()


async def withdraw(session: AdminSession, agent: Agent) -> None:
    """Call after a change that Undo cannot take back, so that it does not take back an earlier one."""
    async with session.changing():
        own = session.server.own.get(agent.library)
        if not own:
            return

        def write(connection: Connection) -> int:
            guilds.forget_previous_version(connection, own.row_id)
            return own.row_id

        await session.save(session.settings, write)
