"""The bot of tests/bot, where a test may allow pings, and can bring an alarm's time forward."""

import asyncio
import time

import pytest

from parlour.storage.clock import alarms
from tests.bot import conftest as bot_tests
from tests.rig.waiting import until

bot_database_url = bot_tests.bot_database_url


class ClockClub(bot_tests.Club):
    """`reminded` lists whom the bot is expected to ping, once for each ping."""

    def __init__(self):
        super().__init__()
        self.reminded = []

    async def rows(self, table):
        return await self.bot.app.database.read(alarms.find, table)

    async def ring(self, table=alarms.reminders, seconds_ago=0):
        """Makes every alarm due, waits until they are dealt with, and returns the messages that the bot posted."""
        app = self.bot.app
        ticker = app.reminder_ticker if table is alarms.reminders else app.schedule_ticker
        before = self.posted
        due_at = time.time() - seconds_ago
        for alarm in await self.rows(table):
            await ticker.update(alarm, due_at=due_at, wake_at=due_at)
        deadline = time.monotonic() + 20
        while any(row.due_at == due_at and not row.paused_for for row in await self.rows(table)):
            assert time.monotonic() < deadline
            await asyncio.sleep(0.01)
        await until(lambda: not ticker._running_ids)
        return [message for message in self.posted if message not in before]

    @property
    def posted(self):
        messages = [message for channel in self.discord.channels.values() for message in channel.messages.values()]
        return [message for message in messages if not message.ephemeral and message.author not in self.people]

    @property
    def people(self):
        return [self.ann, self.bob, self.admin]

    async def remind(self, user, when, what="tea", channel=None):
        return await self.slash(user, "remind", channel or self.general, when=when, what=what)


@pytest.fixture
async def stage(bot_database_url):
    async with ClockClub() as club:
        club.database_url = bot_database_url
        yield club
        await club.shut()
        assert not club.discord.violations
        assert club.discord.pings == [user.mention for user in club.reminded]


@pytest.fixture
async def club(stage):
    return await stage.open()
