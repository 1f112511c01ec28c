"""`parlour run` as a process of its own, and the in-process bot of tests/bot."""

import asyncio
import json
import socket
import sys
from contextlib import closing

import aiohttp
import pytest

from parlour.policy.budgets import TOTAL, today
from parlour.storage import Database, ledger
from tests.bot import conftest as bot_tests
from tests.rig.model_server import Reply
from tests.rig.stage import Stage
from tests.rig.waiting import until

bot_database_url, stage, club = bot_tests.bot_database_url, bot_tests.stage, bot_tests.club

PRICED = {"prices": {"rig-model": {"input": 1, "output": 1}}}  # spares each start a look-up
CONFIG = bot_tests.CONFIG | PRICED | {"defaults": {"model": "rig-model"}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def get(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


async def health_becomes(port, status):
    async with asyncio.timeout(20):
        while (found := await get(port, "/health"))[0] != status:
            await asyncio.sleep(0.02)
    return found[1]


def configure(stage, **changes):
    text = json.dumps(bot_tests.merged(CONFIG, changes))
    (stage.folder / "config.json").write_text(text.replace("{model_url}", stage.model_url))


class Host(Stage):
    """The model echoes each question, and stalls after the echo if the question says "stall"."""

    def __init__(self):
        files = {"config.json": CONFIG, **bot_tests.PROMPTS}
        super().__init__([sys.executable, "-m", "parlour", "run"], files, quick=True, rate_limits=False)
        self.ann, self.bob = self.user("ann"), self.user("bob")
        self.general = self.channel(self.guild("club"), "general")
        self.model.script = lambda call: Reply([f"echo {call.last_user_text}"], stall="stall" in call.last_user_text)

    @property
    def database_path(self):
        return self.folder / "storage" / "parlour.db"

    async def shown(self, question, button="Retry"):
        """The answer's last message, once it has this button."""
        await until(lambda: self.answers(question) and button in self.answers(question)[-1].buttons, 20)
        return self.answers(question)[-1]

    async def ask(self, user, text, channel=None):
        return await self.shown(await self.say(user, text, channel), "Stop" if "stall" in text else "Retry")

    async def refused(self, *arguments, env=None):
        """What one more process says before it exits with an error."""
        process = await self.spawn(arguments, env, shards=0)
        assert await asyncio.wait_for(process.process.wait(), 40)
        assert "Traceback" not in process.output
        return process.output

    async def reserved_tokens(self):
        with closing(Database(self.env.get("DATABASE_URL", f"sqlite:///{self.database_path}"))) as database:
            total = await database.read(ledger.totals, today(), [TOTAL])
            settled = await database.read(ledger.settled_totals, today(), [TOTAL])
        return total[TOTAL].tokens - settled[TOTAL].tokens


@pytest.fixture
async def host():
    async with Host() as host:
        yield host
        assert not host.discord.violations
        assert not host.discord.pings
