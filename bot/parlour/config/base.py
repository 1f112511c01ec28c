"""What every part of config.json is built from."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)
from pydantic.alias_generators import to_camel

NEAR = 0.75  # difflib's ratio: one slip in four letters


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one is a misspelling of."""
    spellings = {_bare(each): each for each in known}
    matches = difflib.get_close_matches(_bare(name), spellings, n=1, cutoff=NEAR)
    return spellings[matches[0]] if matches else None


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _nameable(path: Path) -> Path:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in str(path).strip()):
        raise ValueError("the path holds a control character. In JSON, write each \\ as \\\\ or as /.")
    return path


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
AgentId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
FilePath = Annotated[Path, AfterValidator(_nameable)]
Count = Annotated[int, Field(ge=0)]


class Strict(BaseModel):
    """Keys are camelCase in JSON and snake_case in Python. An unknown one is an error."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True, allow_inf_nan=False
    )

    @classmethod
    def json_keys(cls) -> list[str]:
        aliases = [field.validation_alias for field in cls.model_fields.values()]
        return [str(key) for alias in aliases for key in getattr(alias, "choices", [alias])]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.json_keys()
        for key in data:
            if key not in cls.model_fields and key not in known:
                raise ValueError(f'unknown key "{key}". {cls._advice(key)}')
        return data

    @classmethod
    def _advice(cls, key: str) -> str:
        if meant := nearest(key, cls.json_keys()):
            return f'Did you mean "{meant}"?'
        if _bare(key) in ("key", "apikey", "token", "bottoken", "discordtoken"):
            return "Keys and tokens go in .env."
        return f"The keys here are {', '.join(cls.json_keys())}."
