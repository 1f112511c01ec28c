"""The real bot, in the test's process, over the wire to the rig."""

import asyncio
import contextlib
import json
import os

import pytest

from parlour.config import load_config
from parlour.discord.bot import Bot
from parlour.storage import Database
from tests.rig.model_server import Reply
from tests.rig.stage import Stage
from tests.rig.waiting import until

CONFIG = {
    # A summary is made in the background, so at times it would be the model's latest call. Its own tests switch it on.
    "defaults": {"model": "rig-model", "summarize": False},
    "models": {
        "helper": {"agent_file": "agents/helper.txt", "description": "Helps"},
        "poet": {"agent_file": "agents/poet.txt", "description": "Rhymes"},
    },
    "limits": {"messagesPerMinute": None},
}
PROMPTS = {"agents/helper.txt": "You are a helper.", "agents/poet.txt": "You are a poet."}


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


class Club(Stage):
    """A server with the channel `general`, the members `ann` and `bob`, and an `admin`."""

    def __init__(self):
        super().__init__([], PROMPTS, quick=True, rate_limits=False)
        self.ann, self.bob, self.admin = self.user("ann"), self.user("bob"), self.user("admin", admin=True)
        self.server = self.guild("club")
        self.general = self.channel(self.server, "general")
        self.bot = self.database_url = None
        self._running = contextlib.AsyncExitStack()

    async def open(self, files=None, **config):
        """Starts the bot with these changes to CONFIG, or restarts it."""
        await self.shut()
        for name, text in ({"config.json": json.dumps(merged(CONFIG, config))} | (files or {})).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text.replace("{model_url}", self.model_url), encoding="utf-8")
        self._running.enter_context(self.in_process())
        loaded = load_config()
        self._running.callback((database := Database(self.database_url or loaded.database_url)).close)
        self.bot = await self._running.enter_async_context(Bot(loaded, database))
        await self.bot.login(self.discord.token)
        self._running.callback(asyncio.create_task(self.bot.connect()).cancel)
        await self.connected()
        await self.bot.wait_until_ready()
        await self.idle()
        return self

    async def shut(self):
        if self.bot:
            await self.bot.app.running.stop()
        await self._running.aclose()

    def reply(self, *pieces, **options):
        self.model.script = lambda call: Reply(list(pieces), **options)

    async def idle(self):
        """Waits until the bot has dealt with everything that it was sent."""
        await self.discord.gateway.delivered()

        def handling():
            return any(task.get_name().startswith(("discord.py: on_", "CommandTree")) for task in asyncio.all_tasks())

        await until(lambda: not handling(), 20)
        await self.bot.app.database.write(lambda connection: None)

    async def ask(self, user, text, channel=None, **options):
        """The last message of the whole answer, or None if there was none."""
        self.question = await self.say(user, text, channel, **options)
        await self.idle()
        return next(reversed(self.answers(self.question)), None)

    async def midway(self, user, text, channel=None):
        """The answer "first second" while it shows its first word. `finish` lets the second come."""
        self._gate = asyncio.Event()
        self.reply("first ", "second", gate=self._gate)
        self.question = await self.say(user, text, channel)
        await until(lambda: self.answers(self.question))
        return self.answers(self.question)[0]

    async def finish(self):
        self._gate.set()
        await self.idle()

    async def click(self, user, message, label):
        interaction = await self.press(user, message, label)
        await self.idle()
        return interaction

    @property
    def sent(self):
        """The texts of the latest request to the model, without the prompt."""
        return [text for role, text in self.model.calls[-1].turns if role not in ("system", "developer")]

    @property
    def prompt(self):
        return self.model.calls[-1].turns[0][1]


@pytest.fixture
def bot_database_url(request):
    """TEST_BOT_ON_POSTGRES=1 moves the tests of the bot to the server that TEST_DATABASE_URL names."""
    is_moved = os.environ.get("TEST_BOT_ON_POSTGRES") and not request.node.get_closest_marker("sqlite")
    return request.getfixturevalue("postgres_url") if is_moved else None


@pytest.fixture
async def stage(bot_database_url):
    """Not yet opened. Whatever a test does, the bot must break none of Discord's rules and ping nobody."""
    async with Club() as club:
        club.database_url = bot_database_url
        yield club
        await club.shut()
        assert not club.discord.violations
        assert not club.discord.pings


@pytest.fixture
async def club(stage):
    return await stage.open()
