"""One turn: call the model, run the tools that it asks for, and go round until it answers."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from parlour.config import Agent
from parlour.engine.fallback import Rounds, Sent
from parlour.engine.metering import MeteredCalls
from parlour.engine.prompt import Briefing, Material, tokens_of_tools
from parlour.engine.results import with_images
from parlour.engine.trace import NO_TRACE, Trace
from parlour.messages import File, Message, ToolCall, tokens_of
from parlour.providers import Demand, Model, Providers, Reply, Request, Working
from parlour.tools import Tool, ToolContext, run_call
from parlour.usage import Meter, Usage, unmetered

MAX_CALLS_PER_ROUND = 16
NO_BRIEFING = Briefing()


@dataclass(frozen=True, slots=True)
class End:
    """How an answer ended, and what it used."""

    finish: str  # "stop", "length" or "content_filter"
    model: str
    usage: Usage
    was_shortened: bool = False
    """Whether a budget left less room for the answer than the agent allows."""
    sent: Sent | None = field(default=None, compare=False, repr=False)


Event = str | Working | File | Message | End
"""Text as it arrives; a tool that has started; a file for the answer; a message to record; and, last, the end."""

Approve = Callable[[Tool, ToolCall], Awaitable[bool]]


async def only_unguarded(tool: Tool, call: ToolCall) -> bool:
    return not tool.approval


class Engine:
    """Answers a question with a model and its tools. It holds nothing about any conversation."""

    def __init__(self, providers: Providers) -> None:
        self._providers = providers

    async def within_context(self, agent: Agent, tools: Sequence[Tool]) -> Agent:
        """The agent with a window no larger than what its model's context leaves beside these tools."""
        request = Request(agent, Model.of(agent), [])
        context = self._providers.context(agent, request.model)
        limit = context.known_limit(request)
        if not limit and _shares_window(agent):
            limit = await context.prompt_limit(request, agent.conversation_max_tokens)
        if not limit or limit >= agent.conversation_max_tokens:
            return agent
        if context.takes_tools:
            limit = max(limit - tokens_of_tools([tool.spec for tool in tools]), limit // 2)
        return agent.model_copy(update={"conversation_max_tokens": limit})

    async def run(
        self,
        agent: Agent,
        history: Sequence[Message],
        *,
        before: int = 0,
        briefing: Briefing = NO_BRIEFING,
        tools: Sequence[Tool] = (),
        ctx: ToolContext | None = None,
        approve: Approve = only_unguarded,
        meter: Meter = unmetered,
        user: str = "",
        trace: Trace = NO_TRACE,
        demand: Demand | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Answers the end of `history`, which holds no system message and follows `before` tokens that are left out."""
        ctx = ctx or ToolContext({})
        material = Material(agent, history, before, briefing, [tool.spec for tool in tools])
        calls = MeteredCalls(self._providers, meter, trace)
        rounds = Rounds(self._providers, calls, material, user, demand)
        added: list[Message] = []
        needs_gap = False
        for rounds_left in range(agent.max_tool_rounds, -1, -1):
            async with aclosing(rounds.next(added, may_call=rounds_left > 0)) as events:
                async for event in events:
                    if isinstance(event, Reply):
                        reply = event
                        continue
                    if needs_gap and isinstance(event, str):
                        needs_gap = False
                        yield "\n\n"
                    yield event
            if not (reply.message.calls and rounds_left):
                break
            needs_gap = needs_gap or bool(reply.message.text)
            yield reply.message  # before the tools run, so that the record shows them even if the turn is cut off
            ctx.has_earlier_web_content = rounds.holds_web_content
            wanted = reply.message.calls
            attached_before = len(ctx.files)
            vetted = [await _vet(index, call, tools, approve) for index, call in enumerate(wanted)]
            yield Working(", ".join(dict.fromkeys(tool.name for tool in vetted if isinstance(tool, Tool))))
            results = await asyncio.gather(
                *(_result(tool, call, ctx, trace) for tool, call in zip(vetted, wanted, strict=True))
            )
            if ctx.images_for_model:
                results[-1] = await with_images(results[-1], ctx.images_for_model)
                ctx.images_for_model.clear()
            added += [reply.message, *results]
            for result in results:
                yield _for_the_record(result)
            for file in ctx.files[attached_before:]:
                yield file
        if reply.message.text.strip():
            yield _without_calls(reply.message)
        assert rounds.sent
        sent = replace(rounds.sent, added_tokens=tokens_of([*added, reply.message]))
        yield End(reply.finish, reply.model, calls.usage, calls.was_shortened, sent)


def _shares_window(agent: Agent) -> bool:
    """Whether notes, talk, pages or passages are measured out for it before its prompt is built."""
    return bool(agent.memory or agent.channel_messages or agent.links or agent.web_search or agent.retrieval)


def _without_calls(answer: Message) -> Message:
    """Calls that come after the last round are not run, so they are not recorded."""
    if answer.calls:
        return replace(answer, calls=(), opaque=None)
    return answer


async def _vet(index: int, call: ToolCall, tools: Sequence[Tool], approve: Approve) -> Tool | str | None:
    """The tool to run, the reason not to, or None for a tool that the agent does not have."""
    if index >= MAX_CALLS_PER_ROUND:
        return f"Not run: at most {MAX_CALLS_PER_ROUND} calls are allowed at once."
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool and not await approve(tool, call):
        return "Not run: the user did not approve this call."
    return tool


async def _result(vetted: Tool | str | None, call: ToolCall, ctx: ToolContext, trace: Trace) -> Message:
    if isinstance(vetted, str):
        trace.tool_ended(call, vetted)
        return Message("tool", vetted, call_id=call.id)
    result = await run_call(vetted, call, ctx, trace.tool_raised)
    trace.tool_ended(call, result)
    if vetted and vetted.recorded_as:
        return Message("tool", vetted.recorded_as, call_id=call.id, transient=result)
    return Message("tool", result, call_id=call.id)


def _for_the_record(result: Message) -> Message:
    return Message("tool", result.text, call_id=result.call_id)
