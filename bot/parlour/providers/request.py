"""What goes into one call to a model, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from parlour.config import Agent
from parlour.messages import File, Message, ToolSpec
from parlour.usage import Usage

Finish = Literal["stop", "length", "content_filter"]


@dataclass(frozen=True, slots=True)
class Request:
    agent: Agent
    model: str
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


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    finish: Finish
    usage: Usage | None
    """None when the provider did not report it."""
    model: str


@dataclass(frozen=True, slots=True)
class Working:
    """A hosted tool has started: `code_interpreter`, `web_search` or `image_generation`."""

    tool: str


Output = str | File | Working
