"""What the three interfaces share: the agents that a program defines, and what a turn gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import ValidationError

from parlour.config import Agent, Config
from parlour.config.loading import BUILT_IN_PROVIDERS, first_problem, suggestion
from parlour.conversations.turns.events import Outcome
from parlour.errors import InputError
from parlour.messages import File
from parlour.tools.sources import Source
from parlour.usage import Usage


@dataclass(frozen=True, slots=True)
class Answer:
    """A finished answer, and what it used."""

    text: str
    model: str
    finish_reason: str
    """"stop", "length" or "content_filter"."""
    usage: Usage
    files: tuple[File, ...] = ()
    sources: tuple[str, ...] = ()
    citations: tuple[Source, ...] = ()
    """The same sources, each with the numbers that the text cites it by."""
    notices: tuple[str, ...] = ()
    """What was left out, and what tools did."""

    @classmethod
    def of(cls, outcome: Outcome, notices: Sequence[str]) -> Self:
        return cls(
            outcome.text,
            outcome.model,
            outcome.finish,
            outcome.usage,
            outcome.files,
            sources=tuple(map(str, outcome.sources)),
            citations=outcome.sources,
            notices=(*notices, *(receipt.text for receipt in outcome.receipts)),
        )


def given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def check_provider(config: Config, name: str) -> None:
    known = [*BUILT_IN_PROVIDERS, *config.file.providers]
    if name not in known:
        raise InputError(f'provider: there is none called "{name}".{suggestion(name, known)}')


def new_agent(config: Config, **settings: Any) -> Agent:
    """An agent that a program defines. It has no id and no documents unless it is given them."""
    try:
        return config.new_agent(**{"id": "", "retrieval": False, "documents": None} | settings)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
