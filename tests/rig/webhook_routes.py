"""Channels' webhooks, by the rules in Discord's Webhook Resource page and its OpenAPI spec."""

import base64
import re
import secrets

from .message_routes import ChannelRoutes, InteractionRoutes
from .messages import SUPPRESS_EMBEDS, Message
from .network import Request
from .rules import Refused, Unavailable
from .world import Channel, Json, User, Webhook

PER_CHANNEL = 15
PER_GUILD = 1000
SETTABLE_FLAGS = SUPPRESS_EMBEDS | 1 << 12 | 1 << 15
IMAGE_DATA = re.compile(r"data:image/(png|jpeg|gif);base64,(.+)")
SIGNATURES = {"png": b"\x89PNG", "jpeg": b"\xff\xd8", "gif": b"GIF8"}


def check_name(name: str) -> None:
    folded = name.strip().lower()
    if not 0 < len(folded) <= 80 or "clyde" in folded or "discord" in folded or folded in ("everyone", "here"):
        raise Refused(400, 50035, "webhook name not 1-80, or reserved")


def image(data_uri: str | None) -> bytes | None:
    if data_uri is None:
        return None
    match = IMAGE_DATA.fullmatch(data_uri)
    data = base64.b64decode(match[2]) if match else b""
    if not (match and data.startswith(SIGNATURES[match[1]])):
        raise Refused(400, 50035, "avatar is not PNG, JPEG or GIF image data")
    return data


class WebhookRoutes(ChannelRoutes):
    """An interaction's token shares these paths, with the application's id in place of a webhook's."""

    def __init__(self, discord) -> None:
        super().__init__(discord)
        self._interactions = InteractionRoutes(discord)

    async def in_channel(self, request: Request) -> Json | list[Json]:
        channel = self._channel(request)
        if channel.parent or not channel.guild:
            raise Refused(400, 50024, "a thread or a DM has no webhooks")
        self._need(channel, "manage_webhooks")
        in_guild = [hook for hook in self.discord.webhooks.values() if hook.channel.guild is channel.guild]
        here = [hook for hook in in_guild if hook.channel is channel]
        if request.method == "GET":
            return [hook.payload() for hook in here]
        check_name(request.body["name"])
        if len(here) >= PER_CHANNEL:
            raise Unavailable(400, 30007, "Maximum number of webhooks reached (15)")
        if len(in_guild) >= PER_GUILD:
            raise Unavailable(400, 30058, "Maximum number of webhooks per guild reached (1000)")
        hook = Webhook(channel, request.body["name"], secrets.token_urlsafe(40), self.bot)
        hook.avatar = image(request.body.get("avatar"))
        self.discord.webhooks[hook.id] = hook
        await self.discord.announce_webhooks(channel)
        return hook.payload()

    async def by_id(self, request: Request) -> Json:
        hook = self.discord.webhooks.get(int(request.match["app"]))
        if hook is None:
            raise Unavailable(404, 10015, "Unknown Webhook")
        if hook.application is not self.bot:
            self._need(hook.channel, "manage_webhooks")
        return hook.payload()

    def _is_interaction(self, request: Request) -> bool:
        return int(request.match["app"]) == self.bot.id

    def _webhook(self, request: Request) -> Webhook:
        hook = self.discord.webhooks.get(int(request.match["app"]))
        if hook is None or hook.channel.id not in self.discord.channels:
            raise Unavailable(404, 10015, "Unknown Webhook")
        if hook.token != request.match["token"]:
            raise Unavailable(401, 50027, "Invalid Webhook Token")
        return hook

    def _target(self, hook: Webhook, request: Request) -> Channel:
        if "thread_id" not in request.query:
            return hook.channel
        thread = self.discord.channels.get(int(request.query["thread_id"]))
        if thread is None or thread.parent is not hook.channel:
            raise Unavailable(400, 10003, "Unknown Channel")
        return thread

    async def change(self, request: Request) -> Json | None:
        hook = self._webhook(request)
        if request.method == "DELETE":
            return await self.discord.delete_webhook(hook)
        hook.name = request.body.get("name", hook.name)
        check_name(hook.name)
        if "avatar" in request.body:
            hook.avatar = image(request.body["avatar"])
        await self.discord.announce_webhooks(hook.channel)
        return hook.payload()

    async def execute(self, request: Request) -> Json | None:
        if self._is_interaction(request):
            return await self._interactions.follow_up(request)
        hook = self._webhook(request)
        channel = self._target(hook, request)
        body = request.body
        name = body.get("username") or hook.name
        check_name(name)
        if channel.forum:
            raise Refused(400, 220001, "Webhooks posted to forum channels must have a thread_name or thread_id")
        if channel.locked:
            raise Unavailable(403, 160005, "Thread is locked")
        if body.keys() & {"nonce", "message_reference"} or (body.get("flags") or 0) & ~SETTABLE_FLAGS:
            raise Refused(400, 50035, "a webhook has no nonce, cannot reply, and sets only three flags")
        await self.discord.reopen(channel)
        message = Message(channel, User(name, bot=True, id=hook.id), {}, webhook=hook)
        payload = await self._publish(message, body, request.files)
        return payload if request.query.get("wait") in ("true", "True", "1") else None

    async def post(self, request: Request) -> Json | None:
        if self._is_interaction(request):
            return await self._interactions.message(request)
        hook = self._webhook(request)
        message = self._target(hook, request).messages.get(int(request.match["message"]))
        if message is None:
            raise Unavailable(404, 10008, "Unknown Message")
        if message.webhook is not hook:
            raise Refused(404, 10008, "Unknown Message: it was not sent through this webhook")
        return await self._act_on(message, request, editor=message.author)
