"""What every part of config.json is built from."""

import difflib
import unicodedata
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


def _nameable(path: Path) -> Path:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in str(path).strip()):
        raise ValueError("the path holds a control character. In JSON, write each \\ as \\\\ or as /.")
    return path


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
AgentId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
FilePath = Annotated[Path, AfterValidator(_nameable)]
Count = Annotated[int, Field(ge=0)]


class Strict(BaseModel):
    """Keys are camelCase in JSON and snake_case in Python. An unknown one is an error that names the nearest."""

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
        for key in data.keys() - cls.model_fields.keys() - set(cls.json_keys()) if isinstance(data, dict) else ():
            known = {name.lower(): name for name in cls.json_keys()}
            nearest = known[difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]]
            raise ValueError(f'unknown key "{key}". Did you mean "{nearest}"?')
        return data
