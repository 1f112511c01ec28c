"""The people, servers and channels of the rig, and their payloads as Discord sends them."""

import itertools
import time
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from .permissions import BITS, bits

if TYPE_CHECKING:
    from .messages import Message

Json = dict[str, Any]

DISCORD_EPOCH_MS = 1_420_070_400_000
VIEW_CHANNEL = BITS["view_channel"]
MEMBER_PERMISSIONS = 309_237_763_072 | 1 << 31  # view, send, embed, attach, history, threads, commands
ADMIN_PERMISSIONS = (1 << 51) - 1
DM_PERMISSIONS = bits("embed_links", "attach_files", "mention_everyone")

_sequence = itertools.count()


def snowflake() -> int:
    return (int(time.time() * 1000) - DISCORD_EPOCH_MS) << 22 | next(_sequence) % (1 << 22)


def now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass(eq=False)
class User:
    name: str
    bot: bool = False
    admin: bool = False  # in every server
    id: int = field(default_factory=snowflake)
    locale: str = "en-US"
    accepts_dms: bool = True

    @property
    def mention(self) -> str:
        return f"<@{self.id}>"

    def payload(self) -> Json:
        return {"id": str(self.id), "username": self.name, "global_name": self.name,
                "discriminator": "0", "avatar": None, "bot": self.bot}  # fmt: skip


@dataclass(eq=False)
class Role:
    name: str
    permissions: int = 0
    members: set[User] = field(default_factory=set)
    managed_by: User | None = None
    mentionable: bool = False
    position: int = 0
    id: int = field(default_factory=snowflake)

    @property
    def mention(self) -> str:
        return f"<@&{self.id}>"

    def payload(self) -> Json:
        data = {"id": str(self.id), "name": self.name, "permissions": str(self.permissions), "position": self.position}
        data["mentionable"] = self.mentionable
        return data | ({"managed": True, "tags": {"bot_id": str(self.managed_by.id)}} if self.managed_by else {})


@dataclass(eq=False)
class Tag:
    name: str
    moderated: bool = False
    id: int = field(default_factory=snowflake)

    def payload(self) -> Json:
        return {"id": str(self.id), "name": self.name, "moderated": self.moderated,
                "emoji_id": None, "emoji_name": None}  # fmt: skip


@dataclass(eq=False)
class Channel:
    """A server's channel, a thread (it has a parent; `staff_only` makes it private), a DM or a group DM."""

    name: str
    guild: "Guild | None" = None
    recipient: User | None = None
    parent: "Channel | None" = None
    staff_only: bool = False
    owner_id: int = 0
    id: int = field(default_factory=snowflake)
    forum: bool = False
    topic: str | None = None
    nsfw: bool = False
    tags: list[Tag] = field(default_factory=list)  # those that a forum offers, or that a post has
    archived: bool = False
    locked: bool = False
    members: set[User] = field(default_factory=set)  # of a thread or a group DM
    overwrites: dict[User | Role, tuple[int, int]] = field(default_factory=dict)  # (allowed, denied)
    messages: dict[int, "Message"] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.guild and self.staff_only and not self.parent:
            self.overwrites[self.guild.everyone] = (0, VIEW_CHANNEL)
            self.overwrites[self.guild.roles[self.guild.staff_role]] = (VIEW_CHANNEL, 0)

    @property
    def mention(self) -> str:
        return f"<#{self.id}>"

    def permissions(self, user: User) -> int:
        if self.guild is None:
            return DM_PERMISSIONS
        if self.parent:
            return self.parent.permissions(user)
        granted = self.guild.permissions(user)
        if granted == ADMIN_PERMISSIONS:
            return granted
        for targets in ([self.guild.everyone], self.guild.roles_of(user), [user]):
            pairs = [self.overwrites[target] for target in targets if target in self.overwrites]
            for _, denied in pairs:
                granted &= ~denied
            for allowed, _ in pairs:
                granted |= allowed
        return granted if granted & VIEW_CHANNEL else 0

    def allows(self, user: User, permission: str) -> bool:
        return self.guild is None or bool(self.permissions(user) & BITS[permission])

    def visible_to(self, bot: User) -> bool:
        if self.guild is None:
            return self.recipient is not None
        shut_out = self.parent and self.staff_only and not (bot in self.members or self.allows(bot, "manage_threads"))
        return self.guild.joined and not shut_out and self.allows(bot, "view_channel")

    def payload(self) -> Json:
        if self.recipient:
            return {"id": str(self.id), "type": 1, "recipients": [self.recipient.payload()]}
        if self.guild is None:
            return {"id": str(self.id), "type": 3, "name": self.name, "icon": None, "owner_id": str(self.owner_id),
                    "recipients": [user.payload() for user in self.members]}  # fmt: skip
        common = {"id": str(self.id), "guild_id": str(self.guild.id), "name": self.name}
        common["nsfw"] = self.nsfw
        common["topic"] = self.topic
        if self.forum:
            common["available_tags"] = [tag.payload() for tag in self.tags]
        if self.parent and self.parent.forum:
            common["applied_tags"] = [str(tag.id) for tag in self.tags]
        if self.parent:
            metadata = {"archived": self.archived, "locked": self.locked, "auto_archive_duration": 1440,
                        "archive_timestamp": now()}  # fmt: skip
            return common | {"type": 12 if self.staff_only else 11, "parent_id": str(self.parent.id),
                             "owner_id": str(self.owner_id), "message_count": len(self.messages),
                             "member_count": len(self.members), "thread_metadata": metadata}  # fmt: skip
        overwrites = [
            {"id": str(target.id), "type": int(isinstance(target, User)), "allow": str(allowed), "deny": str(denied)}
            for target, (allowed, denied) in self.overwrites.items()
        ]
        return common | {"type": 15 if self.forum else 0, "position": 0, "permission_overwrites": overwrites}


