"""How conversations appear in lists, menus and autocomplete."""

from collections.abc import Sequence
from datetime import UTC, datetime

import discord
from discord import app_commands

from parlour.discord.markdown import clip
from parlour.discord.ui.actions import MAX_OPTIONS, Interaction, option
from parlour.discord.ui.responder import plain
from parlour.i18n import _
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored


def title(conversation: Conversation, length: int = 80) -> str:
    return clip(conversation.title, length) or _("Untitled")


def heading(conversation: Conversation) -> str:
    return f"**{plain(clip(conversation.key, 20))}. {plain(title(conversation, 60))}**"


def details(conversation: Conversation, channel_id: int | None) -> str:
    if conversation.home == channel_id:
        where = _("here")
    elif conversation.home and conversation.guild_id:
        where = f"<#{conversation.home}>"
    else:
        where = _("private")
    return " · ".join(filter(None, [plain(conversation.agent), f"<t:{int(conversation.updated_at)}:R>", where]))


def options(conversations: Sequence[Conversation]) -> list[discord.SelectOption]:
    return [as_option(conversation, conversation.id) for conversation in conversations]


def as_option(conversation: Conversation, value: object) -> discord.SelectOption:
    date = f"{datetime.fromtimestamp(conversation.updated_at, UTC):%Y-%m-%d}"
    details = " · ".join(filter(None, [conversation.agent, date]))
    return option(f"{conversation.key}. {title(conversation)}", value, details)


async def suggest(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    history = interaction.client.app.history(interaction.user.id)
    found = await history.suggest(interaction.channel_id or 0, typed, MAX_OPTIONS)
    return [app_commands.Choice(name=clip(f"{c.key}. {title(c)}", 100), value=c.key[:100]) for c in found]


def speaker(conversation: Conversation, message: Stored) -> str:
    if message.role == "user":
        return _("You")
    return plain(message.agent or conversation.agent) or "Parlour"


def page_of(page: int, pages: int) -> str:
    if pages < 2:
        return ""
    return "\n-# " + _("Page {page} of {pages}", page=page + 1, pages=pages)
