"""The errors that Parlour raises. Each message is written for the person who will read it."""

import traceback
from dataclasses import dataclass, field
from enum import StrEnum


class ParlourError(Exception):
    """Something went wrong that the message explains."""


class SetupError(ParlourError):
    """The config, the environment or a file that they name is wrong."""


class NotFoundError(ParlourError, LookupError):
    """No such agent, conversation, assistant or document."""


class InputError(ParlourError, ValueError):
    """What was handed in cannot be used: it is malformed, or past a limit."""


class RefusedError(ParlourError):
    """An access rule or a budget forbids it."""


class BusyError(RefusedError):
    """Too many questions came at once, or the bot is stopping. The same question would be answered later."""


class StorageError(ParlourError):
    """The database or a user file cannot be read or written."""


class ToolError(ParlourError):
    """Raise this in a tool to tell the model what went wrong. Any other exception stays hidden from it."""


class Fault(StrEnum):
    """Why a provider gave no answer, by what can be done about it."""

    DOWN = "down"  # unreachable, overloaded, stalled or cut off: try later, or try the fallback model
    SETUP = "setup"  # key, credit or model name: only the operator can fix it
    OVERFLOW = "overflow"  # the request was longer than the model's context
    REJECTED = "rejected"  # this question will never be accepted: filtered, or an image for a text model
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class FailedCall:
    """What a provider said about a call that failed. Its words may quote a member, so only the operator sees them."""

    provider: str
    model: str
    status: int | None
    words: str = field(repr=False)


class ProviderError(ParlourError):
    """A model call failed. The message holds no key and no conversation text."""

    def __init__(self, message: str, fault: Fault = Fault.OTHER, call: FailedCall | None = None) -> None:
        super().__init__(message)
        self.call = call
        self.reference: str | None = None
        """What `parlour explain` knows it by."""
        self.fault = fault


def outline(error: BaseException) -> str:
    """An exception's type and frames, for the log. Its message is left out, since it may quote a member."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in frames]
    return "\n".join([type(error).__qualname__, *lines])
