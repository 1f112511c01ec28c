"""The people, servers and channels of the rig, and their payloads as Discord sends them."""

import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

DISCORD_EPOCH_MS = 1_420_070_400_000
EPHEMERAL = 1 << 6
VIEW_CHANNEL = 1 << 10
MEMBER_PERMISSIONS = 309_237_763_072 | 1 << 31  # view, send, embed, attach, history, threads, commands
ADMIN_PERMISSIONS = (1 << 51) - 1

_sequence = itertools.count()


def snowflake() -> int:
    return (int(time.time() * 1000) - DISCORD_EPOCH_MS) << 22 | next(_sequence) % (1 << 22)


def now() -> str:
    return datetime.now(UTC).isoformat()


@dataclass(eq=False)
class User:
    name: str
    bot: bool = False
    admin: bool = False
    id: int = field(default_factory=snowflake)

    def payload(self) -> Json:
        return {"id": str(self.id), "username": self.name, "global_name": self.name,
                "discriminator": "0", "avatar": None, "bot": self.bot}  # fmt: skip


@dataclass(eq=False)
class Channel:
    name: str
    guild: "Guild | None" = None
    recipient: User | None = None
    parent: "Channel | None" = None
    staff_only: bool = False
    owner_id: int = 0
    id: int = field(default_factory=snowflake)

    def payload(self) -> Json:
        if self.guild is None:
            assert self.recipient
            return {"id": str(self.id), "type": 1, "recipients": [self.recipient.payload()]}
        common = {"id": str(self.id), "guild_id": str(self.guild.id), "name": self.name}
        if self.parent:
            metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": now(), "locked": False}
            return common | {"type": 12 if self.staff_only else 11, "parent_id": str(self.parent.id),
                             "owner_id": str(self.owner_id), "message_count": 0, "member_count": 1,
                             "thread_metadata": metadata}  # fmt: skip
        hidden = [
            {"id": str(self.guild.id), "type": 0, "allow": "0", "deny": str(VIEW_CHANNEL)},
            {"id": str(self.guild.staff_role), "type": 0, "allow": str(VIEW_CHANNEL), "deny": "0"},
        ]
        return common | {"type": 0, "position": 0, "permission_overwrites": hidden if self.staff_only else []}


@dataclass(eq=False)
class Guild:
    name: str
    owner: User
    outsiders: set[User] = field(default_factory=set)  # everyone else is a member
    channels: list[Channel] = field(default_factory=list)
    id: int = field(default_factory=snowflake)
    staff_role: int = field(default_factory=snowflake)
    admin_role: int = field(default_factory=snowflake)

    def member(self, user: User) -> Json:
        roles = [self.staff_role] * (user.admin or user.bot) + [self.admin_role] * user.admin
        return {"user": user.payload(), "roles": [str(role) for role in roles], "joined_at": now(),
                "deaf": False, "mute": False, "flags": 0,
                "permissions": str(ADMIN_PERMISSIONS if user.admin else MEMBER_PERMISSIONS)}  # fmt: skip

    def payload(self, bot: User) -> Json:
        roles = [
            (self.id, "@everyone", MEMBER_PERMISSIONS),
            (self.staff_role, "staff", 0),
            (self.admin_role, "admin", 8),
        ]
        return {
            "id": str(self.id), "name": self.name, "owner_id": str(self.owner.id), "unavailable": False,
            "member_count": 1, "members": [self.member(bot)], "preferred_locale": "en-US",
            "channels": [c.payload() for c in self.channels if not c.parent],
            "threads": [c.payload() for c in self.channels if c.parent],
            "roles": [{"id": str(id_), "name": name, "permissions": str(bits), "position": position}
                      for position, (id_, name, bits) in enumerate(roles)],
        }  # fmt: skip


def components_in(components: list[Json] | None) -> list[Json]:
    """Every component of a message or modal, however deeply it is nested."""
    found = []
    for component in components or []:
        children = component.get("components", []) + [
            component[k] for k in ("accessory", "component") if k in component
        ]
        found += [component, *components_in(children)]
    return found


def embed_texts(embed: Json) -> list[str]:
    texts = [embed.get("title"), embed.get("description"), embed.get("footer", {}).get("text")]
    texts += [part for f in embed.get("fields", []) for part in (f["name"], f["value"])]
    return [text for text in texts if text]


@dataclass(eq=False)
class Message:
    channel: Channel
    author: User
    body: Json
    reply_to: "Message | None" = None
    mentions: list[User] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    versions: list[tuple[float, str]] = field(default_factory=list)  # (monotonic time, visible text)
    id: int = field(default_factory=snowflake)

    @property
    def ephemeral(self) -> bool:
        return bool((self.body.get("flags") or 0) & EPHEMERAL)

    @property
    def components(self) -> list[Json]:
        return components_in(self.body.get("components"))

    @property
    def text(self) -> str:
        """All that a reader sees, whether it came as content, embeds or text components."""
        parts = [self.body.get("content") or ""]
        parts += [text for embed in self.body.get("embeds") or [] for text in embed_texts(embed)]
        parts += [c["content"] for c in self.components if c["type"] == 10]
        return "\n".join(filter(None, parts))

    def payload(self, nested: bool = False) -> Json:
        data = {
            "id": str(self.id), "channel_id": str(self.channel.id), "author": self.author.payload(),
            "type": 19 if self.reply_to else 0, "timestamp": now(), "edited_timestamp": None,
            "tts": False, "pinned": False, "mention_everyone": False, "mention_roles": [],
            "mentions": [user.payload() for user in self.mentions],
            "content": self.body.get("content") or "", "flags": self.body.get("flags") or 0,
            "embeds": self.body.get("embeds") or [], "components": self.body.get("components") or [],
            "attachments": self.body.get("uploaded", []),
        }  # fmt: skip
        if guild := self.channel.guild:
            data |= {"guild_id": str(guild.id), "member": guild.member(self.author)}
        if self.reply_to:
            data["message_reference"] = {"message_id": str(self.reply_to.id), "channel_id": str(self.channel.id)}
            if not nested:
                data["referenced_message"] = self.reply_to.payload(nested=True)
        return data


@dataclass(eq=False)
class Interaction:
    user: User
    channel: Channel
    source: Message | None = None  # the message whose component was used
    sent_at: float = field(default_factory=time.monotonic)
    acknowledged_at: float | None = None
    callback: Json = field(default_factory=dict)
    original: Message | None = None
    messages: list[Message] = field(default_factory=list)
    id: int = field(default_factory=snowflake)

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.messages)
