"""The settings that are lists of channels, roles or members. All are read and changed in the same way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from parlour.admin import agents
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
    """A channel, role or member in a list."""

    kind: Kind
    id: int

    def __str__(self) -> str:
        return f"{self.kind}{self.id}"

    @classmethod
    def parse(cls, text: str) -> Self:
        kind = text.rstrip("0123456789")
        return cls(Kind(kind), int(text.removeprefix(kind)))

    def mention(self, guild_id: int) -> str:
        if self == everyone(guild_id):
            return "@everyone"
        return f"<{self}>"


Value = str | int | None  # an agent's name, a number of tokens, or nothing in a plain list
Entries = dict[Target, Value]


def everyone(guild_id: int) -> Target:
    return Target(Kind.ROLE, guild_id)


@dataclass(frozen=True)
class SettingList:
    """One setting that is a list, and where the server's settings keep it."""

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
            if not isinstance(kept, dict):
                kept = dict.fromkeys(kept)
            entries |= {Target(kind, key): kept[key] for key in sorted(kept)}
        return entries

    async def save(self, session: AdminSession, entries: Entries) -> None:
        await session.save(session.settings.model_copy(update=self.changes(session, entries)))

    def changes(self, session: AdminSession, entries: Entries) -> dict[str, Any]:
        """The settings that would hold these entries."""
        changes: dict[str, Any] = {}
        for kind, name in self.fields.items():
            kept = {target.id: value for target, value in entries.items() if target.kind is kind}
            if isinstance(getattr(session.settings, name), dict):
                changes[name] = kept
            else:
                changes[name] = frozenset(kept)
        return changes


class BudgetList(SettingList):
    """@everyone's budget is kept apart, so that a role's can be lower as well as higher."""

    def read(self, session: AdminSession) -> Entries:
        entries: Entries = {}
        if session.settings.tokens_per_member is not None:
            entries[everyone(session.guild_id)] = session.settings.tokens_per_member
        return entries | super().read(session)

    def changes(self, session: AdminSession, entries: Entries) -> dict[str, Any]:
        others = dict(entries)
        return {"tokens_per_member": others.pop(everyone(session.guild_id), None)} | super().changes(session, others)


@dataclass(frozen=True)
class AgentRoles(SettingList):
    """The roles that may use one agent."""

    agent: Agent

    def title(self) -> str:
        return _(self.label, agent=quoted(self.agent.id))

    def read(self, session: AdminSession) -> Entries:
        role_ids = session.settings.agent_roles.get(session.current(self.agent).id, ())
        return {Target(Kind.ROLE, role_id): None for role_id in sorted(role_ids)}

    async def save(self, session: AdminSession, entries: Entries) -> None:
        audience = session.settings.audience(session.current(self.agent).id)
        roles = frozenset(role.id for role in entries)
        await agents.save_audience(session, self.agent, audience.model_copy(update={"roles": roles}))


CHANNEL_AGENTS = SettingList("channels", N_("Agents by channel"), {Kind.CHANNEL: "channel_agents"})
OFF = SettingList("off", N_("Switched off in"), {Kind.CHANNEL: "off_channels"})
OPEN = SettingList("open", N_("Answers without a mention in"), {Kind.CHANNEL: "open_channels"})
ALLOWED = SettingList("allowed", N_("Allowed"), {Kind.ROLE: "allowed_roles", Kind.MEMBER: "allowed_members"})
BLOCKED = SettingList("blocked", N_("Blocked"), {Kind.ROLE: "blocked_roles", Kind.MEMBER: "blocked_members"})
BUDGETS = BudgetList(
    "budgets", N_("Daily tokens for each member"), {Kind.ROLE: "role_tokens", Kind.MEMBER: "member_tokens"}
)
LISTS = {setting.key: setting for setting in (CHANNEL_AGENTS, OFF, OPEN, ALLOWED, BLOCKED, BUDGETS)}


def kept_for(session: AdminSession, agent: Agent) -> AgentRoles:
    return AgentRoles(session.reference(agent), N_("Roles that may use {agent}"), {Kind.ROLE: "agent_roles"}, agent)


def find(session: AdminSession, key: str) -> SettingList:
    return LISTS.get(key) or kept_for(session, session.find(key))


def describe(guild_id: int, target: Target, value: Value) -> str:
    if value is None:
        return target.mention(guild_id)
    if isinstance(value, str):
        return f"{target.mention(guild_id)} → {quoted(value)}"
    return f"{target.mention(guild_id)} → {value:,}"


async def put(
    session: AdminSession, setting: SettingList, targets: Collection[Target], value: Agent | int | None = None
) -> None:
    async with session.changing():
        added = dict.fromkeys(targets, session.current(value).id if isinstance(value, Agent) else value)
        entries = setting.read(session) | added
        if len(entries) > MAX_ENTRIES:
            raise InputError(_("A list can hold {limit} entries. Remove some, or use a role.", limit=MAX_ENTRIES))
        await setting.save(session, entries)
    listed = ", ".join(describe(session.guild_id, *entry) for entry in added.items())
    session.record(lambda: _("{setting}: added {entries}", setting=setting.title(), entries=listed))


async def remove(session: AdminSession, setting: SettingList, targets: Collection[Target]) -> None:
    async with session.changing():
        entries = {target: value for target, value in setting.read(session).items() if target not in targets}
        await setting.save(session, entries)
    listed = ", ".join(target.mention(session.guild_id) for target in targets)
    session.record(lambda: _("{setting}: removed {entries}", setting=setting.title(), entries=listed))
