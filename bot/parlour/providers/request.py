"""What goes into one call to a model, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from parlour.config import Agent
from parlour.messages import File, Message, ToolSpec
from parlour.providers.batching import Demand
from parlour.usage import Usage

Finish = Literal["stop", "length", "content_filter"]


@dataclass(frozen=True, slots=True)
class Model:
    """A provider, and the name of a model there."""

    provider: str
    name: str

    @classmethod
    def of(cls, agent: Agent) -> Self:
        return cls(agent.provider, agent.model)


def models_of(agent: Agent) -> list[Model]:
    """The agent's model, and then its fallback if it has one."""
    model = Model.of(agent)
    fallback = Model(agent.fallback_provider or agent.provider, agent.fallback_model or agent.model)
    if fallback == model:
        return [model]
    return [model, fallback]


@dataclass(frozen=True, slots=True)
class Request:
    """What one call asks of a model."""

    agent: Agent
    model: Model
    """The agent's model, or its fallback."""
    messages: Sequence[Message]
    """The window. It has no system message."""
    tools: Sequence[ToolSpec] = ()
    may_call: bool = True
    """When off, the tools are still sent, which keeps the prompt cache warm, but the model may not call them."""
    user: str = ""
    """A stable id. Only its hash is sent."""
    instructions: str = ""
    """The system prompt."""
    demand: Demand | None = None
    """Lets a busy bot read the answer in batches."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's whole answer to one call."""

    message: Message
    """Its text is what streamed, except for any reasoning that could be recognised only after it had streamed."""
    finish: Finish
    usage: Usage | None
    """None when the provider did not report it."""
    model: str
    """The model's name as the server gave it."""


@dataclass(frozen=True, slots=True)
class Working:
    """A hosted tool has started: `code_interpreter`, `web_search` or `image_generation`."""

    tool: str


@dataclass(slots=True)
class Progress:
    """How far a call has come. It shows what a call may have cost when it ends before its Reply."""

    accepted: bool = False
    """The server may be working on the request: it was sent, and has not been refused."""
    lost_attempts: int = 0
    """Earlier attempts at this call that were accepted, and then failed."""
    unseen_tokens: int = 0
    """An estimate of the reasoning and tool calls that have streamed. They are billed, but are no part of the text."""
    reasoning_allowance: int = 0
    """The most that the model may spend on reasoning, which some servers never stream."""
    usage: Usage | None = None
    """What the server has reported so far."""


Output = str | File | Working
