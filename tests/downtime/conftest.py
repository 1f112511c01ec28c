"""The bot's own fixtures, with a catch-up that begins at once."""

import asyncio

import pytest

from parlour.discord.cogs import downtime
from parlour.discord.downtime import missed
from tests.bot.conftest import bot_database_url, club, stage  # noqa: F401
from tests.helpdesk.conftest import shop, unopened  # noqa: F401
from tests.rig.waiting import until


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(downtime, "START_SECONDS", 0)
    monkeypatch.setattr(downtime, "MARGIN_SECONDS", 0)
    monkeypatch.setattr(missed, "PAUSE_SECONDS", 0)


async def caught_up(stage):  # noqa: F811
    await until(lambda: stage.bot.get_cog("Downtime")._caught_up, 10)
    await stage.idle()


async def go_down(stage):  # noqa: F811
    await caught_up(stage)
    await stage.shut()
    await asyncio.sleep(0.002)  # a message's id holds whole milliseconds


async def come_back(stage, **config):  # noqa: F811
    await stage.open(**config)
    await caught_up(stage)
