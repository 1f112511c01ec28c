"""All that the loopback Discord holds, and the changes that both people and the bot can make to it."""

import asyncio
import time
from collections.abc import Sequence
from urllib.parse import quote

from .gateway import MESSAGE_CONTENT_INTENT, Gateway
from .messages import Interaction, Message
from .world import Channel, Guild, Json, Tag, User, Webhook, snowflake

MESSAGE_CONTENT_FLAG = 1 << 19
WEBHOOKS_INTENT = 1 << 5


class DiscordState:
    def __init__(self) -> None:
        self.origin = ""
        self.token = "rig.bot.token"
        self.content_intent_granted = True
        self.unindexed_searches = 0  # how many searches are still told to try again later
        self.upload_limit = 10 << 20
        self.nonce_seconds = 180.0
        self.bot, self.owner = User("RigBot", bot=True), User("owner", admin=True)
        self.team: list[User] = []  # when filled, it owns the application, and its first member owns it
        self.users = {self.bot.id: self.bot, self.owner.id: self.owner}
        self.guilds: list[Guild] = []
        self.channels: dict[int, Channel] = {}
        self.messages: dict[int, Message] = {}
        self.interactions: dict[str, Interaction] = {}
        self.webhooks: dict[int, Webhook] = {}
        self.uploads: dict[str, bytes] = {}
        self.commands: list[Json] = []
        self.violations: list[str] = []
        self.pings: list[str] = []
        self.intents = 0
        self.identified = asyncio.Event()
        self.gateway = Gateway(self)
        self.last_event: tuple[str, Json] = ("", {})
        self.signature = str(snowflake())  # of the attachment URLs that still work
        self._attachments: list[Json] = []
        self._dms: dict[User, Channel] = {}

    @property
    def flags(self) -> int:
        return MESSAGE_CONTENT_FLAG * self.content_intent_granted

    async def dispatch(self, event: str, data: Json) -> None:
        self.last_event = (event, data)
        await self.gateway.dispatch(event, data)

    # Channels

    def add(self, channel: Channel) -> Channel:
        if channel.guild:
            channel.guild.channels.append(channel)
        return self.channels.setdefault(channel.id, channel)

    def dm(self, user: User) -> Channel:
        if user not in self._dms:
            self._dms[user] = self.add(Channel("dm", recipient=user))
        return self._dms[user]

    async def announce_channel(self, change: str, channel: Channel, **extra: object) -> None:
        payload = channel.payload() | extra
        if channel.parent and change == "DELETE":
            payload = {key: payload[key] for key in ("id", "guild_id", "parent_id", "type")}
        if channel.guild.joined and (not channel.parent or channel.visible_to(self.bot)):
            await self.dispatch(f"{'THREAD' if channel.parent else 'CHANNEL'}_{change}", payload)

    async def open_thread(self, parent: Channel, name: str, owner: User, private: bool, id_: int | None,
                          tags: Sequence[Tag] = ()) -> Channel:  # fmt: skip
        thread = Channel(name, parent.guild, parent=parent, staff_only=private, owner_id=owner.id, members={owner})
        thread.tags = list(tags)
        thread.id = id_ or thread.id
        await self.announce_channel("CREATE", self.add(thread), newly_created=True)
        return thread

    async def reopen(self, channel: Channel) -> None:
        if channel.archived:
            channel.archived = False
            await self.announce_channel("UPDATE", channel)

    # Webhooks

    async def announce_webhooks(self, channel: Channel) -> None:
        if self.intents & WEBHOOKS_INTENT:
            await self.dispatch("WEBHOOKS_UPDATE", {"guild_id": str(channel.guild.id), "channel_id": str(channel.id)})

    async def delete_webhook(self, hook: Webhook) -> None:
        """Its messages stay."""
        del self.webhooks[hook.id]
        await self.announce_webhooks(hook.channel)

    # Messages

    def store(self, message: Message) -> Message:
        self.messages[message.id] = message.channel.messages[message.id] = message
        message.versions.append((time.monotonic(), message.text))
        return message

    def _reaches_bot(self, message: Message) -> bool:
        return not message.ephemeral and message.channel.visible_to(self.bot)

    async def announce(self, event: str, message: Message) -> None:
        if self._reaches_bot(message):
            restricted = None if self.intents & MESSAGE_CONTENT_INTENT else self.bot
            await self.dispatch(event, message.payload(restricted=restricted))

    def forget(self, message: Message) -> None:
        message.deleted = True
        del self.messages[message.id], message.channel.messages[message.id]

    async def delete(self, message: Message) -> None:
        self.forget(message)
        if self._reaches_bot(message):
            place = {"guild_id": str(message.channel.guild.id)} if message.channel.guild else {}
            await self.dispatch(
                "MESSAGE_DELETE", {"id": str(message.id), "channel_id": str(message.channel.id)} | place
            )

    # Attachments

    def upload(self, name: str, data: bytes, content_type: str | None) -> Json:
        attachment = {"id": str(snowflake()), "filename": name, "size": len(data)}
        attachment |= {"content_type": content_type} if content_type else {}
        self.uploads[attachment["id"]] = data
        self._attachments.append(attachment)
        self._sign(attachment)
        return attachment

    def _sign(self, attachment: Json) -> None:
        path = f"{attachment['id']}/{quote(attachment['filename'], safe='')}"
        query = f"ex={int(time.time()) + 86400:x}&hm={self.signature}"
        attachment["url"] = attachment["proxy_url"] = f"http://{self.origin}/cdn/{path}?{query}"

    def expire_attachments(self) -> None:
        """Every URL given out so far stops working; fetching a message again gives fresh ones."""
        self.signature = str(snowflake())
        for attachment in self._attachments:
            self._sign(attachment)
