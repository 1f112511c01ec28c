"""Creating, changing and deleting a server's agents, and taking the last change back."""

from collections.abc import Collection
from itertools import count
from typing import Any

from parlour.config import Agent
from parlour.conversations.admin.definition import MAX_NAME, TITLES, Definition, quoted
from parlour.conversations.admin.office import Office
from parlour.conversations.servers import OwnAgent, Settings, library
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.storage import Connection, guilds, passages

MAX_AGENTS = 250


async def create(office: Office, definition: Definition, *, hidden: bool = False, roles: Collection[int] = ()) -> Agent:
    name = definition.name
    _check(office, definition, TITLES)
    async with office.changing():
        settings = office.settings.renaming(name, None)
        offer = {
            "hidden_agents": settings.hidden_agents | ({name} if hidden else set()),
            "agent_roles": settings.agent_roles | ({name: frozenset(roles)} if roles else {}),
        }
        await _put(office, None, None, definition, settings.model_copy(update=offer))
    office.record(lambda: _("Created the agent {agent}.", agent=quoted(name)))
    return office.named(name)


async def edit(office: Office, agent: Agent, **changes: Any) -> Agent:
    """Whatever is not in `changes` stays as it is now, even if another admin has just set it."""
    async with office.changing():
        own = office.own(agent)
        new = own.definition.changed(**changes)
        if changed := own.definition.differences(new):
            _check(office, new, changed)
            await _put(office, own.row_id, own.definition, new, office.settings)
            office.record(
                lambda: _("Changed {agent}: {what}.", agent=quoted(own.agent.id), what=_summary(new, changed))
            )
    return office.current(agent)


async def delete(office: Office, agent: Agent) -> tuple[int, int]:
    """The row and the revision that `undo` needs. Until then its documents and settings wait for it."""
    async with office.changing():
        own = office.own(agent)
        await _put(office, own.row_id, own.definition, None, office.settings)
    office.record(lambda: _("Deleted the agent {agent}.", agent=quoted(own.agent.id)))
    return own.row_id, own.revision + 1


async def undo(office: Office, row_id: int, revision: int) -> Agent:
    async with office.changing():
        previous = await office.service.database.read(guilds.previous_definition, office.guild_id, row_id, revision)
        if not previous:
            raise NotFoundError(_("That can no longer be undone, because something has changed since."))
        own: OwnAgent | None = office.server.own.get(library(office.guild_id, row_id))
        restored = Definition.model_validate(previous)
        await _put(office, row_id, own.definition if own else None, restored, office.settings)
    office.record(lambda: _("Undid the last change to {agent}.", agent=quoted(restored.name)))
    return office.named(restored.name)


def free_name(office: Office, name: str) -> str:
    """`name`, with a number after it if it is taken."""
    taken = {agent_id.casefold() for agent_id in office.agents}
    endings = (f" {number}" if number > 1 else "" for number in count(1))
    names = (name[: MAX_NAME - len(ending)].rstrip() + ending for ending in endings)
    return next(free for free in names if free.casefold() not in taken)


def _check(office: Office, definition: Definition, changed: Collection[str]) -> None:
    if not (definition.prompt or definition.chat_description):
        raise InputError(_("An agent needs a prompt. Type one, or upload it as a file."))
    office.allowance.check(definition, changed)


def _summary(definition: Definition, changed: list[str]) -> str:
    """Prompts and userData are left out, since members may be able to read the log channel."""
    brief = ("name", "model", "temperature", "conversation_max_tokens", "response_tokens", "context_count")
    values = {name: f" → {quoted(str(value))}" for name, value in definition if name in brief and value is not None}
    values |= {name: " → " + (_("on") if getattr(definition, name) else _("off")) for name in ("code", "retrieval")}
    return ", ".join(_(TITLES[name]) + values.get(name, "") for name in changed)


async def _put(
    office: Office, row_id: int | None, old: Definition | None, new: Definition | None, settings: Settings
) -> None:
    guild_id = office.guild_id
    if new and not (old and old.name == new.name):
        _check_room(office, old, new)
    displaced = await _displaced(office, row_id, new)
    for name in set(displaced.values()) - {new and new.name}:
        settings = settings.renaming(name, None)
    rename = (old.name, new.name) if old and new and old.name != new.name else None
    if rename:
        settings = settings.renaming(rename[1], None).renaming(*rename)
    channel_ids = office.channel_ids() if rename else ()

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

    await office.save(settings, write)


def _check_room(office: Office, old: Definition | None, new: Definition) -> None:
    if not old and len(office.server.own) >= MAX_AGENTS:
        raise InputError(_("A server can have {limit} agents of its own. Delete one first.", limit=MAX_AGENTS))
    others = [*office.service.config.agents, *(name for name in office.server.agents if not old or name != old.name)]
    if new.name.casefold() in map(str.casefold, others):
        raise InputError(_("There is already an agent called {name}. Choose another name.", name=quoted(new.name)))


async def _displaced(office: Office, row_id: int | None, new: Definition | None) -> dict[int, str]:
    """A deleted agent goes for good when the next is deleted, or when another takes its name."""
    deleted = await office.service.database.read(guilds.deleted_agents, office.guild_id)
    names = {gone: definition["name"] for gone, definition in deleted.items() if gone != row_id}
    return {gone: name for gone, name in names.items() if not new or name.casefold() == new.name.casefold()}
