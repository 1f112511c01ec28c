"""What a conversation is made of, whichever provider or interface carries it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]


class Origin(StrEnum):
    """What asked a question."""

    MESSAGE = "message"
    COMMAND = "command"  # or a button
    SCHEDULE = "schedule"
    PROGRAM = "program"  # Python or the terminal


BYTES_PER_TOKEN = 4
FRAMING_TOKENS = 4  # the role and separators around each message
IMAGE_TOKENS = 1100  # about what providers charge for an image of the size that Parlour sends


def tokens_of(messages: Iterable["Message"]) -> int:
    return sum([message.tokens for message in messages])


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def paragraphs(*texts: str) -> str:
    """Joins the texts that are not empty, with a blank line between them."""
    return "\n\n".join(filter(None, texts))


@dataclass(frozen=True, slots=True)
class File:
    """A file's name, type and bytes."""

    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str  # JSON as the model wrote it, which may be broken


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """What a model is told about a tool."""

    name: str
    description: str
    parameters: Json


@dataclass(slots=True)
class Message:
    """One question, answer or tool result."""

    role: Role
    text: str
    context: str = ""
    """Goes to the model ahead of `text` but is not the member's own words: a quote, a file's text, a name."""
    images: tuple[File, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """On a tool's result, the call that it answers."""
    opaque: Json | None = None
    """Fields that a provider wants back. The provider layer marks them with their origin and alone reads them."""
    tokens: int = 0
    """Its share of the window. Estimated when left out."""
    transient: str = ""
    """Goes ahead of the rest in one turn's requests only. It is never stored, so no later request repeats it."""
    from_web: bool = False
    """Whether it holds text from the web, or was written in a turn that read some."""

    def __post_init__(self) -> None:
        if not self.tokens:
            words = self.content + "".join(call.name + call.arguments for call in self.calls)
            self.tokens = FRAMING_TOKENS + estimate_tokens(words) + IMAGE_TOKENS * len(self.images)

    @property
    def content(self) -> str:
        """The text that the model reads."""
        if not (self.context or self.transient):
            return self.text
        return paragraphs(self.transient, self.context, self.text)
