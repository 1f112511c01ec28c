"""What a conversation is made of, whichever provider or interface carries it."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]

BYTES_PER_TOKEN = 4
FRAMING_TOKENS = 4  # the role and separators around each message
IMAGE_TOKENS = 1100  # about what providers charge for an image of the size that Parlour sends


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


@dataclass(frozen=True, slots=True)
class File:
    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class ToolCall:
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

    def __post_init__(self) -> None:
        if not self.tokens:
            words = self.content + "".join(call.name + call.arguments for call in self.calls)
            self.tokens = FRAMING_TOKENS + estimate_tokens(words) + IMAGE_TOKENS * len(self.images)

    @property
    def content(self) -> str:
        """The text that the model reads."""
        return f"{self.context}\n\n{self.text}" if self.context and self.text else self.context or self.text
