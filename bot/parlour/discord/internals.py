"""Every private name of discord.py that Parlour touches. Check this file before you allow a newer discord.py."""

import asyncio
import io
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import discord
from discord.http import HTTPClient, handle_message_parameters
from discord.webhook.async_ import async_context

from parlour.messages import File, Json

GLOBAL_PAUSE_SECONDS = 1


def set_message_content_intent(client: discord.Client, is_on: bool) -> None:
    """The intents are read only when a shard identifies."""
    client._connection._intents.message_content = is_on


def replace_rate_limiter(http: HTTPClient, request: Callable[..., Awaitable[Any]], limiter: object) -> None:
    """`request` takes the place of the client's own method, and `limiter` is given the headers of each response."""
    vars(http).update(request=request, get_ratelimit=lambda key: limiter)


def end_global_pause_soon(http: HTTPClient) -> None:
    """The request that meets the global limit holds all others, and frees them only if it is not cancelled."""
    if not http._global_over.is_set():
        asyncio.get_running_loop().call_later(GLOBAL_PAUSE_SECONDS, http._global_over.set)


def heartbeat(client: discord.AutoShardedClient, shard_id: int) -> tuple[float, float] | None:
    """The seconds between a shard's heartbeats, and those since Discord last sent it anything."""
    heart = getattr(client._get_websocket(shard_id=shard_id), "_keep_alive", None)  # the demo's gateway has none
    if not (heart and heart.interval):
        return None
    return heart.interval, time.perf_counter() - heart._last_recv


def mark_responded(interaction: discord.Interaction[Any]) -> None:
    interaction.response._response_type = discord.InteractionResponseType.channel_message


async def edit_original_response(interaction: discord.Interaction[Any], **changes: Any) -> int:
    """Returns the message's id. Unlike discord.py's own method, it can set `flags`."""
    with handle_message_parameters(**changes) as request:
        message = await async_context.get().edit_original_interaction_response(
            interaction.application_id,
            interaction.token,
            session=interaction._session,
            payload=request.payload,
            multipart=request.multipart,
            files=request.files,
        )
    return int(message["id"])


def uploads(files: Sequence[File]) -> list[discord.File]:
    return [discord.File(io.BytesIO(file.data), file.name) for file in files]


def with_files(payload: Json, attached: Sequence[File]) -> Json:
    """The options for `HTTPClient.request` that send a message's payload, with these files if there are any."""
    if not attached:
        return {"json": payload}
    files = uploads(attached)
    payload = payload | {"attachments": [file.to_dict(index) for index, file in enumerate(files)]}
    form: list[Json] = [{"name": "payload_json", "value": json.dumps(payload)}]
    for index, file in enumerate(files):
        content = {"value": file.fp, "filename": file.filename, "content_type": "application/octet-stream"}
        form.append({"name": f"files[{index}]", **content})
    return {"files": files, "form": form}


def skip_events(client: discord.Client, name: str, is_skipped: Callable[[Json], bool]) -> None:
    """Drops some of the gateway's events before discord.py builds objects from them."""
    parsers = client._connection.parsers
    parse = parsers[name]
    parsers[name] = lambda payload: None if is_skipped(payload) else parse(payload)


class Forward(discord.MessageSnapshot):
    """A forwarded message with the names that it mentions, which Discord sends and discord.py drops."""

    __slots__ = ("names",)

    def __init__(self, state: Any, data: Any) -> None:
        super().__init__(state, data)
        people = [discord.User(state=state, data=person) for person in data.get("mentions", ())]
        self.names = {person.id: person.display_name for person in people}


def keep_names_in_forwards() -> None:
    """Here it covers every message, whether it is from the gateway, an interaction or a request."""
    vars(discord.message)["MessageSnapshot"] = Forward


def attachment_from(client: discord.Client, payload: Any) -> discord.Attachment:
    return discord.Attachment(data=payload, state=client._connection)


def message_from(client: discord.Client, guild: discord.Guild, payload: Any) -> discord.Message:
    """Its channel is a partial one if the gateway has not sent it, as with an archived thread."""
    channel, _guild = client._connection._get_guild_channel(payload, guild.id)
    return discord.Message(state=client._connection, channel=channel, data=payload)  # type: ignore[arg-type]
