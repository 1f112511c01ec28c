"""Shows an answer under an agent's own name and picture."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import discord
from aiohttp import ClientError
from discord.http import Route

from parlour.discord.answers.outlets import NO_LINK_PREVIEWS, ChannelOutlet
from parlour.discord.answers.render import Control, Part, rows
from parlour.discord.answers.webhooks import Webhook, without_repeats
from parlour.discord.faults import FAULTS, is_rate_limit, is_refusal
from parlour.discord.internals import with_files
from parlour.messages import File, Json

GONE = (10015, 50027)  # Unknown Webhook, Invalid Webhook Token
SETTLE_SECONDS = 1.0  # a post that Discord did not confirm may still be on its way
SEARCHED_MESSAGES = 100
CLOCK_ERROR = timedelta(minutes=5)
COMPARED_CHARACTERS = 200


class WebhookFailed(Exception):
    """The answer has to be shown another way."""

    def __init__(self, *, is_gone: bool) -> None:
        self.is_gone = is_gone


class WebhookOutlet:
    """Posts through a webhook, which cannot reply and has no nonce."""

    def __init__(self, client: discord.Client, webhook: Webhook, as_bot: ChannelOutlet) -> None:
        self._client = client
        self._webhook = webhook
        self._channel = as_bot.channel
        self.channel_id = as_bot.channel_id
        self.file_bytes = as_bot.file_bytes
        self.webhook_id: int | None = webhook.id
        started = discord.utils.time_snowflake(discord.utils.utcnow() - CLOCK_ERROR)
        self._newest_id = as_bot.reply_to or started
        """Whatever is sent from now on has a higher id."""
        self._unconfirmed: Part | None = None

    def start_over(self) -> None:
        """Discord takes no send through a webhook for a repeat."""

    def route(self, method: str) -> Route:
        return self._webhook.route(method, None if method == "POST" else 0)

    async def send(self, index: int, part: Part) -> tuple[int, bool]:
        payload = part.payload | {"username": self._webhook.name}
        try:
            posted = await self._request(self.route("POST"), payload, part.files, wait="true")
        except (ClientError, OSError):
            self._unconfirmed = part
            raise
        except discord.HTTPException as error:
            if is_refusal(error) and not is_rate_limit(error):
                raise WebhookFailed(is_gone=False) from None
            raise
        post_id = int(posted["id"])
        if int(posted["channel_id"]) != self.channel_id:  # someone has just moved the webhook to another channel
            with suppress(*FAULTS):
                await self.delete(post_id)
            raise WebhookFailed(is_gone=True)
        self._newest_id = post_id
        return post_id, True

    async def find_unconfirmed(self) -> int | None:
        if self._unconfirmed is None:
            return None
        await asyncio.sleep(SETTLE_SECONDS)
        beginning = self._unconfirmed.content.strip()[:COMPARED_CHARACTERS]
        found = None
        async for message in self._channel.history(limit=SEARCHED_MESSAGES):
            is_new = message.webhook_id == self.webhook_id and message.id > self._newest_id
            if is_new and message.content.startswith(beginning):
                found = message.id
                break
        self._unconfirmed = None
        self._newest_id = found or self._newest_id
        return found

    async def edit(self, post_id: int, part: Part) -> None:
        await self._request(self._webhook.route("PATCH", post_id), part.payload, part.files)
        self._newest_id = max(self._newest_id, post_id)

    async def edit_controls(self, post_id: int, controls: Sequence[Control]) -> None:
        await self._request(self._webhook.route("PATCH", post_id), {"components": rows(tuple(controls))})

    async def delete(self, post_id: int) -> None:
        await self._client.http.request(self._webhook.route("DELETE", post_id), params=self._query())

    def _query(self) -> dict[str, str]:
        return self._webhook.query(self.channel_id)

    async def _request(self, route: Route, payload: Json, files: Sequence[File] = (), **query: str) -> Json:
        """discord.py's own webhook methods bypass the pacer, and repeat a send that may have arrived."""
        options = with_files(payload | NO_LINK_PREVIEWS, files)
        if route.method == "POST":
            options["middlewares"] = [without_repeats]
        try:
            return dict(await self._client.http.request(route, params=self._query() | query, **options))
        except discord.HTTPException as error:
            if error.code in GONE:
                raise WebhookFailed(is_gone=True) from None
            raise
