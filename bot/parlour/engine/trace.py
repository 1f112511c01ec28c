"""Lets a programmer watch the inside of a turn."""

from parlour.messages import ToolCall
from parlour.providers import Reply, Request


class Trace:
    """Is told of each call to the model and to a tool. This base class ignores them: override what you need."""

    def sent(self, request: Request) -> None:
        """The model is about to be called."""

    def replied(self, reply: Reply) -> None:
        """The model has answered, or has asked for tools."""

    def tool_raised(self, call: ToolCall, error: BaseException) -> None:
        """A tool raised an exception that stays hidden from the model."""

    def tool_ended(self, call: ToolCall, result: str) -> None:
        """`result` is what the model is told, also when the tool failed or was not run."""


NO_TRACE = Trace()
