"""Which servers the bot is in, whichever process holds their shard."""

from collections.abc import Callable

from parlour.storage import Database, guilds


class JoinedServers:
    """Follows the bot's arrivals and departures."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def available(self, *guild_ids: int) -> None:
        await self._database.write(guilds.mark_present, guild_ids)

    async def joined(self, guild_id: int) -> bool:
        """Whether that is news, since Discord may say it twice."""
        return await self._database.write(guilds.mark_joined, guild_id)

    async def removed(self, guild_id: int) -> None:
        await self._database.write(guilds.mark_removed, [guild_id])

    async def catch_up(self, is_gone: Callable[[int], bool]) -> None:
        """Discord does not say which servers removed the bot while it was offline."""
        if gone := [guild_id for guild_id in await self._database.read(guilds.present) if is_gone(guild_id)]:
            await self._database.write(guilds.mark_removed, gone)

    async def was_served(self, guild_id: int) -> bool:
        return await self._database.read(guilds.was_served, guild_id)
