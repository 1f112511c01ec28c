"""What Discord says about the bot's application, asked without connecting to the gateway."""

import asyncio
from dataclasses import dataclass

import aiohttp
import discord

from parlour.discord.permissions import invite_link
from parlour.discord.proxy import connector
from parlour.errors import SetupError

PATIENCE_SECONDS = 20
SWITCH_ON_USER_INSTALL = "tick Installation > User Install in the developer portal"
SYNC_ADVICE = {
    30034: "Discord allows 200 new commands a day. Start Parlour again tomorrow.",
    50240: "The application has an Activity. Switch off Activities in the developer portal, or use a new application.",
}


@dataclass(frozen=True)
class Application:
    """What `parlour check` reports about the bot's application."""

    bot_name: str
    links: str
    reads_messages: bool
    """Whether the Message Content intent is switched on."""
    obstacles: list[str]
    """Settings in the developer portal that keep the bot from working, each with its fix."""


async def look_up(token: str) -> Application:
    client = discord.Client(intents=discord.Intents.none(), connector=connector())
    try:
        async with asyncio.timeout(PATIENCE_SECONDS), client:
            await client.login(token)
    except discord.LoginFailure:
        raise SetupError(
            "Discord refused DISCORD_TOKEN. In the developer portal, press Bot > Reset Token, and copy it into .env."
        ) from None
    except discord.HTTPException as error:
        raise SetupError(f"Discord answered with HTTP {error.status}, so the token is untested. Try again.") from None
    except (aiohttp.ClientError, OSError):
        raise SetupError("Discord did not answer, so the token is untested. Check the network and try again.") from None

    application = client.application
    assert application, "known from the moment of logging in"
    reads_messages = application.flags.gateway_message_content or application.flags.gateway_message_content_limited
    return Application(str(client.user), install_links(application), reads_messages, _obstacles(application))


def install_links(application: discord.AppInfo) -> str:
    """How to add the bot to a server, and to one's own account."""
    user_link = discord.utils.oauth_url(application.id, scopes=["applications.commands"]) + "&integration_type=1"
    lines = [
        "Invite the bot to a server with this link:",
        invite_link(application.id),
        "Or add it to your own account, to use its commands anywhere:",
        user_link,
    ]
    if application.guild_integration_config and not application.user_integration_config:
        lines.append(f"For that second link to work, first {SWITCH_ON_USER_INSTALL}.")
    return "\n".join(lines)


def sync_refusal(error: discord.HTTPException) -> SetupError:
    """For when Discord answers, but will not register the slash commands."""
    if "integration_type" in error.text:
        advice = f"To fix it, {SWITCH_ON_USER_INSTALL}."
    else:
        advice = SYNC_ADVICE.get(error.code, "Check the application's Installation page in the developer portal.")
    words = " ".join(error.text.split())[:500]
    return SetupError(
        f'Discord refused to register the slash commands (status {error.status}, code {error.code}): "{words}" {advice}'
    )


def _obstacles(application: discord.AppInfo) -> list[str]:
    found = []
    if application.interactions_endpoint_url:
        found.append("Commands go to another program. Clear General Information > Interactions Endpoint URL.")
    if application.bot_require_code_grant:
        found.append("The invite link will not work. Switch off Bot > Requires OAuth2 Code Grant.")
    return found
