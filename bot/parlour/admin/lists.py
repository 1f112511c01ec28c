"""The settings that are lists of channels, roles or members. All are read and changed in the same way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.errors import InputError
from parlour.i18n import N_, _
from parlour.policy.agent_definition import quoted

MAX_ENTRIES = 500


class Kind(StrEnum):
    """Each value is how Discord's mention of that kind begins."""

    CHANNEL = "#"
    ROLE = "@&"
    MEMBER = "@"


class Target(NamedTuple):
    kind: Kind
    id: int

    def __str__(self) -> str:
        return f"{self.kind}{self.id}"

    @classmethod
    def parse(cls, text: str) -> Self:
        kind = text.rstrip("0123456789")
        return cls(Kind(kind), int(text.removeprefix(kind)))

    def mention(self, guild_id: int) -> str:
        return "@everyone" if self == everyone(guild_id) else f"<{self}>"


Value = str | int | None  # an agent's name, a number of tokens, or nothing in a plain list
Entries = dict[Target, Value]


def everyone(guild_id: int) -> Target:
    return Target(Kind.ROLE, guild_id)


@dataclass(frozen=True)
class Roster:
    key: str
    label: str
    fields: Mapping[Kind, str]
    """Where in the settings each kind of target is kept."""

    def title(self) -> str:
        return _(self.label)

    def read(self, session: AdminSession) -> Entries:
        entries: Entries = {}
        for kind, name in self.fields.items():
            kept = getattr(session.settings, name)
            entries |= {Target(kind, key): kept[key] if isinstance(kept, dict) else None for key in sorted(kept)}
        return entries

    def changes(self, session: AdminSession, entries: Entries) -> dict[str, Any]:
        """The settings that would hold these entries."""
        changes: dict[str, Any] = {}
        for kind, name in self.fields.items():
            kept = {target.id: value for target, value in entries.items() if target.kind is kind}
            changes[name] = kept if isinstance(getattr(session.settings, name), dict) else frozenset(kept)
        return changes


class Budgets(Roster):
    """@everyone's budget is kept apart, so that a role's can be lower as well as higher."""

    def read(self, session: AdminSession) -> Entries:
        base: Entries = {everyone(session.guild_id): session.settings.tokens_per_member}
        return (base if session.settings.tokens_per_member is not None else {}) | super().read(session)

    def changes(self, session: AdminSession, entries: Entries) -> dict[str, Any]:
        others = dict(entries)
        return {"tokens_per_member": others.pop(everyone(session.guild_id), None)} | super().changes(session, others)


@dataclass(frozen=True)
class KeptFor(Roster):
    """The roles that may use one agent."""

    agent: Agent

    def title(self) -> str:
        return _(self.label, agent=quoted(self.agent.id))

    def read(self, session: AdminSession) -> Entries:
        role_ids = session.settings.agent_roles.get(session.current(self.agent).id, ())
        return {Target(Kind.ROLE, role_id): None for role_id in sorted(role_ids)}

    def changes(self, session: AdminSession, entries: Entries) -> dict[str, Any]:
        kept = session.settings.agent_roles | {session.current(self.agent).id: frozenset(role.id for role in entries)}
        return {"agent_roles": {name: role_ids for name, role_ids in kept.items() if role_ids}}


CHANNEL_AGENTS = Roster("channels", N_("Agents by channel"), {Kind.CHANNEL: "channel_agents"})
OFF = Roster("off", N_("Switched off in"), {Kind.CHANNEL: "off_channels"})
OPEN = Roster("open", N_("Answers without a mention in"), {Kind.CHANNEL: "open_channels"})
ALLOWED = Roster("allowed", N_("Allowed"), {Kind.ROLE: "allowed_roles", Kind.MEMBER: "allowed_members"})
BLOCKED = Roster("blocked", N_("Blocked"), {Kind.ROLE: "blocked_roles", Kind.MEMBER: "blocked_members"})
BUDGETS = Budgets(
    "budgets", N_("Daily tokens for each member"), {Kind.ROLE: "role_tokens", Kind.MEMBER: "member_tokens"}
)
ROSTERS = {roster.key: roster for roster in (CHANNEL_AGENTS, OFF, OPEN, ALLOWED, BLOCKED, BUDGETS)}


def kept_for(session: AdminSession, agent: Agent) -> KeptFor:
    return KeptFor(session.reference(agent), N_("Roles that may use {agent}"), {Kind.ROLE: "agent_roles"}, agent)


def find(session: AdminSession, key: str) -> Roster:
    return ROSTERS.get(key) or kept_for(session, session.find(key))


def describe(guild_id: int, target: Target, value: Value) -> str:
    if value is None:
        return target.mention(guild_id)
    return f"{target.mention(guild_id)} → " + (quoted(value) if isinstance(value, str) else f"{value:,}")


async def put(
    session: AdminSession, roster: Roster, targets: Collection[Target], value: Agent | int | None = None
) -> None:
    async with session.changing():
        added = dict.fromkeys(targets, session.current(value).id if isinstance(value, Agent) else value)
        if len(entries := roster.read(session) | added) > MAX_ENTRIES:
            raise InputError(_("A list can hold {limit} entries. Remove some, or use a role.", limit=MAX_ENTRIES))
        await session.save(session.settings.model_copy(update=roster.changes(session, entries)))
    listed = ", ".join(describe(session.guild_id, *entry) for entry in added.items())
    session.record(lambda: _("{setting}: added {entries}", setting=roster.title(), entries=listed))


async def remove(session: AdminSession, roster: Roster, targets: Collection[Target]) -> None:
    async with session.changing():
        entries = {target: value for target, value in roster.read(session).items() if target not in targets}
        await session.save(session.settings.model_copy(update=roster.changes(session, entries)))
    listed = ", ".join(target.mention(session.guild_id) for target in targets)
    session.record(lambda: _("{setting}: removed {entries}", setting=roster.title(), entries=listed))
