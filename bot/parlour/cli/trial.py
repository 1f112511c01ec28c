"""One small real question to an agent, to see whether it can answer."""

from collections.abc import Sequence
from contextlib import aclosing

from parlour.cli.terminal.common import printable
from parlour.config import Agent
from parlour.conversations.turns.events import Rewritten
from parlour.conversations.turns.request import Recorder, TurnRequest
from parlour.conversations.turns.runner import TurnRunner
from parlour.errors import ParlourError, ProviderError, SetupError
from parlour.messages import Message, Origin
from parlour.tools import Tool

QUESTION = "Say hello in one short sentence."
ENOUGH_CHARACTERS = 200
SHOWN_CHARACTERS = 600  # of a provider's own words


class _ToolWantedError(Exception):
    """Ends the turn before a tool runs."""


class _NoTools(Recorder):
    async def add(self, message: Message) -> None:
        raise _ToolWantedError(message.calls[0].name)


async def ask(runner: TurnRunner, agent: Agent, tools: Sequence[Tool] = ()) -> str:
    """The start of the answer. It makes one call with the agent's own settings, and runs no tool."""
    agent = agent.model_copy(update={"fallback_model": None, "fallback_provider": None})  # they would hide a fault
    request = TurnRequest(Origin.PROGRAM, agent, [Message("user", QUESTION)], tools=tools, recorder=_NoTools())
    answer = ""
    try:
        async with aclosing(runner.run(request)) as events:
            async for event in events:
                if isinstance(event, str):
                    answer += event
                elif isinstance(event, Rewritten):
                    answer = event.text
                if len(answer.strip()) > ENOUGH_CHARACTERS:
                    break
    except _ToolWantedError as wanted:
        answer = f"(It asks for the tool {wanted}.)"
    if not answer.strip():
        raise SetupError(f'The model "{agent.model}" gave an empty answer. If it reasons first, raise responseTokens.')
    return _one_line(answer, ENOUGH_CHARACTERS)


def described(error: ParlourError) -> str:
    """The error and, since only the operator reads this, what the provider said."""
    if not (isinstance(error, ProviderError) and error.call and error.call.words):
        return str(error)
    status = f" (HTTP {error.call.status})" if error.call.status else ""
    return f"{error}\nDetails{status}: {_one_line(error.call.words, SHOWN_CHARACTERS)}"


def _one_line(text: str, length: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= length else line[: length - 1] + "…"
