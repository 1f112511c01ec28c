"""The messages and interactions of the rig, and their payloads as Discord sends them."""

import re
import time
from dataclasses import dataclass, field
from typing import Any

from .world import Channel, Json, User, Webhook, now, snowflake

EPHEMERAL = 1 << 6
SUPPRESS_EMBEDS = 1 << 2
VOICE_MESSAGE = 1 << 13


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
