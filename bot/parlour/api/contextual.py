"""ContextualChat: a scenario between two named speakers, with a short memory for each key."""

import asyncio
import inspect
import time
from collections import OrderedDict
from collections.abc import Awaitable, Hashable, Sequence
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

from parlour.api.answers import new_agent
from parlour.api.questions import question
from parlour.api.resources import Resources
from parlour.config import Api, Config, config_path, load_environment
from parlour.config.agents import DEFAULT_MODEL
from parlour.config.providers import KeyedProvider
from parlour.conversations.turns.events import Outcome
from parlour.conversations.turns.request import TurnRequest
from parlour.errors import InputError
from parlour.messages import Json, Message, Origin

T = TypeVar("T")
Context = list[dict[str, str]]


class Contexts(Protocol):
    """Where contexts are kept. Each method may be sync or async."""

    def get(self, key: Any, /) -> Context | Awaitable[Context | None] | None: ...

    def set(self, key: Any, messages: Context, /) -> object: ...

    def remove(self, key: Any, /) -> object: ...


class ContextManager:
    """Keeps contexts in memory, each until `timeout` seconds after its last turn."""

    def __init__(self, timeout: float = 300) -> None:
        self.timeout = timeout
        self._contexts: OrderedDict[Hashable, tuple[float, Context]] = OrderedDict()  # the oldest first

    def get(self, key: Hashable) -> Context:
        self._expire()
        return list(self._contexts[key][1]) if key in self._contexts else []

    def set(self, key: Hashable, messages: Context) -> None:
        self._contexts[key] = time.monotonic(), list(messages)
        self._contexts.move_to_end(key)
        self._expire()

    def remove(self, key: Hashable) -> None:
        self._contexts.pop(key, None)

    def _expire(self) -> None:
        cutoff = time.monotonic() - self.timeout
        while self._contexts and next(iter(self._contexts.values()))[0] <= cutoff:
            self._contexts.popitem(last=False)


class ContextualChat:
    """It reads no config.json and creates no file. Without `api_key` or `base_url`, the environment's are used."""

    def __init__(
        self,
        api_key: str | None = None,
        context_count: int = 6,
        username: str = "customer",
        agentname: str = "agent",
        chat_description: str | None = None,
        engine: str = DEFAULT_MODEL,
        temperature: float = 0.5,
        max_tokens: int = 2000,
        context_manager: Contexts | None = None,
        *,
        api: Api | None = None,
        base_url: str | None = None,
    ) -> None:
        load_environment()
        config = Config(config_path())
        self.context_manager: Contexts = ContextManager() if context_manager is None else context_manager
        self.agent = new_agent(
            config,
            context_count=context_count,
            username=username,
            agentname=agentname,
            chat_description=chat_description or "",
            model=engine,
            temperature=temperature,
            response_tokens=max_tokens,
            api=api,
        )
        provider = KeyedProvider.model_validate({"key": api_key, "base_url": base_url or None})
        self._resources = Resources(config, {"openai": provider}, stores=False)
        self._locks = WeakValueDictionary[Hashable, asyncio.Lock]()

    async def chat(self, context_key: Hashable, text: str) -> tuple[str, Json]:
        """The answer, and its model, finish reason and usage. A failed call leaves the context as it was."""
        asked = question(text)
        async with self._lock(context_key):
            context = list(await _settled(self.context_manager.get(context_key)) or ())
            outcome = await self._answer([*_latest(context, self.agent.context_count), asked])
            answer = outcome.text.strip()
            turn = [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]
            await _settled(self.context_manager.set(context_key, context + turn))
        used = outcome.usage
        usage = {"prompt_tokens": used.input, "completion_tokens": used.output, "total_tokens": used.tokens}
        return answer, {"model": outcome.model, "finish_reason": outcome.finish, "usage": usage}

    async def reset(self, context_key: Hashable) -> None:
        """Forgets a context, once its calls so far have ended."""
        async with self._lock(context_key):
            await _settled(self.context_manager.remove(context_key))

    def _lock(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def _answer(self, history: Sequence[Message]) -> Outcome:
        runtime = await self._resources.runtime()
        runtime.validate(self.agent)
        *_events, outcome = [
            event async for event in runtime.runner.run(TurnRequest(Origin.PROGRAM, self.agent, history))
        ]
        assert isinstance(outcome, Outcome)
        return outcome


async def _settled(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


def _latest(context: Context, count: int | None) -> list[Message]:
    latest = []
    for item in context if count is None else context[max(0, len(context) - count) :]:
        match item:
            case {"role": "user" | "assistant" as role, "content": str(content)}:
                latest.append(Message("user" if role == "user" else "assistant", content))
            case _:
                raise InputError('A context is a list of {"role": "user" or "assistant", "content": text}.')
    return latest
