"""What the three interfaces share: checking what they are handed, and what a turn gives back."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from parlour.config import Agent, Config
from parlour.config.loading import first_problem
from parlour.errors import InputError
from parlour.messages import File, Message
from parlour.storage.db.sql import storable
from parlour.usage import Usage

MAX_QUESTION_CHARACTERS = 1_000_000


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    model: str
    finish_reason: str
    """"stop", "length" or "content_filter"."""
    usage: Usage
    files: tuple[File, ...] = ()
    sources: tuple[str, ...] = ()


def question(text: object) -> Message:
    if not isinstance(text, str) or not text.strip():
        raise InputError("A message must be text, and not empty.")
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"A message can hold at most {MAX_QUESTION_CHARACTERS:,} characters.")
    return Message("user", storable(text))


def given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def new_agent(config: Config, **settings: Any) -> Agent:
    """An agent that a program defines. It has no id and no documents unless it is given them."""
    try:
        return config.new_agent(**{"id": "", "retrieval": False, "documents": None} | settings)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
