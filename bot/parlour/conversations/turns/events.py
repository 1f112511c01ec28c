"""What a turn tells whoever listens to it."""

from dataclasses import dataclass, field

from parlour.engine import Sent, Working
from parlour.messages import File, Message, ToolCall
from parlour.tools.context import Receipt
from parlour.tools.sources import Source
from parlour.usage import Usage

STOPPED = "stopped"


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the asker should know about this answer, such as a part that was left out."""

    text: str


@dataclass(frozen=True, slots=True)
class Rewritten:
    """Takes the place of all text so far, some of which turned out to be the model's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a turn ended. It is the last event, and comes once the turn is stored."""

    text: str = ""
    finish: str = STOPPED
    """One of "stop", "length", "content_filter" and "stopped"."""
    error: Exception | None = None
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    files: tuple[File, ...] = ()
    sources: tuple[Source, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    last_message: Message | None = None
    """The end of the answer, which no earlier step has recorded."""
    was_shortened: bool = False
    """Whether a budget allowed a shorter answer than the agent does."""
    has_begun: bool = False
    """Whether the model wrote anything or called a tool."""
    sent: Sent | None = field(default=None, compare=False, repr=False)
    """None unless the model ended the answer."""

    @property
    def is_whole(self) -> bool:
        """Whether the model ended the answer itself."""
        return self.finish != STOPPED and self.error is None

    @property
    def is_cut(self) -> bool:
        """Whether there is a text that could be continued."""
        return bool(self.text.strip()) and (self.finish == "length" or not self.is_whole)


Event = str | Working | Rewritten | Notice | Outcome
"""Text as it arrives, a tool that has started, a correction, a notice, and last the outcome."""


@dataclass(frozen=True, slots=True)
class ApprovalNeeded:
    """A tool waits for the asker's Confirm."""

    number: int
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ApprovalEnded:
    """The asker has decided, or the time for it has run out."""


@dataclass(frozen=True, slots=True)
class Ended:
    """A member's turn is over, and stored."""

    outcome: Outcome
    is_withheld: bool
    """Nothing of it is to be shown: a refusal is no answer, and a Retry that fails keeps the earlier one."""
    can_retry: bool


ScreenEvent = str | Working | Rewritten | Notice | ApprovalNeeded | ApprovalEnded | Ended
