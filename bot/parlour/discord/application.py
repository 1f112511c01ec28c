"""What Discord says about the bot's application, asked without connecting to the gateway."""

import asyncio
from dataclasses import dataclass

import aiohttp
import discord

from parlour.discord.permissions import invite_link
from parlour.errors import SetupError

PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Application:
    bot_name: str
    invite_link: str
    reads_messages: bool
    """Whether the Message Content intent is switched on."""
    obstacles: list[str]
    """Settings in the developer portal that keep the bot from working, each with its mend."""


async def look_up(token: str) -> Application:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), discord.Client(intents=discord.Intents.none()) as client:
            await client.login(token)
    except discord.LoginFailure:
        raise SetupError(
            "Discord refused DISCORD_TOKEN. In the developer portal, press Bot > Reset Token, and copy it into .env."
        ) from None
    except (discord.HTTPException, aiohttp.ClientError, OSError):
        raise SetupError("Discord did not answer, so the token is untested. Check the network and try again.") from None

    application = client.application
    assert application, "known from the moment of logging in"
    reads_messages = application.flags.gateway_message_content or application.flags.gateway_message_content_limited
    return Application(str(client.user), invite_link(application.id), reads_messages, _obstacles(application))


def _obstacles(application: discord.AppInfo) -> list[str]:
    found = []
    if application.interactions_endpoint_url:
        found.append("Commands go to another program. Clear General Information > Interactions Endpoint URL.")
    if application.bot_require_code_grant:
        found.append("The invite link will not work. Switch off Bot > Requires OAuth2 Code Grant.")
    return found
