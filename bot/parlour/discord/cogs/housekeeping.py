"""Starts the hourly housekeeping, in one process only."""

from parlour.discord.ui.actions import Cog
from parlour.privacy import retention


class Retention(Cog):
    async def cog_load(self) -> None:
        if self.bot.holds(None):
            self.bot.service.tasks.start(self._run())

    async def _run(self) -> None:
        await self.bot.wait_until_ready()  # a server may have invited the bot back while it was down
        await retention.Retention(self.bot.service).run_hourly()
