"""A server with the character Mira, where the bot may manage webhooks."""

import io

import pytest
from PIL import Image

from tests.bot.conftest import bot_database_url, club, stage  # noqa: F401
from tests.rig.permissions import BITS

MIRA = {"defaults": {"agent": "poet"}, "models": {"poet": {"displayName": "Mira"}}}


def png(colour="red", size=(300, 400), **options):
    output = io.BytesIO()
    Image.new("RGB", size, colour).save(output, "PNG", **options)
    return output.getvalue()


def colour_of(picture):
    return Image.open(io.BytesIO(picture)).getpixel((5, 5))


def words(post):
    """Its text without the small lines."""
    return "\n".join(line for line in post.text.splitlines() if not line.startswith("-# "))


@pytest.fixture
async def tavern(stage):  # noqa: F811
    """Not yet opened."""
    stage.server.everyone.permissions |= BITS["manage_webhooks"]
    stage.reply("Well met")
    return stage


@pytest.fixture
async def inn(tavern):
    return await tavern.open(**MIRA)
