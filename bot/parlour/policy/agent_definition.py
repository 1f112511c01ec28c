"""An agent as a server's admin writes it. It has no place for a provider, a key, a path or a module."""

import unicodedata
from typing import TYPE_CHECKING, Annotated, Any, Self

import orjson
from pydantic import AliasChoices, Field, ValidationError, create_model, field_validator

from parlour.config import Agent, AgentSettings, Strict
from parlour.config.agents import FOR_ADMINS, MAX_FORM_TEXT
from parlour.config.display_names import is_readable
from parlour.config.loading import first_problem
from parlour.errors import InputError
from parlour.i18n import N_, _
from parlour.messages import Json
from parlour.storage.db.sql import storable

MAX_NAME = 64
MAX_PROMPT = 100_000
MAX_TEXT = MAX_FORM_TEXT
MAX_NESTING = 10

TITLES = {"name": N_("Name"), "prompt": N_("Prompt")} | {name: rule.title for name, rule in FOR_ADMINS.items()}


def _admins_field(name: str) -> tuple[Any, Any]:
    """The operator's field, within the admins' narrower type and bounds."""
    declared = AgentSettings.model_fields[name]
    rule = FOR_ADMINS[name]
    kind: Any = rule.type or declared.annotation
    default = declared.default
    if rule.inherited:
        kind = kind | None
        default = None
    bounds: dict[str, Any] = dict(rule.bounds)
    return Annotated[kind, *declared.metadata], Field(default, **bounds)


if TYPE_CHECKING:

    class _AdminSettings(Strict):
        def __getattr__(self, name: str) -> Any: ...

else:
    _AdminSettings = create_model(
        "AdminSettings", __base__=Strict, **{name: _admins_field(name) for name in FOR_ADMINS}
    )


class Definition(_AdminSettings):
    """A name, a prompt, and every setting that is declared for admins. None leaves a setting to `defaults`."""

    name: str = Field(validation_alias=AliasChoices("name", "id"))
    prompt: str = Field("", max_length=MAX_PROMPT)

    @field_validator("name")
    @classmethod
    def _quotable(cls, name: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", name).split())
        if not (is_readable(name) and len(name) <= MAX_NAME) or "`" in name:
            raise ValueError(_("A name takes 1 to {limit} visible characters, and no backtick.", limit=MAX_NAME))
        return name

    @field_validator("*")
    @classmethod
    def _tidy(cls, value: Any) -> Any:
        if isinstance(value, str):
            return storable(value).strip()
        return value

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
            raise InputError(_in_words(error)) from None

    @classmethod
    def like(cls, agent: Agent) -> Self:
        """One of the operator's agents, without its userData and its documents."""
        values = {name: getattr(agent, name) for name, rule in FOR_ADMINS.items() if rule.copied}
        values["description"] = agent.description[: bound("description", "max_length")]
        values["code"] = bool(agent.code)  # admins have the sandbox in place of hosted code
        return cls.of(name=agent.id, prompt=agent.prompt, **values)

    def changed(self, **changes: Any) -> Self:
        return self.of(**dict(self) | changes)

    def differences(self, other: "Definition") -> list[str]:
        return [name for name in TITLES if getattr(self, name) != getattr(other, name)]

    def as_json(self) -> Json:
        """With the keys of an agent in config.json, and the name first."""
        values = self.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=set(TITLES))
        return {"name": self.name} | values


def bound(name: str, kind: str) -> int | None:
    """A field's `ge`, `le` or `max_length`, if it has one."""
    for constraint in Definition.model_fields[name].metadata:
        if (limit := getattr(constraint, kind, None)) is not None:
            return int(limit)
    return None


def _in_words(error: ValidationError) -> str:
    """Pydantic speaks only English, so the bounds that a form lets an admin overstep are said here."""
    name, _colon, reason = first_problem(error).partition(": ")
    if name not in TITLES:
        return f"{name}: {reason}"
    if (highest := bound(name, "le")) is not None:
        reason = _("Type a number from 0 to {limit:,}.", limit=highest)
    elif bound(name, "ge") == 1:
        reason = _("Type a number above 0.")
    elif error.errors()[0]["type"] == "string_too_long" and (longest := bound(name, "max_length")):
        reason = _("It is longer than {limit:,} characters.", limit=longest)
    return f"{_(TITLES[name])}: {reason}"


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    if isinstance(value, dict):
        value = value.values()
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in value)


def quoted(name: str) -> str:
    """A name that Discord will show as it is."""
    return "`" + " ".join(name[:100].replace("`", "'").split()) + "`"
