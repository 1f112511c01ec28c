"""The slash commands: their translations, their errors, and registering them only when they have changed."""

import hashlib
import json
from typing import Any

import discord
from discord import app_commands

from parlour import i18n
from parlour.discord.application import sync_refusal
from parlour.discord.ui.responder import Responder
from parlour.storage import Database, markers

Location = app_commands.TranslationContextLocation
DESCRIPTIONS = (Location.command_description, Location.group_description, Location.parameter_description)


class Descriptions(app_commands.Translator):
    """Names stay as they are in every language."""

    async def translate(self, string: app_commands.locale_str, locale: discord.Locale, context: Any) -> str | None:
        if context.location in DESCRIPTIONS and locale.value.partition("-")[0] in i18n.LANGUAGES:
            return i18n.translate(string.message, locale.value)
        return None


class Tree(app_commands.CommandTree[Any]):
    """All slash commands."""

    async def interaction_check(self, interaction: discord.Interaction[Any]) -> bool:
        i18n.locale.set(interaction.locale.value)
        if interaction.type is discord.InteractionType.application_command:
            Responder.of(interaction)  # starts its clock
        return True

    async def on_error(self, interaction: discord.Interaction[Any], error: app_commands.AppCommandError) -> None:
        await Responder.of(interaction).fail(getattr(error, "original", error))

    async def sync_if_changed(self, database: Database) -> None:
        digest = hashlib.sha256(json.dumps([command.to_dict(self) for command in self.get_commands()]).encode())
        for language in i18n.LANGUAGES:
            digest.update(i18n.source(language))
        name = f"commands:{self.client.application_id}"
        if await database.read(markers.get, name) != digest.hexdigest():
            await self.set_translator(Descriptions())
            try:
                await self.sync()
            except discord.DiscordServerError:
                raise
            except discord.HTTPException as error:
                raise sync_refusal(error) from None
            await database.write(markers.put, name, digest.hexdigest())
