"""Finds or makes the webhook that an agent posts through in a channel."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import discord
from aiohttp import ClientError, ClientHandlerType, ClientRequest, ClientResponse
from cachetools import TTLCache
from discord.http import Route

from parlour.app.app import App
from parlour.characters.pictures import as_data_address, digest
from parlour.config import Agent, display_names
from parlour.discord import permissions
from parlour.discord.faults import FAULTS, describe, is_refusal
from parlour.errors import InputError
from parlour.messages import Json
from parlour.storage.characters import webhooks
from parlour.storage.characters.webhooks import WebhookRow

log = logging.getLogger(__name__)

CACHED_CHANNELS = 2000
CACHE_SECONDS = 600  # also how long Discord is not asked again for a webhook that it has refused
PATIENCE_SECONDS = 10  # after this the answer comes under the bot's own name
IN_CHANNEL = "/channels/{channel_id}/webhooks"
WITH_TOKEN = "/webhooks/{webhook_id}/{webhook_token}"

Home = discord.TextChannel | discord.ForumChannel | discord.VoiceChannel | discord.StageChannel


@dataclass(frozen=True, slots=True)
class Webhook:
    """One of the bot's own webhooks. Anyone who has its token can post through it."""

    id: int
    channel_id: int
    name: str
    token: str = field(repr=False)

    def route(self, method: str, post_id: int | None = None) -> Route:
        path = WITH_TOKEN if post_id is None else WITH_TOKEN + "/messages/{message_id}"
        return Route(method, path, webhook_id=self.id, webhook_token=self.token, message_id=post_id)

    def query(self, channel_id: int) -> dict[str, str]:
        """A channel's webhook also serves its threads."""
        return {} if channel_id == self.channel_id else {"thread_id": str(channel_id)}


@dataclass(slots=True)
class _Channel:
    webhooks: dict[int, Webhook]
    ready: dict[tuple[str, str, str | None], Webhook | None] = field(default_factory=dict)
    """By an agent's library, name and avatar: the webhook that shows them, or None if Discord has refused one."""


class Unconfirmed(ClientError):
    """Discord may or may not have carried the request out."""


