"""Makes simcord's page behave as Discord does, where the difference would look like a fault of the bot's."""

import re
from dataclasses import replace
from itertools import count
from typing import Any

from simcord.backend import Backend, serializers
from simcord.backend.models import Message
from simcord.components import walk_components
from simcord.http.routes import interactions
from simcord.preview import _markdown

FIRST_MENU_ID = 1000  # above those that simcord gives out
END_OF_QUOTE = re.compile(r"^(> .*\n)(?=[^>\n])", re.MULTILINE)

_expand_quotes = _markdown._discord_multiline_quotes
_find_webhook = interactions._incoming_webhook
_webhook_payload = serializers.webhook_payload
_message_payload = serializers.message_payload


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


def complete_webhooks() -> None:
    """A webhook that the bot made is its application's. It can post buttons, and in its channel's threads."""

    def find_webhook(request: Any) -> Any:
        webhook = _find_webhook(request)
        return replace(webhook, channel_id=int(request.params.get("thread_id", webhook.channel_id)))

    def webhook_payload(backend: Backend, *args: Any, **options: Any) -> Any:
        return _webhook_payload(backend, *args, **options) | {"application_id": str(backend.application_id)}

    def message_payload(backend: Backend, message: Message, **options: Any) -> Any:
        payload = _message_payload(backend, message, **options)
        if message.webhook_id:
            payload["application_id"] = str(backend.application_id)
        return payload

    vars(serializers).update(webhook_payload=webhook_payload, message_payload=message_payload)
    vars(interactions)["_incoming_webhook"] = find_webhook
    vars(interactions)["_incoming_webhook_body"] = lambda request: (dict(request.body()), True)


def read_markdown_as_discord_does() -> None:
    """Mentions in an embed show as names, and a quote ends with its line."""
    for part in ("embed_description", "embed_field_value"):
        _markdown._FIELD_POLICIES[part]["mentions"] = True
    vars(_markdown)["_discord_multiline_quotes"] = lambda text: END_OF_QUOTE.sub(r"\1\n", _expand_quotes(text))
