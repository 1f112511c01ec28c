"""One turn: call the model, run the tools that it asks for, and go round until it answers."""

import asyncio
import itertools
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from parlour.config import Agent
from parlour.engine import window
from parlour.errors import Fault, ProviderError
from parlour.i18n import _
from parlour.messages import FRAMING_TOKENS, File, Message, ToolCall, estimate_tokens
from parlour.providers import Providers, Reply, Request, Working
from parlour.tools import Tool, ToolContext, run_call
from parlour.usage import Meter, Usage, unmetered

MAX_CALLS_PER_ROUND = 16
MAX_TRIMS = 6


@dataclass(frozen=True, slots=True)
class End:
    finish: str  # "stop", "length" or "content_filter"
    model: str
    usage: Usage


Event = str | Working | File | Message | End
"""Text as it arrives; a tool that has started; a file for the answer; a message to record; and, last, the end."""

Approve = Callable[[Tool, ToolCall], Awaitable[bool]]


async def only_unguarded(tool: Tool, call: ToolCall) -> bool:
    return not tool.approval


@dataclass
class _Run:
    agent: Agent
    model: str
    history: Sequence[Message]
    before: int
    tools: Sequence[Tool]
    meter: Meter
    user: str
    added: list[Message] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    limit: int = 0
    has_spoken: bool = False

    def __post_init__(self) -> None:
        specs = "".join(json.dumps([t.name, t.spec.description, t.spec.parameters]) for t in self.tools)
        self.fixed_tokens = FRAMING_TOKENS + estimate_tokens(self.agent.prompt + self.agent.chat_description + specs)

    def earlier(self) -> list[Message]:
        room = self.limit - self.fixed_tokens
        return window.select(self.history, room, before=self.before, count=self.agent.context_count)


class Engine:
    """Holds nothing about any conversation."""

    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        self._proven_limits: dict[tuple[str, str], int] = {}

    async def run(
        self,
        agent: Agent,
        history: Sequence[Message],
        *,
        before: int = 0,
        tools: Sequence[Tool] = (),
        ctx: ToolContext | None = None,
        approve: Approve = only_unguarded,
        meter: Meter = unmetered,
        user: str = "",
    ) -> AsyncGenerator[Event, None]:
        """Answers the end of `history`, which holds no system message and follows `before` tokens that are left out."""
        ctx = ctx or ToolContext({})
        run = _Run(agent, agent.model, history, before, tools, meter, user)
        proven = self._proven_limits.get((agent.provider, agent.model), agent.conversation_max_tokens)
        run.limit = min(agent.conversation_max_tokens, proven)

        for rounds_left in range(agent.max_tool_rounds, -1, -1):
            async with aclosing(self._round(run, may_call=rounds_left > 0)) as events:
                async for event in events:
                    if isinstance(event, Reply):
                        reply = event
                    else:
                        yield event
            if not (reply.message.calls and rounds_left):
                break

            yield reply.message  # before the tools run, so that the record shows them even if the turn is cut off
            calls, attached = reply.message.calls, len(ctx.files)
            vetted = [await _vet(index, call, tools, approve) for index, call in enumerate(calls)]
            yield Working(", ".join(dict.fromkeys(tool.name for tool in vetted if isinstance(tool, Tool))))
            results = await asyncio.gather(*map(_result, vetted, calls, itertools.repeat(ctx)))
            run.added += [reply.message, *results]
            for result in results:
                yield result
            for file in ctx.files[attached:]:
                yield file

        if reply.message.text.strip():
            yield replace(reply.message, calls=(), opaque=None) if reply.message.calls else reply.message
        yield End(reply.finish, reply.model, run.usage)

    async def _round(self, run: _Run, may_call: bool) -> AsyncGenerator[str | Working | File | Reply, None]:
        """One reply, from a shorter window or the fallback model if it must be."""
        for attempt in itertools.count(1):
            earlier = run.earlier()
            request = Request(
                run.agent, run.model, earlier + run.added, [t.spec for t in run.tools], may_call, run.user
            )
            sent = run.fixed_tokens + sum([message.tokens for message in request.messages])
            pieces: list[str] = []
            try:
                async with aclosing(self._call(run, request, sent, pieces)) as events:
                    async for event in events:
                        yield event
            except ProviderError as error:
                if pieces:
                    raise
                self._recover(run, error, sent, can_trim=attempt <= MAX_TRIMS and not window.is_one_turn(earlier))
            else:
                if window.SMALLEST_CACHED_ROOM <= run.limit < run.agent.conversation_max_tokens:
                    self._proven_limits[run.agent.provider, run.model] = run.limit
                return

    async def _call(
        self, run: _Run, request: Request, sent: int, pieces: list[str]
    ) -> AsyncGenerator[str | Working | File | Reply, None]:
        """One metered call. A call that is stopped or cut off reports nothing, and is charged by estimate."""
        async with run.meter(run.agent.provider, run.model, self._providers.most(request, sent)) as charge:
            reported, hosted_calls = None, 0
            try:
                async with aclosing(self._providers.stream(request)) as events:
                    async for event in events:
                        if isinstance(event, str):
                            if run.has_spoken and not pieces:
                                yield "\n\n"
                            pieces.append(event)
                        elif isinstance(event, Working):
                            hosted_calls += 1
                        elif isinstance(event, Reply) and (reported := event.usage):
                            _correct(event.message, request, sent, reported)
                        yield event
            except ProviderError:
                reported = None if pieces or hosted_calls else Usage()
                raise
            finally:
                charge.used = reported or Usage(sent, estimate_tokens("".join(pieces)), extra_calls=hosted_calls)
                run.usage += charge.used
                run.has_spoken |= bool(pieces)

    def _recover(self, run: _Run, error: ProviderError, sent: int, can_trim: bool) -> None:
        if error.fault is Fault.OVERFLOW:
            if not can_trim:
                raise ProviderError(_("That is too long for this model. Send something shorter."), Fault.REJECTED)
            run.limit = min(run.limit, sent) * 2 // 3
        elif error.fault is Fault.DOWN and run.agent.fallback_model not in (None, run.model):
            run.model = run.agent.fallback_model or run.model
        else:
            raise error


def _correct(answer: Message, request: Request, estimated: int, usage: Usage) -> None:
    """Books the error of the window's estimate on its newest message, so that the sum follows the real count."""
    only_text = not usage.extra_calls and not any(message.images for message in request.messages)
    if only_text and estimated // 4 < usage.input < estimated * 4:
        answer.tokens = max(answer.tokens // 2, answer.tokens + usage.input - estimated)


async def _vet(index: int, call: ToolCall, tools: Sequence[Tool], approve: Approve) -> Tool | str | None:
    """The tool to run, the reason not to, or None for a tool that the agent does not have."""
    if index >= MAX_CALLS_PER_ROUND:
        return f"Not run: at most {MAX_CALLS_PER_ROUND} calls are allowed at once."
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool and not await approve(tool, call):
        return "Not run: the user did not approve this call."
    return tool


async def _result(vetted: Tool | str | None, call: ToolCall, ctx: ToolContext) -> Message:
    return Message("tool", vetted if isinstance(vetted, str) else await run_call(vetted, call, ctx), call_id=call.id)
