"""Reads a function's types and docstring as a JSON schema, and checks a model's arguments against it."""

import inspect
import json
import re
import textwrap
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from parlour.errors import SetupError, ToolError
from parlour.messages import Json
from parlour.tools.context import ToolContext
from parlour.tools.mcp_schemas import SchemaTooLargeError, repair

MAX_PROBLEMS = 10

_ARGS_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:\n*[ \t]+.*\n?)+)", re.MULTILINE)
_ARGUMENT = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n+[ \t]+.*)*)", re.MULTILINE)


class _WithoutTitles(GenerateJsonSchema):
    """A title repeats the argument's name, and every request would pay for it."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Signature:
    """The description and arguments of a function that is used as a tool."""

    def __init__(self, function: Callable[..., object], name: str) -> None:
        self.description, notes = _read_docstring(inspect.getdoc(function) or "")
        self._context_names: list[str] = []
        self._none_by_default: list[str] = []
        try:
            fields = self._fields(function, notes)
            self._model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            self.schema = _offered(self._model.model_json_schema(schema_generator=_WithoutTitles))
        except (PydanticUserError, NameError, TypeError, SchemaTooLargeError) as error:
            reason = str(error).splitlines()[0].partition(". ")[0]
            raise SetupError(f'The arguments of the tool "{name}" cannot be described to a model: {reason}') from None

    def bind(self, arguments: Json, ctx: ToolContext) -> dict[str, Any]:
        """The keyword arguments to call the function with."""
        # The schema of `city: str = None` shows null as the default, so a model may send that.
        given = {key: value for key, value in arguments.items() if not (value is None and key in self._none_by_default)}
        try:
            values = self._model.model_validate_json(json.dumps(given))  # a strict type takes a date only from JSON
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:MAX_PROBLEMS]]
            raise ToolError(f"Invalid arguments. {'; '.join(problems)}") from None
        return {key.removeprefix("arg_"): value for key, value in values} | dict.fromkeys(self._context_names, ctx)

    def _fields(self, function: Callable[..., object], notes: dict[str, str]) -> dict[str, Any]:
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f'"{name}" must be an ordinary named parameter')
            hint = hints.get(name, ToolContext if name == "ctx" else Any)
            if hint in (ToolContext, ToolContext | None):
                self._context_names.append(name)
                continue
            # The prefix frees names that pydantic keeps for itself, such as `json` and `schema`.
            field = Field(alias=name, description=notes[name]) if name in notes else Field(alias=name)
            default = ... if parameter.default is parameter.empty else parameter.default
            if default is None:
                self._none_by_default.append(name)
            fields[f"arg_{name}"] = (Annotated[hint, field], default)
        return fields


def _offered(schema: Json) -> Json:
    """Providers refuse the schema that pydantic gives a tuple, and with it the whole request."""
    del schema["title"]
    return repair(schema) if '"prefixItems"' in json.dumps(schema) else schema


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and what a Google-style `Args:` section says of each argument."""
    section = _ARGS_SECTION.search(text)
    if not section:
        return text, {}
    notes = {name: " ".join(note.split()) for name, note in _ARGUMENT.findall(textwrap.dedent(section[1]))}
    return text.replace(section[0], "").strip(), notes
