"""Creating, changing and deleting a server's agents."""

from collections.abc import Collection
from itertools import count
from typing import Any

from parlour.admin.session import AdminSession
from parlour.admin.versions import Version, describe_changes
from parlour.characters.names import folded
from parlour.config import Agent
from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy.agent_definition import MAX_NAME, TITLES, Definition, quoted
from parlour.policy.servers import EVERYONE, Audience, OwnAgent, library
from parlour.storage import Connection, guilds, ledger
from parlour.storage.privacy import deletion

MAX_AGENTS = 250


async def create(session: AdminSession, definition: Definition, audience: Audience = EVERYONE) -> Agent:
    _check(session, definition, TITLES)
    async with session.changing():
        await store(session, None, Version(definition, audience), previous=None)
    session.record(lambda: _("Created the agent {agent}.", agent=quoted(definition.name)))
    return session.named(definition.name)


async def edit(session: AdminSession, agent: Agent, **changes: Any) -> Agent:
    """Whatever is not in `changes` stays as it is now, even if another admin has just set it."""
    async with session.changing():
        own = session.own(agent)
        old = version_of(session, own)
        new = Version(own.definition.changed(**changes), old.audience)
        if changed := own.definition.differences(new.definition):
            _check(session, new.definition, changed)
            await store(session, own.row_id, new, previous=old)
            session.record(
                lambda: _("Changed {agent}: {what}.", agent=quoted(own.agent.id), what=describe_changes(old, new))
            )
    return session.current(agent)


async def save_audience(session: AdminSession, agent: Agent, audience: Audience) -> None:
    """Call inside `session.changing()`."""
    name = session.current(agent).id
    if audience == session.settings.audience(name):
        return
    if not agent.guild_id:
        await session.save(session.settings.with_audience(name, audience))
        return
    own = session.own(agent)
    await store(session, own.row_id, Version(own.definition, audience), previous=version_of(session, own))


async def delete(session: AdminSession, agent: Agent) -> tuple[int, int]:
    """Returns the row and the revision that Undo needs. Its documents and settings are kept for that."""
    async with session.changing():
        own = session.own(agent)
        await store(session, own.row_id, None, previous=version_of(session, own))
    session.record(lambda: _("Deleted the agent {agent}.", agent=quoted(own.agent.id)))
    return own.row_id, own.revision + 1


def free_name(session: AdminSession, name: str) -> str:
    """`name`, with a number after it if it is taken."""
    taken = set(map(folded, session.agents))
    numbers = count(2)
    candidate = name
    while folded(candidate) in taken:
        ending = f" {next(numbers)}"
        candidate = name[: MAX_NAME - len(ending)].rstrip() + ending
    return candidate


def version_of(session: AdminSession, own: OwnAgent) -> Version:
    return Version(own.definition, session.settings.audience(own.agent.id))


async def store(session: AdminSession, row_id: int | None, new: Version | None, *, previous: Version | None) -> None:
    """Writes an agent, and all that names it, in one transaction. Call inside `session.changing()`.

    Without a row it adds the agent, and without a new version it deletes it. `previous` is what Undo will restore.
    """
    guild_id = session.guild_id
    current = session.server.own.get(library(guild_id, row_id or 0))
    old_name = current.agent.id if current else None
    new_name = new.definition.name if new else None
    if new_name and new_name != old_name:
        _check_room(session, old_name, new_name)

    settings = session.settings
    unrestorable = await _no_longer_restorable(session, row_id, new_name)
    for name in unrestorable.values():
        settings = settings.renaming(name, None)
    if new_name and row_id is None:
        settings = settings.renaming(new_name, None)  # the operator may once have had an agent of this name
    rename = None
    channel_ids: Collection[int] = ()
    if old_name and new_name and old_name != new_name:
        rename = (old_name, new_name)
        channel_ids = session.channel_ids()
        settings = settings.renaming(new_name, None).renaming(old_name, new_name)
    if new and new.audience:
        settings = settings.with_audience(new.definition.name, new.audience)

    def write(connection: Connection) -> int:
        if unrestorable:
            guilds.delete_agents(connection, list(unrestorable))
        if rename:
            guilds.follow_rename(connection, guild_id, channel_ids, *rename)
            ledger.rename_agent(connection, guild_id, *rename)
        definition = new.definition.as_json() if new else None
        if row_id is None:
            return guilds.add_agent(connection, guild_id, definition or {})
        guilds.change_agent(connection, row_id, definition, previous.as_json() if previous else None)
        return row_id

    if unrestorable:  # in steps of its own, since one long transaction would delay everyone
        await deletion.delete_libraries(session.parts.database, [library(guild_id, gone) for gone in unrestorable])
    await session.save(settings, write)


def _check(session: AdminSession, definition: Definition, changed: Collection[str]) -> None:
    if not (definition.prompt or definition.chat_description):
        raise InputError(_("An agent needs a prompt. Type one, or upload it as a file."))
    session.operator_limits.check(definition, changed)


def _check_room(session: AdminSession, old_name: str | None, new_name: str) -> None:
    if not old_name and len(session.server.own) >= MAX_AGENTS:
        raise InputError(_("A server can have {limit} agents of its own. Delete one first.", limit=MAX_AGENTS))
    others = [*session.parts.config.agents, *(name for name in session.server.agents if name != old_name)]
    if folded(new_name) in map(folded, others):
        raise InputError(_("There is already an agent called {name}. Choose another name.", name=quoted(new_name)))


async def _no_longer_restorable(session: AdminSession, row_id: int | None, new_name: str | None) -> dict[int, str]:
    """Names by row. A deleted agent is gone for good at the next deletion, or when another takes its name."""
    deleted = await session.parts.database.read(guilds.deleted_agents, session.guild_id)
    names = {gone: definition["name"] for gone, definition in deleted.items() if gone != row_id}
    if new_name is None:
        return names
    return {gone: name for gone, name in names.items() if folded(name) == folded(new_name)}
