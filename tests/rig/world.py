"""The people, servers and channels of the rig, and their payloads as Discord sends them."""

import itertools
import re
import time
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .permissions import BITS, bits

Json = dict[str, Any]

DISCORD_EPOCH_MS = 1_420_070_400_000
EPHEMERAL = 1 << 6
SUPPRESS_EMBEDS = 1 << 2
VOICE_MESSAGE = 1 << 13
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
    extra: Json = field(default_factory=dict)  # laid over the payload
    forwarded: "Message | None" = None
    interaction: "Interaction | None" = field(default=None, repr=False)  # the one that this answers
    created_at: str = field(default_factory=now)
    edited_at: str | None = None
    deleted: bool = False
    webhook: Webhook | None = None  # the one that sent it

    @property
    def ephemeral(self) -> bool:
        return bool((self.body.get("flags") or 0) & EPHEMERAL)

    @property
    def hides_embeds(self) -> bool:
        """Link previews, and the message's own embeds too."""
        return bool((self.body.get("flags") or 0) & SUPPRESS_EMBEDS)

    @property
    def components(self) -> list[Json]:
        return components_in(self.body.get("components"))

    @property
    def buttons(self) -> list[str]:
        """The labels of the buttons that can be pressed."""
        return [button_label(c) for c in self.components if c["type"] == 2 and not c.get("disabled")]

    @property
    def options(self) -> list[str]:
        """The labels in its string selects."""
        return [option["label"] for c in self.components for option in c.get("options", [])]

    @property
    def text(self) -> str:
        """All that a reader sees, whether it came as content, embeds or text components."""
        parts = [self.body.get("content") or ""]
        parts += [text for embed in self.body.get("embeds") or [] for text in embed_texts(embed)]
        parts += [c["content"] for c in self.components if c["type"] == 10]
        return "\n".join(filter(None, parts))

    def readable_by(self, bot: User) -> bool:
        """Whether a bot without the Message Content intent gets to see what it holds."""
        if not self.channel.guild or self.author is bot or bot.mention in (self.body.get("content") or ""):
            return True
        return bot in self.mentions and not (self.reply_to and self.reply_to.interaction)

    def _contents(self, blank: bool) -> Json:
        body = {} if blank else self.body
        return {
            "type": 19 if self.reply_to else 0, "timestamp": self.created_at, "edited_timestamp": self.edited_at,
            "mentions": [self._mentioned(user) for user in self.mentions],
            "mention_roles": re.findall(r"<@&(\d+)>", self.body.get("content") or ""),
            "flags": self.body.get("flags") or 0, "sticker_items": self.body.get("sticker_items", []),
            "content": body.get("content") or "", "embeds": body.get("embeds") or [],
            "components": body.get("components") or [], "attachments": body.get("uploaded", []),
        } | ({"poll": body["poll"]} if body.get("poll") else {})  # fmt: skip

    def _mentioned(self, user: User) -> Json:
        guild = self.channel.guild
        return user.payload() | ({"member": guild.member(user)} if guild and user not in guild.outsiders else {})

    def _reference(self) -> Json:
        data = {"message_id": str(self.id), "channel_id": str(self.channel.id)}
        return data | ({"guild_id": str(self.channel.guild.id)} if self.channel.guild else {})

    def payload(self, nested: bool = False, restricted: User | None = None) -> Json:
        """`restricted` is the bot that receives it, when that lacks the Message Content intent."""
        blank = restricted is not None and not self.readable_by(restricted)
        data = self._contents(blank) | {
            "id": str(self.id), "channel_id": str(self.channel.id), "author": self.author.payload(),
            "tts": False, "pinned": False, "mention_everyone": False,
        }  # fmt: skip
        if guild := self.channel.guild:
            data |= {"guild_id": str(guild.id), "member": guild.member(self.author)}
        if self.interaction:
            data |= {"type": 20, "webhook_id": str(self.author.id), "application_id": str(self.author.id),
                     "interaction_metadata": self.interaction.metadata()}  # fmt: skip
        if hook := self.webhook:
            del data["member"]
            data["webhook_id"] = str(hook.id)
            data |= {"application_id": str(hook.application.id)} if hook.application else {}
        if self.forwarded:
            data["message_reference"] = self.forwarded._reference() | {"type": 1}
            data["message_snapshots"] = [{"message": self.forwarded._contents(blank)}]
        if parent := self.reply_to:
            data["message_reference"] = parent._reference() | {"type": 0}
            if not nested:
                data["referenced_message"] = None if parent.deleted else parent.payload(True, restricted)
        return data | self.extra


def button_label(button: Json) -> str:
    return button.get("label") or button.get("emoji", {}).get("name", "")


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
    kind: int = 2
    follow_ups: int = 0
    expired_with: int = 0  # the error code that its token now draws

    @property
    def user_installed(self) -> bool:
        """Whether it comes from a place where the bot is not."""
        return not (self.channel.guild.joined if self.channel.guild else self.channel.recipient)

    @property
    def owners(self) -> Json:
        if self.user_installed:
            return {"1": str(self.user.id)}
        return {"0": str(self.channel.guild.id if self.channel.guild else 0)}

    def metadata(self) -> Json:
        return {"id": str(self.id), "type": self.kind, "user": self.user.payload(),
                "authorizing_integration_owners": self.owners}  # fmt: skip

    def expire(self, code: int = 50027) -> None:
        self.expired_with = code

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.messages if not message.deleted)

    @property
    def message(self) -> Message:
        """The latest message that it sent or updated."""
        return self.messages[-1]

    @property
    def files(self) -> dict[str, bytes]:
        return {name: data for message in self.messages for name, data in message.files.items()}

    @property
    def buttons(self) -> list[str]:
        return self.message.buttons

    @property
    def choices(self) -> dict[str, Any]:
        """The autocomplete's values by name. Names may repeat; `callback` has the list itself."""
        return {choice["name"]: choice["value"] for choice in self.callback["data"]["choices"]}

    @property
    def modal(self) -> Json | None:
        return self.callback["data"] if self.callback.get("type") == 9 else None
