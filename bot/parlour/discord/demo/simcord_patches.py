"""Makes simcord's page behave as Discord does, where the difference would look like a fault of the bot's."""

import re
from itertools import count
from typing import Any

from simcord.backend import Backend
from simcord.backend.models import Message
from simcord.components import walk_components
from simcord.preview import _markdown

FIRST_MENU_ID = 1000  # above those that simcord gives out
END_OF_QUOTE = re.compile(r"^(> .*\n)(?=[^>\n])", re.MULTILINE)

_expand_quotes = _markdown._discord_multiline_quotes


def clear_menus_on_edit(backend: Backend) -> None:
    """The page keeps what was picked in a menu for as long as the menu keeps its id."""
    edit = backend.edit_message
    ids = count(FIRST_MENU_ID)

    def edit_message(channel_id: int, message_id: int, fields: dict[str, Any]) -> Message:
        message = edit(channel_id, message_id, fields)
        for component in walk_components(message.components):
            if "placeholder" in component:
                component["id"] = next(ids)
        return message

    vars(backend)["edit_message"] = edit_message


def read_markdown_as_discord_does() -> None:
    """Mentions in an embed show as names, and a quote ends with its line."""
    for part in ("embed_description", "embed_field_value"):
        _markdown._FIELD_POLICIES[part]["mentions"] = True
    vars(_markdown)["_discord_multiline_quotes"] = lambda text: END_OF_QUOTE.sub(r"\1\n", _expand_quotes(text))
