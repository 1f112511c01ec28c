"""The REST routes for channels, threads, messages and interactions."""

import mimetypes
import time

from . import rules
from .messages import EPHEMERAL, SUPPRESS_EMBEDS, Interaction, Message
from .network import Request
from .rules import Refused, Unavailable
from .state import DiscordState
from .world import Channel, Json, User, now

REPLY, DEFER, DEFER_UPDATE, UPDATE, MODAL = 4, 5, 6, 7, 9
MODAL_SUBMIT = 5
Files = list[tuple[str, bytes]]


class Routes:
    def __init__(self, discord: DiscordState) -> None:
        self.discord, self.bot = discord, discord.bot

    def _check(self, body: Json, files: Files) -> None:
        sizes = [len(data) for _, data in files]
        if max(sizes, default=0) > self.discord.upload_limit or sum(sizes) > rules.REQUEST_BYTES:
            raise Refused(413, 40005, "Request entity too large")
        if reason := rules.refusal(body) or (len(files) > 10 and "over 10 attachments"):
            raise Refused(400, 50035, reason)
        self.discord.pings += rules.pings(body)

    def _write(self, message: Message, body: Json, files: Files, may_be_empty: bool = False) -> Message:
        self._check(body, files)
        flags = body.get("flags") or 0
        if message.versions:  # an edit can switch embeds off or on; every other flag stays, and none makes it private
            lasting = message.body["flags"] & ~(SUPPRESS_EMBEDS if "flags" in body else 0)
            flags = flags & ~EPHEMERAL | lasting
        merged = message.body | body | {"flags": flags}
        if merged.get("embeds") and flags & SUPPRESS_EMBEDS:
            self.discord.violations.append("an embed on a message whose embeds are suppressed, so nobody sees it")
        kept = message.body.get("uploaded", [])
        if "attachments" in body:
            listed = {str(attachment["id"]) for attachment in body["attachments"] or []}
            kept = [attachment for attachment in kept if attachment["id"] in listed]
        shown = (merged.get("content") or "").strip() or merged.get("embeds") or merged.get("components")
        if not (shown or files or kept or may_be_empty):
            raise Refused(400, 50006, "Cannot send an empty message")
        uploaded = kept + [self.discord.upload(name, data, mimetypes.guess_type(name)[0]) for name, data in files]
        message.body = merged | {"uploaded": uploaded}
        message.files = {attachment["filename"]: self.discord.uploads[attachment["id"]] for attachment in uploaded}
        message.edited_at = now() if message.versions else None
        return self.discord.store(message)

    def _payload(self, message: Message) -> Json:
        return message.payload(restricted=None if self.discord.content_intent_granted else self.bot)

    async def _publish(self, message: Message, body: Json, files: Files, may_be_empty: bool = False) -> Json:
        event = "MESSAGE_UPDATE" if message.versions else "MESSAGE_CREATE"
        await self.discord.announce(event, self._write(message, body, files, may_be_empty))
        return self._payload(message)

    async def _act_on(self, message: Message, request: Request, editor: User | None = None) -> Json | None:
        if request.method == "GET":
            return self._payload(message)
        if message.channel.archived and request.method == "PATCH":
            raise Unavailable(400, 50083, "Thread is archived")
        if request.method == "DELETE":
            return await self.discord.delete(message)
        if message.author is not (editor or self.bot):
            raise Refused(403, 50005, "Cannot edit a message authored by another user")
        return await self._publish(message, request.body, request.files)


