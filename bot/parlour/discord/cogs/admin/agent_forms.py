"""The forms that edit an agent. A form holds five fields at most, so there are several."""

from typing import Any, get_args

import discord
import orjson
from pydantic import RootModel

from parlour.admin import transfer
from parlour.admin.session import AdminSession
from parlour.config import parse
from parlour.config.agents import FOR_ADMINS
from parlour.discord.cogs.admin import inputs
from parlour.discord.cogs.admin.inputs import NUMBER_LENGTH, Label, fingerprint
from parlour.discord.ui.actions import Interaction, submitted
from parlour.errors import InputError, SetupError
from parlour.i18n import _
from parlour.messages import Json
from parlour.policy.agent_definition import MAX_NAME, MAX_TEXT, TITLES, Definition, bound


def _declared(form: str) -> tuple[str, ...]:
    return tuple(name for name, rule in FOR_ADMINS.items() if rule.control == form)


FORMS = {form: _declared(form) for form in ("limits", "channel", "scenario", "data")}
FORMS["prompt"] = ("name", *_declared("prompt"), "prompt")


def texts(form: str, definition: Definition | None) -> dict[str, str]:
    """What the form's fields hold when it opens."""
    return {name: _as_text(getattr(definition, name, None)) for name in FORMS[form]}


def fingerprints(shown: dict[str, str]) -> str:
    """They go into the form's id, to tell later which fields the admin changed."""
    return ".".join(map(fingerprint, shown.values()))


def changed_since(opened_with: str, now: dict[str, str]) -> set[str]:
    """The fields whose text no longer has the fingerprint that it had when the form opened."""
    return {name for name, old in zip(now, opened_with.split("."), strict=False) if fingerprint(now[name]) != old}


def fields(session: AdminSession, form: str, definition: Definition | None, shown: dict[str, str]) -> list[Label]:
    labels = []
    for name, text in shown.items():
        field = inputs.text_input(name, text, _length(name), required=name == "name")
        labels.append(inputs.labelled(_(TITLES[name]), field, _hint(session, name, definition)))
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


def _holds(name: str, kind: type) -> bool:
    annotation = Definition.model_fields[name].annotation
    return kind in (annotation, *get_args(annotation))


def _length(name: str) -> int:
    if name == "name":
        return MAX_NAME
    if _holds(name, int) or _holds(name, float):
        return NUMBER_LENGTH
    return min(bound(name, "max_length") or MAX_TEXT, MAX_TEXT)


def _hint(session: AdminSession, name: str, definition: Definition | None) -> str:
    if name == "name":
        return ""
    if name != "prompt":
        return _(FOR_ADMINS[name].hint, default=getattr(session.operator_limits.defaults, name))
    if definition and len(definition.prompt) > MAX_TEXT:
        return _("Too long to show here. Leave this empty to keep it")
    return _("Who the agent is, and how it should answer")


def _as_text(value: Any) -> str:
    if value in (None, {}):
        return ""
    if isinstance(value, dict):
        indented = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        if len(indented) <= MAX_TEXT:
            return indented
        return orjson.dumps(value).decode()
    if len(str(value)) > MAX_TEXT:
        return ""
    return str(value)


def _as_value(name: str, text: str) -> Any:
    field = Definition.model_fields[name]
    if not text and not field.is_required():
        return field.default
    if field.annotation == Json:
        return _json_object(text)
    if _holds(name, float):
        return text.replace(",", ".")
    if _holds(name, int):
        return inputs.whole_number(text)
    return text


def _json_object(text: str) -> Json:
    try:
        return parse(RootModel[Json], text, "It").root
    except SetupError as error:
        raise InputError(
            _("Type a JSON object, such as {example}. {reason}", example='`{"shop": "north"}`', reason=error)
        ) from None
