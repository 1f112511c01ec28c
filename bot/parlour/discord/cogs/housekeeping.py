"""Starts the hourly housekeeping, in one process only."""

from parlour.conversations import housekeeping
from parlour.discord.actions import Cog


class Housekeeping(Cog):
    async def cog_load(self) -> None:
        if self.bot.holds(None):
            self.bot.service.tasks.start(self._run())

    async def _run(self) -> None:
        await self.bot.wait_until_ready()  # a server may have invited the bot back while it was down
        await housekeeping.Housekeeping(self.bot.service).run_hourly()