@dataclass(eq=False)
class Guild:
    name: str
    owner: User
    outsiders: set[User] = field(default_factory=set)  # everyone else is a member
    channels: list[Channel] = field(default_factory=list, repr=False)
    id: int = field(default_factory=snowflake)
    staff_role: int = field(default_factory=snowflake)
    admin_role: int = field(default_factory=snowflake)
    joined: bool = True  # whether the bot is a member
    locale: str = "en-US"
    system_channel: Channel | None = field(default=None, repr=False)
    nicknames: dict[User, str] = field(default_factory=dict)
    roles: dict[int, Role] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.everyone = self.add_role(Role("@everyone", MEMBER_PERMISSIONS, id=self.id))
        self.add_role(Role("staff", id=self.staff_role))
        self.add_role(Role("admin", BITS["administrator"], id=self.admin_role))

    def add_role(self, role: Role) -> Role:
        role.position = len(self.roles)
        return self.roles.setdefault(role.id, role)

    @property
    def bot_role(self) -> Role:
        return next(role for role in self.roles.values() if role.managed_by)

    def roles_of(self, user: User) -> list[Role]:
        implied = [self.staff_role] * (user.admin or user.bot) + [self.admin_role] * user.admin
        return [role for role in self.roles.values() if role.id in implied or user in role.members]

    def permissions(self, user: User) -> int:
        granted = self.everyone.permissions
        for role in self.roles_of(user):
            granted |= role.permissions
        return ADMIN_PERMISSIONS if user is self.owner or granted & BITS["administrator"] else granted

    def member(self, user: User) -> Json:
        return {"user": user.payload(), "roles": [str(role.id) for role in self.roles_of(user)], "joined_at": now(),
                "nick": self.nicknames.get(user), "deaf": False, "mute": False, "flags": 0}  # fmt: skip

    def payload(self, bot: User) -> Json:
        return {
            "id": str(self.id), "name": self.name, "owner_id": str(self.owner.id),
            "member_count": 1, "members": [self.member(bot)], "preferred_locale": self.locale,
            "system_channel_id": str(self.system_channel.id) if self.system_channel else None,
            "channels": [c.payload() for c in self.channels if not c.parent],
            "threads": [c.payload() for c in self.channels if c.parent and not c.archived and c.visible_to(bot)],
            "roles": [role.payload() for role in self.roles.values()],
        }  # fmt: skip


@dataclass(eq=False)
class Webhook:
    channel: Channel
    name: str
    token: str
    application: User | None = None  # none if a person made it
    avatar: bytes | None = field(default=None, repr=False)
    id: int = field(default_factory=snowflake)

    def payload(self) -> Json:
        return {"id": str(self.id), "type": 1, "name": self.name, "token": self.token,
                "channel_id": str(self.channel.id), "guild_id": str(self.channel.guild.id),
                "avatar": self.avatar and f"{zlib.crc32(self.avatar):032x}",
                "application_id": self.application and str(self.application.id)}  # fmt: skip
