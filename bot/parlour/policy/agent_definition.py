"""An agent as a server's admin writes it. It has no place for a provider, an address, a key, a path or a module."""

import unicodedata
from typing import Annotated, Any, Self

import orjson
from pydantic import AliasChoices, Field, StringConstraints, ValidationError, field_validator

from parlour.config import Agent, Strict
from parlour.config.base import Name
from parlour.config.loading import first_problem
from parlour.errors import InputError
from parlour.i18n import N_, _
from parlour.messages import Json
from parlour.storage.db.sql import storable

MAX_NAME = 64
MAX_DESCRIPTION = 200
MAX_PROMPT = 100_000
MAX_TEXT = 4000  # what a field of a form holds
MAX_TOOLS = 120
MAX_NESTING = 10
MAX_TEMPERATURE = 2
MAX_CONTEXT_COUNT = 1000
JOINERS = "\u200c\u200d"  # invisible, but part of Persian words and of emoji

TITLES = {
    "name": N_("Name"),
    "description": N_("Description"),
    "prompt": N_("Prompt"),
    "model": N_("Model"),
    "temperature": N_("Temperature"),
    "conversation_max_tokens": N_("Conversation tokens"),
    "response_tokens": N_("Answer tokens"),
    "context_count": N_("Messages remembered"),
    "username": N_("The member's name"),
    "agentname": N_("The agent's name"),
    "chat_description": N_("Scenario"),
    "tools": N_("Tools"),
    "code": N_("Run code"),
    "retrieval": N_("Search documents"),
    "user_data": N_("userData"),
}

ShortText = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME)]


class Definition(Strict):
    """None leaves a setting to the operator's default. The keys are those of an agent in config.json."""

    name: str = Field(validation_alias=AliasChoices("name", "id"))
    description: str = Field("", max_length=MAX_DESCRIPTION)
    prompt: str = Field("", max_length=MAX_PROMPT)
    model: Name | None = None
    temperature: float | None = Field(None, ge=0, le=MAX_TEMPERATURE)
    conversation_max_tokens: int | None = Field(None, ge=1)
    response_tokens: int | None = Field(None, ge=1)
    context_count: int | None = Field(None, ge=0, le=MAX_CONTEXT_COUNT)
    username: ShortText | None = None
    agentname: ShortText | None = None
    chat_description: str = Field("", max_length=MAX_TEXT)
    tools: tuple[Name, ...] = Field((), max_length=MAX_TOOLS)
    code: bool = False
    retrieval: bool = False
    user_data: Json = {}

    @field_validator("name")
    @classmethod
    def _quotable(cls, name: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", name).split())
        visible = "".join(character for character in name if character not in JOINERS)
        if not (visible.strip() and visible.isprintable() and len(name) <= MAX_NAME) or "`" in name:
            raise ValueError(_("A name takes 1 to {limit} visible characters, and no backtick.", limit=MAX_NAME))
        return name

    @field_validator("description", "prompt", "chat_description")
    @classmethod
    def _tidy(cls, text: str) -> str:
        return storable(text).strip()

    @field_validator("user_data")
    @classmethod
    def _small(cls, data: Json) -> Json:
        if _is_deeper(data, MAX_NESTING):
            raise ValueError(_("It is nested more than {limit} levels deep.", limit=MAX_NESTING))
        try:
            text = orjson.dumps(data).decode()
        except orjson.JSONEncodeError:
            text = "null"
        if orjson.loads(text) != data:
            raise ValueError(_("It holds a number or a character that cannot be stored. Put long numbers in quotes."))
        if len(text) > MAX_TEXT:
            raise ValueError(_("It is longer than {limit:,} characters.", limit=MAX_TEXT))
        return data

    @classmethod
    def of(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            field, _colon, reason = first_problem(error).partition(": ")
            reason = _expected().get(field, reason)
            raise InputError(f"{_(TITLES[field]) if field in TITLES else field}: {reason}") from None

    @classmethod
    def like(cls, agent: Agent) -> Self:
        """One of the operator's agents, without its userData and its documents."""
        values = {name: getattr(agent, name) for name in cls.model_fields.keys() - {"name", "user_data", "retrieval"}}
        return cls.of(
            **values | {"name": agent.id, "description": agent.description[:MAX_DESCRIPTION], "code": bool(agent.code)}
        )

    def changed(self, **changes: Any) -> Self:
        return self.of(**dict(self) | changes)

    def differences(self, other: "Definition") -> list[str]:
        return [name for name, value in self if value != getattr(other, name)]

    def as_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=set(TITLES))


def _expected() -> dict[str, str]:
    """For the bounds that a form lets an admin overstep, since pydantic speaks only English."""
    positive = _("Type a number above 0.")
    return {
        "prompt": _("It is longer than {limit:,} characters.", limit=MAX_PROMPT),
        "temperature": _("Type a number from 0 to {limit:,}.", limit=MAX_TEMPERATURE),
        "conversation_max_tokens": positive,
        "response_tokens": positive,
        "context_count": _("Type a number from 0 to {limit:,}.", limit=MAX_CONTEXT_COUNT),
    }


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper(child, levels - 1) for child in children)


def quoted(name: str) -> str:
    """A name that Discord will show as it is."""
    return "`" + " ".join(name[:100].replace("`", "'").split()) + "`"
