"""Search Guild Messages, and Get Thread Member. The search matches whole words, and ranks the newest first."""

import re

from .messages import Message
from .network import Request
from .rules import Refused, Unavailable
from .state import DiscordState
from .world import Json

MAX_PAGE, MAX_OFFSET, MAX_CONTENT, MAX_SLOP = 25, 9975, 1024, 100


class SearchRoutes:
    def __init__(self, discord: DiscordState) -> None:
        self.discord = discord

    async def search(self, request: Request) -> Json:
        discord, query = self.discord, request.query
        guild = next(guild for guild in discord.guilds if guild.id == int(request.match["guild"]))
        limit, offset = int(query.get("limit", MAX_PAGE)), int(query.get("offset", 0))
        if not 1 <= limit <= MAX_PAGE or offset > MAX_OFFSET or int(query.get("slop", 2)) > MAX_SLOP:
            raise Refused(400, 50035, "limit, offset or slop out of range")
        if len(query.get("content", "")) > MAX_CONTENT:
            raise Refused(400, 50035, "content too long")
        if not discord.content_intent_granted:
            raise Unavailable(403, 50001, "Missing Access")
        if discord.unindexed_searches:
            discord.unindexed_searches -= 1
            return {"message": "Index not yet available.", "code": 110000, "documents_indexed": 0, "retry_after": 0.01}
        found = [
            m for m in reversed(discord.messages.values()) if m.channel.guild is guild and self._matches(m, request)
        ]
        page = found[offset : offset + limit]
        payloads = [{k: v for k, v in m.payload().items() if k not in ("guild_id", "member")} for m in page]
        return {
            "doing_deep_historical_index": False,
            "total_results": len(found),
            "messages": [[payload] for payload in payloads],
            "threads": [channel.payload() for channel in {m.channel for m in page} if channel.parent],
        }

    def _matches(self, message: Message, request: Request) -> bool:
        channel, bot, query = message.channel, self.discord.bot, request.query
        if message.ephemeral or not (channel.visible_to(bot) and channel.allows(bot, "read_message_history")):
            return False
        if (channel.parent or channel).nsfw and query.get("include_nsfw") != "true":
            return False
        return message.id < int(query.get("max_id", 1 << 63)) and _words(query["content"]) <= _words(message.text)

    async def thread_member(self, request: Request) -> Json:
        thread, user = self.discord.channels[request.channel], self.discord.users[int(request.match["user"])]
        if user not in thread.members:
            raise Unavailable(404, 10007, "Unknown Member")
        return {"id": str(thread.id), "user_id": str(user.id), "join_timestamp": "2026-01-01T00:00:00Z", "flags": 0}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
