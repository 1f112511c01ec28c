import pytest

from tests.bot.conftest import bot_database_url, stage  # noqa: F401

WITH_MEMORY = {"helper": {"memory": True}}


@pytest.fixture
async def club(stage):  # noqa: F811
    """The agent `helper` has memory. `lounge` is a second open channel, and only staff can view `office`."""
    stage.lounge = stage.channel(stage.server, "lounge")
    stage.office = stage.channel(stage.server, "office", staff_only=True)
    return await stage.open(models=WITH_MEMORY)
