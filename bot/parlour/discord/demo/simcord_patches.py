"""Makes simcord's page behave as Discord does, where the difference would look like a fault of the bot's."""

import re
from itertools import count
from typing import Any

from simcord.backend import Backend
from simcord.backend.models import Message
from simcord.components import walk_components
from simcord.preview import _markdown
from simcord.preview._server import PreviewServer

FIRST_MENU_ID = 1000  # above those that simcord gives out
END_OF_QUOTE = re.compile(r"^(> .*\n)(?=[^>\n])", re.MULTILINE)
FOLLOW_NEWEST = """
{
  const timeline = document.getElementById("channel-timeline"), list = document.getElementById("channel-message-list");
  let newest;
  new MutationObserver(() => {
    if (newest === list.lastElementChild) return;
    newest = list.lastElementChild;
    timeline.scrollTop = timeline.scrollHeight;
    timeline.dispatchEvent(new Event("scroll"));
  }).observe(list, { childList: true });
}
"""

_expand_quotes = _markdown._discord_multiline_quotes


class FollowingServer(PreviewServer):
    """Left alone, the page opens at the oldest message, and stops following when a command enlarges the composer."""

    async def _static(self, request: Any) -> Any:
        response = await super()._static(request)
        if request.path == "/app.js":
            response.text += FOLLOW_NEWEST
        return response


def clear_menus_on_edit(backend: Backend) -> None:
    """The page keeps what was picked in a menu for as long as the menu keeps its id."""
    edit, ids = backend.edit_message, count(FIRST_MENU_ID)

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