class ChannelRoutes(Routes):
    def __init__(self, discord: DiscordState) -> None:
        super().__init__(discord)
        self._nonces: dict[str, Message] = {}

    def _channel(self, request: Request) -> Channel:
        channel = self.discord.channels.get(request.channel)
        if channel is None:
            raise Unavailable(404, 10003, "Unknown Channel")
        if not channel.visible_to(self.bot):
            raise Unavailable(403, 50001, "Missing Access")
        return channel

    def _need(self, channel: Channel, permission: str) -> None:
        if not channel.allows(self.bot, permission):
            raise Unavailable(403, 50013, "Missing Permissions")

    def _need_unlocked(self, channel: Channel) -> None:
        if channel.locked and not channel.allows(self.bot, "manage_threads"):
            raise Unavailable(403, 160005, "Thread is locked")

    def _need_to_send(self, channel: Channel) -> None:
        self._need(channel, "send_messages_in_threads" if channel.parent else "send_messages")
        self._need_unlocked(channel)

    def _need_for_contents(self, channel: Channel, body: Json, files: Files) -> None:
        if files:
            self._need(channel, "attach_files")
        if body.get("embeds"):
            self._need(channel, "embed_links")

    def _message(self, request: Request) -> Message:
        message = self._channel(request).messages.get(int(request.match["message"]))
        if message is None or message.ephemeral:
            raise Unavailable(404, 10008, "Unknown Message")
        return message

    async def channel(self, request: Request) -> Json:
        return self._channel(request).payload()

    async def edit_channel(self, request: Request) -> Json:
        channel, body = self._channel(request), request.body
        self._need_unlocked(channel)
        if channel.owner_id != self.bot.id and body != {"archived": False}:
            self._need(channel, "manage_threads" if channel.parent else "manage_channels")
        if channel.archived and body.get("archived", True):
            raise Unavailable(400, 50083, "Thread is archived")
        if not 0 < len(body.get("name", channel.name)) <= 100:
            raise Refused(400, 50035, "name not 1-100")
        if "applied_tags" in body:
            self._set_tags(channel, [int(id_) for id_ in body["applied_tags"]])
        for key in body.keys() & {"name", "archived", "locked"}:
            setattr(channel, key, body[key])
        await self.discord.announce_channel("UPDATE", channel)
        return channel.payload()

    def _set_tags(self, post: Channel, ids: list[int]) -> None:
        offered = {tag.id: tag for tag in post.parent.tags}
        if len(ids) > 5 or not offered.keys() >= set(ids):
            raise Refused(400, 50035, "over 5 tags, or one that the forum lacks")
        tags = [offered[id_] for id_ in ids]
        if any(tag.moderated for tag in set(tags) ^ set(post.tags)):
            self._need(post, "manage_threads")
        post.tags = tags

    async def typing(self, request: Request) -> None:
        self._need_to_send(self._channel(request))

    async def react(self, request: Request) -> None:
        self._message(request)

    async def thread_member(self, request: Request) -> None:
        thread, key = self._channel(request), request.match["user"]
        if thread.archived:
            raise Unavailable(400, 50083, "Thread is archived")
        user = self.bot if key == "@me" else self.discord.users[int(key)]
        (thread.members.add if request.method == "PUT" else thread.members.discard)(user)

    async def open_thread(self, request: Request) -> Json:
        parent, body = self._channel(request), request.body
        if not parent.guild or parent.parent or not 0 < len(body["name"]) <= 100 or parent.forum != ("message" in body):
            raise Refused(400, 50035, "thread outside a text channel, post outside a forum, or name not 1-100")
        if parent.forum:
            return await self._post(parent, request)
        starter = self._message(request).id if "message" in request.match else None
        private = not starter and body.get("type", 12) == 12
        self._need(parent, "create_private_threads" if private else "create_public_threads")
        if starter in self.discord.channels:
            raise Unavailable(400, 160004, "A thread has already been created for this message")
        return (await self.discord.open_thread(parent, body["name"], self.bot, private, starter)).payload()

    async def _post(self, forum: Channel, request: Request) -> Json:
        self._need_to_send(forum)
        self._need_for_contents(forum, request.body["message"], request.files)
        post = await self.discord.open_thread(forum, request.body["name"], self.bot, False, None)
        first = await self._publish(Message(post, self.bot, {}, id=post.id), request.body["message"], request.files)
        return post.payload() | {"message": first}

    async def history(self, request: Request) -> list[Json]:
        channel, query = self._channel(request), request.query
        if not channel.allows(self.bot, "read_message_history"):
            return []
        after, before = int(query.get("after", 0)), int(query.get("before", 1 << 63))
        found = [m for m in channel.messages.values() if after < m.id < before and not m.ephemeral]
        limit = int(query.get("limit", 50))
        return [self._payload(m) for m in reversed(found[:limit] if "after" in query else found[-limit:])]

    def _parent(self, channel: Channel, reference: Json | None) -> Message | None:
        if not reference:
            return None
        if not channel.allows(self.bot, "read_message_history"):
            raise Unavailable(403, 160002, "Cannot reply without permission to read message history")
        parent = channel.messages.get(int(reference["message_id"]))
        if parent is None and reference.get("fail_if_not_exists", True):
            raise Refused(400, 50035, "message_reference: Unknown message")
        return parent

    def _sent_before(self, body: Json) -> Message | None:
        earlier = self._nonces.get(str(body["nonce"])) if body.get("enforce_nonce") else None
        recent = earlier and earlier.versions and time.monotonic() - earlier.versions[0][0] < self.discord.nonce_seconds
        return earlier if recent and not earlier.deleted else None

    async def send(self, request: Request) -> Json:
        channel, body = self._channel(request), request.body
        if channel.forum:
            raise Refused(400, 50008, "Cannot send messages in a non-text channel")
        if len(str(body.get("nonce", ""))) > 25:
            raise Refused(400, 50035, "nonce over 25")
        if channel.recipient and not channel.recipient.accepts_dms:
            raise Unavailable(403, 50007, "Cannot send messages to this user")
        self._need_to_send(channel)
        self._need_for_contents(channel, body, request.files)
        parent = self._parent(channel, body.get("message_reference"))
        await self.discord.reopen(channel)
        if earlier := self._sent_before(body):
            return self._payload(earlier)
        message = Message(channel, self.bot, {}, parent)
        if "nonce" in body:
            self._nonces[str(body["nonce"])] = message
        return await self._publish(message, body, request.files)

    async def message(self, request: Request) -> Json | None:
        message = self._message(request)
        if request.method == "GET" and not message.channel.allows(self.bot, "read_message_history"):
            raise Unavailable(403, 50001, "Missing Access")
        if request.method == "DELETE" and message.author is not self.bot:
            self._need(message.channel, "manage_messages")
        self._need_for_contents(message.channel, request.body, request.files)
        return await self._act_on(message, request)