async def without_repeats(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """discord.py repeats a request after a server error or a reset. Without a nonce, that could do it twice."""
    try:
        response = await send(request)
    except OSError:
        raise Unconfirmed from None
    if response.status >= 500:
        response.release()
        raise Unconfirmed
    return response


def home_of(channel: object) -> Home | None:
    """The channel that would hold the webhook for this channel or thread."""
    if isinstance(channel, discord.Thread):
        return channel.parent
    return channel if isinstance(channel, Home) else None


def may_use(home: Home) -> bool:
    """The history shows whether a post arrived when Discord did not say so."""
    return not permissions.missing(home.permissions_for(home.guild.me), *permissions.FOR_CHARACTERS)


class Webhooks:
    """Holds the tokens of the bot's webhooks, in memory only."""

    def __init__(self, client: discord.Client, app: App) -> None:
        self._client = client
        self._app = app
        self._channels: TTLCache[int, _Channel] = TTLCache(CACHED_CHANNELS, CACHE_SECONDS)
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def for_agent(self, agent: Agent, channel_id: int) -> Webhook | None:
        """None where a webhook will not do. Without the content intent, replies to one would arrive empty."""
        if not self._client.intents.message_content or display_names.refusal(agent.shown_name):
            return None
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                if home := await self._home(channel_id):
                    async with self._locks.setdefault(home.id, asyncio.Lock()):
                        return await self._ready(agent, home)
        except FAULTS as error:
            log.warning("No webhook could be had in channel %s: %s", channel_id, describe(error))
        return None

    def forget(self, channel_id: int) -> None:
        """Call it when a channel's webhooks have changed."""
        self._channels.pop(channel_id, None)

    async def agent_of(self, webhook_id: int, channel_id: int, guild_id: int) -> Agent | None:
        """The agent that posts through this webhook. `channel_id` is not a thread's."""
        rows = await self._app.database.read(webhooks.in_channel, channel_id)
        agents = await self._characters(guild_id)
        return next((agents.get(row.library) for row in rows if row.id == webhook_id), None)

    async def delete_post(self, channel_id: int, post_id: int, webhook_id: int | None) -> None:
        """Without its webhook, the bot can delete a webhook's post only if it may Manage Messages."""
        with suppress(*FAULTS):
            if webhook_id and (webhook := await self._by_id(webhook_id, channel_id)):
                await self._client.http.request(webhook.route("DELETE", post_id), params=webhook.query(channel_id))
            else:
                await self._client.http.delete_message(channel_id, post_id)

    async def _by_id(self, webhook_id: int, channel_id: int) -> Webhook | None:
        if home := await self._home(channel_id):
            return (await self._listed(home)).webhooks.get(webhook_id)
        # An application needs no permission to read a webhook of its own.
        payload = await self._client.http.get_webhook(webhook_id)
        return _webhook(dict(payload)) if "token" in payload else None

    async def _home(self, channel_id: int) -> Home | None:
        await self._client.wait_until_ready()
        channel = self._client.get_channel(channel_id) or await self._client.fetch_channel(channel_id)
        home = home_of(channel)
        return home if home and may_use(home) else None

    async def _listed(self, home: Home) -> _Channel:
        known = self._channels.get(home.id)
        if known is None:
            listed = await self._client.http.request(Route("GET", IN_CHANNEL, channel_id=home.id))
            application_id = str(self._client.application_id)
            own = [
                _webhook(each) for each in listed if each.get("application_id") == application_id and "token" in each
            ]
            known = _Channel({webhook.id: webhook for webhook in own})
            self._channels[home.id] = known
        return known

    async def _ready(self, agent: Agent, home: Home) -> Webhook | None:
        known = await self._listed(home)
        look = (agent.library, agent.shown_name, agent.avatar)
        if look not in known.ready:
            try:
                webhook = await self._prepare(agent, home, known)
            except discord.HTTPException as error:
                if is_refusal(error):
                    known.ready[look] = None
                raise
            known.ready = {key: each for key, each in known.ready.items() if key[0] != agent.library}
            known.ready[look] = webhook
            known.webhooks[webhook.id] = webhook
        return known.ready[look]

    async def _prepare(self, agent: Agent, home: Home, known: _Channel) -> Webhook:
        """Gives the agent's webhook its name and picture, or makes one."""
        rows = await self._rows_in_use(home, known)
        row = next((row for row in rows if row.library == agent.library), None)
        if row:
            webhook: Webhook | None = known.webhooks[row.id]
        else:  # one may have been made an instant before a kill
            unclaimed = known.webhooks.keys() - {row.id for row in rows}
            webhook = next((known.webhooks[i] for i in unclaimed if known.webhooks[i].name == agent.shown_name), None)
        picture_digest, look = await self._look(agent, row.picture if row else "")
        if webhook is None:
            webhook = await self._create(home, look)
        elif "avatar" in look or webhook.name != agent.shown_name:
            await self._client.http.request(webhook.route("PATCH"), json=look)
            webhook = Webhook(webhook.id, home.id, agent.shown_name, webhook.token)
        current = WebhookRow(webhook.id, home.guild.id, home.id, agent.library, picture_digest)
        if current != row:
            await self._app.database.write(webhooks.put, current)
        return webhook

    async def _look(self, agent: Agent, held_digest: str) -> tuple[str, Json]:
        """The digest of the picture that the webhook is to hold, and the fields that give it its look."""
        look: dict[str, Any] = {"name": agent.shown_name}
        try:
            picture = await self._app.pictures.of(agent)
        except InputError as error:
            log.warning("The avatar of the agent %s is not shown. %s", agent.library, error)
            return held_digest, look
        if digest(picture) != held_digest:
            look["avatar"] = picture and as_data_address(picture)
        return digest(picture), look

    async def _create(self, home: Home, look: Json) -> Webhook:
        route = Route("POST", IN_CHANNEL, channel_id=home.id)
        try:
            return _webhook(await self._client.http.request(route, json=look, middlewares=[without_repeats]))
        except ClientError:
            self.forget(home.id)  # if it was made after all, the next listing finds it
            raise

    async def _rows_in_use(self, home: Home, known: _Channel) -> list[WebhookRow]:
        """A channel holds 15 webhooks at most, so those whose agents are gone are deleted."""
        rows = await self._app.database.read(webhooks.in_channel, home.id)
        characters = await self._characters(home.guild.id)
        in_use = [row for row in rows if row.id in known.webhooks and row.library in characters]
        if unused := [row.id for row in rows if row not in in_use]:
            for webhook_id in known.webhooks.keys() & unused:
                with suppress(discord.NotFound):
                    await self._client.http.request(known.webhooks.pop(webhook_id).route("DELETE"))
            known.ready = {key: each for key, each in known.ready.items() if key[0] in characters}
            await self._app.database.write(webhooks.delete, unused)
        return in_use

    async def _characters(self, guild_id: int) -> dict[str, Agent]:
        """By their libraries."""
        agents = await self._app.servers.agents(guild_id)
        return {agent.library: agent for agent in agents.values() if agent.is_character}


def _webhook(payload: Json) -> Webhook:
    return Webhook(int(payload["id"]), int(payload["channel_id"]), payload["name"], payload["token"])
