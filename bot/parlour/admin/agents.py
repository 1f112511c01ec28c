"""Creating, changing and deleting a server's agents, and taking the last change back."""

from collections.abc import Collection
from itertools import count
from typing import Any

from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.policy.agent_definition import MAX_NAME, TITLES, Definition, quoted
from parlour.policy.servers import OwnAgent, Settings, library
from parlour.storage import Connection, guilds
from parlour.storage.search import passages

MAX_AGENTS = 250


async def create(
    session: AdminSession, definition: Definition, *, hidden: bool = False, roles: Collection[int] = ()
) -> Agent:
    name = definition.name
    _check(session, definition, TITLES)
    async with session.changing():
        settings = session.settings.renaming(name, None)
        offer = {
            "hidden_agents": settings.hidden_agents | ({name} if hidden else set()),
            "agent_roles": settings.agent_roles | ({name: frozenset(roles)} if roles else {}),
        }
        await _put(session, None, None, definition, settings.model_copy(update=offer))
    session.record(lambda: _("Created the agent {agent}.", agent=quoted(name)))
    return session.named(name)


async def edit(session: AdminSession, agent: Agent, **changes: Any) -> Agent:
    """Whatever is not in `changes` stays as it is now, even if another admin has just set it."""
    async with session.changing():
        own = session.own(agent)
        new = own.definition.changed(**changes)
        if changed := own.definition.differences(new):
            _check(session, new, changed)
            await _put(session, own.row_id, own.definition, new, session.settings)
            session.record(
                lambda: _("Changed {agent}: {what}.", agent=quoted(own.agent.id), what=_summary(new, changed))
            )
    return session.current(agent)


async def delete(session: AdminSession, agent: Agent) -> tuple[int, int]:
    """The row and the revision that `undo` needs. Until then its documents and settings wait for it."""
    async with session.changing():
        own = session.own(agent)
        await _put(session, own.row_id, own.definition, None, session.settings)
    session.record(lambda: _("Deleted the agent {agent}.", agent=quoted(own.agent.id)))
    return own.row_id, own.revision + 1


async def undo(session: AdminSession, row_id: int, revision: int) -> Agent:
    async with session.changing():
        previous = await session.parts.database.read(guilds.previous_definition, session.guild_id, row_id, revision)
        if not previous:
            raise NotFoundError(_("That can no longer be undone, because something has changed since."))
        own: OwnAgent | None = session.server.own.get(library(session.guild_id, row_id))
        restored = Definition.model_validate(previous)
        await _put(session, row_id, own.definition if own else None, restored, session.settings)
    session.record(lambda: _("Undid the last change to {agent}.", agent=quoted(restored.name)))
    return session.named(restored.name)


def free_name(session: AdminSession, name: str) -> str:
    """`name`, with a number after it if it is taken."""
    taken = {agent_id.casefold() for agent_id in session.agents}
    endings = (f" {number}" if number > 1 else "" for number in count(1))
    names = (name[: MAX_NAME - len(ending)].rstrip() + ending for ending in endings)
    return next(free for free in names if free.casefold() not in taken)


def _check(session: AdminSession, definition: Definition, changed: Collection[str]) -> None:
    if not (definition.prompt or definition.chat_description):
        raise InputError(_("An agent needs a prompt. Type one, or upload it as a file."))
    session.operator_limits.check(definition, changed)


def _summary(definition: Definition, changed: list[str]) -> str:
    """Prompts and userData are left out, since members may be able to read the log channel."""
    return ", ".join(_change_in_words(name, getattr(definition, name)) for name in changed)


def _change_in_words(name: str, value: object) -> str:
    title = _(TITLES[name])
    if value is True:
        return f"{title} → {_('on')}"
    if value is False:
        return f"{title} → {_('off')}"
    if isinstance(value, int | float) or (value and name in ("name", "model")):
        return f"{title} → {quoted(str(value))}"
    return title


async def _put(
    session: AdminSession, row_id: int | None, old: Definition | None, new: Definition | None, settings: Settings
) -> None:
    guild_id = session.guild_id
    if new and not (old and old.name == new.name):
        _check_room(session, old, new)
    displaced = await _displaced(session, row_id, new)
    for name in set(displaced.values()) - {new and new.name}:
        settings = settings.renaming(name, None)
    rename = (old.name, new.name) if old and new and old.name != new.name else None
    if rename:
        settings = settings.renaming(rename[1], None).renaming(*rename)
    channel_ids = session.channel_ids() if rename else ()

    def write(connection: Connection) -> int:
        if displaced:
            guilds.purge_agents(connection, list(displaced))
            passages.clear(connection, [library(guild_id, gone) for gone in displaced])
        if rename:
            guilds.follow_rename(connection, guild_id, channel_ids, *rename)
        if row_id is None:
            return guilds.add_agent(connection, guild_id, new.as_json() if new else {})
        guilds.change_agent(connection, row_id, new.as_json() if new else None)
        return row_id

    await session.save(settings, write)


def _check_room(session: AdminSession, old: Definition | None, new: Definition) -> None:
    if not old and len(session.server.own) >= MAX_AGENTS:
        raise InputError(_("A server can have {limit} agents of its own. Delete one first.", limit=MAX_AGENTS))
    others = [*session.parts.config.agents, *(name for name in session.server.agents if not old or name != old.name)]
    if new.name.casefold() in map(str.casefold, others):
        raise InputError(_("There is already an agent called {name}. Choose another name.", name=quoted(new.name)))


async def _displaced(session: AdminSession, row_id: int | None, new: Definition | None) -> dict[int, str]:
    """A deleted agent goes for good when the next is deleted, or when another takes its name."""
    deleted = await session.parts.database.read(guilds.deleted_agents, session.guild_id)
    names = {gone: definition["name"] for gone, definition in deleted.items() if gone != row_id}
    return {gone: name for gone, name in names.items() if not new or name.casefold() == new.name.casefold()}