class InteractionRoutes(Routes):
    """A token needs no access to the channel."""

    def _acknowledged(self, request: Request) -> Interaction:
        interaction = self.discord.interactions.get(request.match["token"])
        if interaction is None or not interaction.acknowledged_at:
            raise Refused(404, 10015, "Unknown Webhook: used before the acknowledgement")
        if interaction.expired_with == 10015:
            raise Unavailable(404, 10015, "Unknown Webhook")
        if interaction.expired_with or time.monotonic() - interaction.sent_at > rules.TOKEN_SECONDS:
            raise Unavailable(401, 50027, "Invalid Webhook Token")
        return interaction

    async def _new_message(self, interaction: Interaction) -> Message:
        if interaction.channel.id not in self.discord.channels:
            raise Unavailable(404, 10003, "Unknown Channel")
        await self.discord.reopen(interaction.channel)
        return Message(interaction.channel, self.bot, {}, interaction=interaction)

    async def callback(self, request: Request) -> Json:
        interaction = self.discord.interactions[request.match["token"]]
        kind, body = request.body["type"], request.body.get("data") or {}
        if interaction.acknowledged_at:
            raise Refused(400, 40060, "Interaction has already been acknowledged.")
        if interaction.expired_with:
            raise Unavailable(404, 10062, "Unknown interaction")
        if time.monotonic() - interaction.sent_at > 3:
            raise Refused(404, 10062, "Unknown interaction: not acknowledged within 3 s")
        if kind == MODAL and interaction.kind == MODAL_SUBMIT:
            raise Refused(400, 50035, "a modal cannot answer a modal")
        message = await self._respond(interaction, kind, body, request.files)
        interaction.acknowledged_at, interaction.callback = time.monotonic(), request.body
        interaction.original = message
        resource: Json = {"type": kind}
        summary: Json = {"id": str(interaction.id), "type": interaction.kind}
        if message:
            interaction.messages.append(message)
            resource["message"] = self._payload(message)
            summary |= {"response_message_id": str(message.id), "response_message_loading": kind == DEFER,
                        "response_message_ephemeral": message.ephemeral}  # fmt: skip
        return {"interaction": summary, "resource": resource}

    async def _respond(self, interaction: Interaction, kind: int, body: Json, files: Files) -> Message | None:
        if kind in (REPLY, DEFER):
            message = await self._new_message(interaction)
            await self._publish(message, body, files, may_be_empty=kind == DEFER)
            return message
        if kind not in (DEFER_UPDATE, UPDATE):
            self._check(body, files)
            return None
        if interaction.source is None:
            raise Refused(400, 50035, "there is no message to update")
        if interaction.source.deleted:
            raise Unavailable(404, 10008, "Unknown Message")
        if kind == UPDATE:
            await self._publish(interaction.source, body, files)
        return interaction.source

    async def follow_up(self, request: Request) -> Json:
        interaction = self._acknowledged(request)
        original = interaction.original
        if interaction.callback["type"] == DEFER and len(original.versions) == 1 and not original.deleted:
            return await self._publish(original, request.body, request.files)  # it replaces "thinking…"
        if interaction.user_installed and interaction.follow_ups >= rules.USER_INSTALL_FOLLOW_UPS:
            raise Refused(400, 40094, "This interaction has hit the maximum number of follow up messages")
        message = await self._new_message(interaction)
        payload = await self._publish(message, request.body, request.files)
        interaction.follow_ups += 1
        interaction.messages.append(message)
        return payload

    async def message(self, request: Request) -> Json | None:
        interaction, key = self._acknowledged(request), request.match["message"]
        own = {str(message.id): message for message in interaction.messages} | {"@original": interaction.original}
        message = own.get(key)
        if message is None or message.deleted:
            raise Unavailable(404, 10008, "Unknown Message")
        return await self._act_on(message, request, editor=message.author)
