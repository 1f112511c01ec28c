"""Searches a server's messages through Discord's own search, under the audience rule."""

import asyncio
from typing import Any

import discord
from discord.http import Route

from parlour.discord import internals
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS
from parlour.discord.talk.messages import as_said
from parlour.errors import ToolError
from parlour.links import message_link
from parlour.messages import Json
from parlour.policy.audience import Provenance, may_reach
from parlour.policy.caller import Caller
from parlour.surroundings.said import Said, time_of

PAGE = 25  # the most that Discord gives at once
MAX_PAGES = 4  # the audience rule may hide whole pages
MAX_RESULTS = 12
RESULT_CHARACTERS = 500
MAX_SLOP = 100  # words that may stand between two words of the query
ATTEMPTS = 3
LONGEST_WAIT_SECONDS = 5


async def search(
    client: Client, guild: discord.Guild, asker: Caller, query: str, *, is_private: bool, before: int | None
) -> list[Json]:
    """The best matches first. Nothing tells how many were hidden. Raises ToolError."""
    here = guild.get_channel(asker.parent_id or asker.channel_id)
    parameters: Json = {"content": query, "limit": PAGE, "slop": MAX_SLOP, "sort_by": "relevance"}
    if before:
        parameters["max_id"] = before
    if getattr(here, "nsfw", False):
        parameters["include_nsfw"] = "true"
    allowed: dict[int, bool] = {}
    names: dict[int, str] = {}
    found: dict[int, Said] = {}
    for offset in range(0, PAGE * MAX_PAGES, PAGE):
        page = await _page(client, guild, parameters | {"offset": offset})
        for thread in page.get("threads", ()):
            names[int(thread["id"])] = thread["name"]
            client.channel_lookup.learn_thread(guild.id, thread)
        matches = []
        for payload in (payload for group in page["messages"] for payload in group):
            channel_id = int(payload["channel_id"])
            if channel_id not in allowed:
                allowed[channel_id] = await may_reach(Provenance(guild.id, channel_id), asker, is_private=is_private)
            if allowed[channel_id]:
                matches.append(as_said(internals.message_from(client, guild, payload), client))
        found |= {said.id: said for said in await client.app.talk.shareable(matches)}
        if len(found) >= MAX_RESULTS or offset + PAGE >= page["total_results"]:
            break
    return [_result(said, guild, names) for said in list(found.values())[:MAX_RESULTS]]


async def _page(client: Client, guild: discord.Guild, parameters: Json) -> Any:
    """While Discord indexes a server, it answers with a time to wait in place of results."""
    route = Route("GET", "/guilds/{guild_id}/messages/search", guild_id=guild.id)
    for _attempt in range(ATTEMPTS):
        try:
            page = await client.http.request(route, params=parameters)
        except discord.Forbidden:
            raise ToolError("The bot may not search this server. It needs Read Message History.") from None
        except FAULTS:
            raise ToolError("Discord's search is not available just now.") from None
        if "messages" in page:
            return page
        seconds = page.get("retry_after") or 1
        if seconds > LONGEST_WAIT_SECONDS:
            break
        await asyncio.sleep(seconds)
    raise ToolError("Discord is still indexing this server. The search should work in a few minutes.")


def _result(said: Said, guild: discord.Guild, thread_names: dict[int, str]) -> Json:
    channel = guild.get_channel_or_thread(said.channel_id)
    text = said.text
    if len(text) > RESULT_CHARACTERS:
        text = f"{text[:RESULT_CHARACTERS]}…"
    return {
        "author": said.author,
        "is_yours": said.is_own,
        "channel": channel.name if channel else thread_names.get(said.channel_id, ""),
        "at": time_of(said),
        "text": text,
        "links": said.links,
        "url": message_link(guild.id, said.channel_id, said.id),
    }
