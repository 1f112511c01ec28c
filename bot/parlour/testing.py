"""For testing your own tools and programs: a scripted model and a tool context. Neither needs a key or a network."""

import json
import re
import uuid
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from typing import NoReturn, Self

from pydantic_core import to_jsonable_python

from parlour.api import resources
from parlour.api.answers import Answer, new_agent
from parlour.api.asking import TurnOptions, ask, final_answer
from parlour.api.conversation import OpenConversation
from parlour.api.questions import Attachments, question
from parlour.config import Agent, Config, config_path
from parlour.config.providers import KeyedProvider
from parlour.engine import Approve, Trace, only_unguarded
from parlour.errors import Fault, ProviderError
from parlour.messages import Message, ToolCall, tokens_of
from parlour.providers import Progress, Providers, Reply, Request
from parlour.providers.endpoints import Endpoint, resolve
from parlour.tools import Channel, Tool, ToolContext
from parlour.tools.context import blank_user_data
from parlour.usage import Usage

__all__ = ["ScriptedModel", "call", "tool_context"]

Step = str | ToolCall | Sequence[ToolCall] | Exception
"""An answer, one or several calls of tools, or an error to raise."""


def call(tool: Tool | str, /, **arguments: object) -> ToolCall:
    """A step in which the model calls a tool."""
    name = tool if isinstance(tool, str) else tool.name
    return ToolCall("", name, json.dumps(arguments, default=to_jsonable_python))


def tool_context(user_data: object = None, *, channel: Channel | None = None) -> ToolContext:
    """For calling a handler directly. A dict adds to the keys that every handler gets, as in a real turn."""
    if user_data is None or type(user_data) is dict:
        return ToolContext(blank_user_data() | (user_data or {}), channel)
    return ToolContext(user_data, channel)


class ScriptedModel:
    """Replies with its steps, one for each request. A step may be a function of the request that returns one.

    Inside `with model:`, it replaces every provider of ConversationManager, ContextualChat and setup_assistant.
    """

    def __init__(self, *steps: Step | Callable[[Request], Step]) -> None:
        self.requests: list[Request] = []
        """What it was sent. Each has `instructions`, `messages` and `tools`."""
        self.tool_results: list[str] = []
        """What it was told in answer to its calls, in their order."""
        self._steps = deque(steps)
        self._open_calls: set[str] = set()
        self._conversation: OpenConversation | None = None

    def __enter__(self) -> Self:
        resources.stand_ins.append(self._providers)
        return self

    def __exit__(self, *_exception: object) -> None:
        resources.stand_ins.remove(self._providers)

    async def ask(
        self,
        text: str,
        tools: Iterable[Tool] = (),
        *,
        user_data: object = None,
        files: Attachments = (),
        approve: Approve = only_unguarded,
    ) -> Answer:
        """Runs a real turn with these tools. It reads no config, saves nothing, and continues the earlier ones.

        An exception that a turn would hide from the model is raised here.
        """
        if self._conversation is None:
            config = Config(config_path())
            self._conversation = OpenConversation(resources.Resources(config, stores=False), new_agent(config), None)
        self._conversation.pending.append(question(text, files))
        raised = _Raised()
        try:
            with self:
                return await final_answer(ask(self._conversation, TurnOptions(approve, list(tools), user_data, raised)))
        finally:
            if raised.errors:  # it explains more than whatever went wrong after it
                raise raised.errors[0]

    def _providers(self, config: Config) -> Providers:
        return _ScriptedProviders(config, self._reply)

    def _reply(self, request: Request) -> Message:
        self.requests.append(request)
        for message in request.messages:
            if message.call_id in self._open_calls:
                self.tool_results.append(message.transient or message.text)
        self._open_calls.clear()
        if not self._steps:
            raise AssertionError(f"The script has no step for request {len(self.requests)}. Add an answer to its end.")
        written = self._steps.popleft()
        step = written(request) if callable(written) else written
        if isinstance(step, Exception):
            raise step
        if isinstance(step, str):
            return Message("assistant", step)
        calls = [step] if isinstance(step, ToolCall) else step
        own_calls = tuple(ToolCall(f"call_{uuid.uuid4().hex}", each.name, each.arguments) for each in calls)
        self._open_calls = {each.id for each in own_calls}
        return Message("assistant", "", calls=own_calls)


class _Raised(Trace):
    def __init__(self) -> None:
        self.errors: list[BaseException] = []

    def tool_raised(self, call: ToolCall, error: BaseException) -> None:
        self.errors.append(error)


class _ScriptedProviders(Providers):
    """Gives the script's replies, and connects to nothing."""

    def __init__(self, config: Config, reply: Callable[[Request], Message]) -> None:
        super().__init__(config)
        self._reply = reply

    def endpoint(self, provider: str) -> Endpoint:
        nowhere = KeyedProvider.model_validate({"base_url": "http://scripted.invalid/v1"})
        return resolve(Config(self._config.path), {"openai": nowhere}, "openai")

    def validate(self, agent: Agent) -> None:
        """No key is needed."""

    async def warm(self, agent: Agent) -> None:
        """There is nothing to wait for."""

    async def stream(self, request: Request, progress: Progress | None = None) -> AsyncGenerator[str | Reply, None]:
        message = self._reply(request)
        for word in re.findall(r"\s*\S+|\s+", message.text):
            yield word
        usage = Usage(tokens_of(request.messages), message.tokens, dollars=0)
        yield Reply(message, "stop", usage, request.model.name)

    async def _connect(self, endpoint: Endpoint, model: str) -> NoReturn:
        raise ProviderError("A scripted model only answers and calls tools.", Fault.SETUP)
