"""The forms that edit an agent. A form holds five fields at most, so there are several."""

from dataclasses import dataclass
from typing import Any

import discord
import orjson
from pydantic import RootModel

from parlour.admin import transfer
from parlour.admin.session import AdminSession
from parlour.config import parse
from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.inputs import NUMBER_LENGTH, Label, fingerprint
from parlour.discord.ui.actions import Interaction, submitted
from parlour.errors import InputError, SetupError
from parlour.i18n import N_, _
from parlour.messages import Json
from parlour.policy.agent_definition import MAX_DESCRIPTION, MAX_NAME, MAX_TEXT, TITLES, Definition


@dataclass(frozen=True)
class Field:
    length: int
    hint: str = ""


FIELDS = {
    "name": Field(MAX_NAME),
    "description": Field(MAX_DESCRIPTION, N_("One line that helps members choose")),
    "prompt": Field(MAX_TEXT, N_("Who the agent is, and how it should answer")),
    "temperature": Field(NUMBER_LENGTH, N_("From 0 (steady) to 2 (wild). Empty: the default")),
    "conversation_max_tokens": Field(NUMBER_LENGTH, N_("Prompt and history together. Empty: the most, {window:,}")),
    "response_tokens": Field(NUMBER_LENGTH, N_("The longest answer. Empty: the most, {answer:,}")),
    "context_count": Field(NUMBER_LENGTH, N_("6 is three exchanges. Empty: as many as fit")),
    "chat_description": Field(MAX_TEXT, N_("The scene of a role play. It goes ahead of the prompt")),
    "agentname": Field(MAX_NAME, N_("The part that the agent plays")),
    "username": Field(MAX_NAME, N_("The part that the member plays")),
    "user_data": Field(MAX_TEXT, N_("A JSON object for the agent's tools. The model never sees it")),
}
FORMS = {
    "prompt": ("name", "description", "prompt"),
    "limits": ("temperature", "conversation_max_tokens", "response_tokens", "context_count"),
    "scenario": ("chat_description", "agentname", "username"),
    "data": ("user_data",),
}


def texts(form: str, definition: Definition | None) -> dict[str, str]:
    """What the form's fields hold when it opens."""
    return {name: _as_text(getattr(definition, name, None)) for name in FORMS[form]}


def stamp(shown: dict[str, str]) -> str:
    """Travels in the form's id, to tell later which fields its admin changed."""
    return ".".join(map(fingerprint, shown.values()))


def changed_since(form_stamp: str, now: dict[str, str]) -> set[str]:
    return {name for name, old in zip(now, form_stamp.split("."), strict=False) if fingerprint(now[name]) != old}


def fields(session: AdminSession, form: str, definition: Definition | None) -> list[Label]:
    defaults, labels = session.operator_limits.defaults, []
    for name, text in texts(form, definition).items():
        hint = FIELDS[name].hint and _(
            FIELDS[name].hint, window=defaults.conversation_max_tokens, answer=defaults.response_tokens
        )
        if name == "prompt" and definition and len(definition.prompt) > MAX_TEXT:
            hint = _("Too long to show here. Leave this empty to keep it")
        field = inputs.text_input(name, text, FIELDS[name].length, required=name == "name")
        labels.append(inputs.labelled(_(TITLES[name]), field, hint))
    if form == "prompt":
        upload = discord.ui.FileUpload[Any](custom_id="file", required=False)
        labels.append(inputs.labelled(_("Or a file"), upload, _("For a long prompt. It replaces the text above")))
    return labels


def typed(interaction: Interaction, form: str) -> dict[str, str]:
    answers = submitted(interaction)
    return {name: (answers.get(name) or "").strip() for name in FORMS[form]}


async def values(interaction: Interaction, answers: dict[str, str]) -> dict[str, Any]:
    """The settings that these answers, and any uploaded prompt, stand for."""
    found = {}
    for name, text in answers.items():
        try:
            found[name] = _as_value(name, text)
        except InputError as error:
            raise InputError(f"{_(TITLES[name])}: {error}") from None
    if uploads := inputs.uploaded(interaction):
        found["prompt"] = await transfer.read_prompt(uploads[0])
    return found


def _as_text(value: Any) -> str:
    if value in (None, {}):
        return ""
    if isinstance(value, dict):
        indented = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        return indented if len(indented) <= MAX_TEXT else orjson.dumps(value).decode()
    return text if len(text := str(value)) <= MAX_TEXT else ""


def _as_value(name: str, text: str) -> Any:
    if not text and name != "name":
        return Definition.model_fields[name].default
    if name == "user_data":
        return _json_object(text)
    if name == "temperature":
        return text.replace(",", ".")
    return inputs.whole_number(text) if FIELDS[name].length == NUMBER_LENGTH else text


def _json_object(text: str) -> Json:
    try:
        return parse(RootModel[Json], text, "It").root
    except SetupError as error:
        raise InputError(
            _("Type a JSON object, such as {example}. {reason}", example='`{"shop": "north"}`', reason=error)
        ) from None
