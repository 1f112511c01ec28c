"""The one way from a question to a stored answer, for Discord, the terminal, Python and the clock."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial

from parlour.conversations.turns.earlier_sources import earlier_sources
from parlour.conversations.turns.events import STOPPED, Event, Notice, Outcome, Rewritten
from parlour.conversations.turns.request import Feature, TurnRequest
from parlour.engine import Briefing, End, Engine, Working
from parlour.errors import Fault, ProviderError
from parlour.messages import File, Message, Origin, ToolCall
from parlour.tools import Tool, Toolbox, ToolContext, shipped
from parlour.tools.context import blank_user_data
from parlour.usage import NOTHING

HOSTED_SEARCH = Working("web_search")

Joining = Callable[[TurnRequest], Sequence[Feature]]
"""Picks the features that a turn needs."""
Adapt = Callable[[TurnRequest], Awaitable[TurnRequest]]
"""Changes the request of a shared conversation before its features are picked."""


class TurnRunner:
    """Gathers what a turn needs, runs the engine, and hands what comes of it to the recorder."""

    def __init__(
        self, engine: Engine, toolbox: Toolbox, joining: Joining = lambda request: (), adapt: Adapt | None = None
    ) -> None:
        self._engine = engine
        self._toolbox = toolbox
        self._joining = joining
        self._adapt = adapt

    async def run(self, request: TurnRequest) -> AsyncGenerator[Event, None]:
        """Cancel its task to stop the answer. A cancellation or an error is raised after the Outcome is yielded."""
        channel = request.caller.channel if request.caller else None
        ctx = ToolContext(_user_data(request), channel, partial(earlier_sources, request.history))
        ctx.is_private = request.is_private
        ctx.posted_links |= request.posted_links
        draft = _Draft()
        interruption: BaseException | None = None
        features = self._joining(request)
        try:
            if self._adapt and request.is_shared:
                request = await self._adapt(request)
                features = self._joining(request)
            request, briefing, tools, notices = await self._prepare(request, features, ctx)
            for notice in notices:
                yield Notice(notice)
            is_search_hosted = all(tool.name != HOSTED_SEARCH.tool for tool in tools)
            async with aclosing(self._ask(request, features, ctx, briefing, tools)) as events:
                async for event in events:
                    if isinstance(event, Notice):
                        yield event
                        continue
                    if isinstance(event, str | Working):
                        ctx.has_web_content |= is_search_hosted and event == HOSTED_SEARCH
                        draft.show(event)
                        yield event
                        continue
                    if isinstance(event, Message) and (rewritten := draft.correct(event)):
                        yield rewritten
                    if step := draft.keep(event):
                        step.from_web = ctx.has_web_content
                        await request.recorder.add(step)
        except BaseException as error:
            interruption = error
        outcome = draft.outcome(ctx, interruption)
        try:
            cancellation = await _run_to_end(asyncio.create_task(_finish(request, features, outcome)))
            interruption = interruption or cancellation
        except Exception as error:
            outcome = replace(outcome, error=error)
            interruption = interruption or error
        for feature in features:
            feature.finished(request, outcome)
        if not isinstance(interruption, GeneratorExit):
            yield outcome
        if interruption:
            raise interruption

    async def _prepare(
        self, request: TurnRequest, features: Sequence[Feature], ctx: ToolContext
    ) -> tuple[TurnRequest, Briefing, list[Tool], list[str]]:
        briefing = Briefing()
        agent = request.agent
        listed = await self._toolbox.for_agent(agent, ctx.channel) if agent.tools or agent.code else []
        by_name = {tool.name: tool for tool in listed}
        notices: list[str] = []
        # Each feature takes a share of the window. In a small context, shares of the agent's would crowd out the rest.
        if (narrowed := await self._engine.within_context(agent, listed)) is not agent:
            request = replace(request, agent=narrowed)
        for feature in features:
            if added := await feature.prepare(request, ctx):
                briefing += added.briefing
                by_name |= {tool.name: tool for tool in added.tools}
                notices += added.notices
                if added.history is not None:
                    request = replace(request, history=added.history)
        by_name |= {tool.name: tool for tool in listed}  # the operator's tool wins over a feature's
        if request.origin is Origin.SCHEDULE:
            by_name = {name: tool for name, tool in by_name.items() if _works_unattended(tool, request)}
        by_name |= {tool.name: tool for tool in request.tools}
        if by_name and type(ctx.user_data) is dict:
            ctx.user_data["conversation_id"] = await request.recorder.conversation_key()
        if narrowed is not agent:
            request = replace(request, agent=agent)
        return request, briefing, list(by_name.values()), notices

    async def _ask(
        self,
        request: TurnRequest,
        features: Sequence[Feature],
        ctx: ToolContext,
        briefing: Briefing,
        tools: Sequence[Tool],
    ) -> AsyncGenerator[str | Working | File | Message | End | Notice, None]:
        """Asks a second time if the provider rejects the question, and a feature has another form of it."""
        has_begun = False
        try:
            async with aclosing(self._ask_engine(request, ctx, briefing, tools)) as events:
                async for event in events:
                    has_begun = True
                    yield event
            return
        except ProviderError as error:
            if has_begun or error.fault is not Fault.REJECTED:
                raise
            other = next(filter(None, [feature.recover(request, error) for feature in features]), None)
            if other is None or other.history is None:
                raise
        for notice in other.notices:
            yield Notice(notice)
        async with aclosing(self._ask_engine(replace(request, history=other.history), ctx, briefing, tools)) as events:
            async for event in events:
                yield event

    def _ask_engine(
        self, request: TurnRequest, ctx: ToolContext, briefing: Briefing, tools: Sequence[Tool]
    ) -> AsyncGenerator[str | Working | File | Message | End, None]:
        async def approve(tool: Tool, call: ToolCall) -> bool:
            is_guarded = request.guards_tools or ctx.has_web_content or ctx.has_earlier_web_content
            if is_guarded and not tool.repeatable:
                tool = copy(tool)
                tool.approval = True
            return await request.approve(tool, call)

        return self._engine.run(
            request.agent,
            request.history,
            before=request.tokens_before,
            briefing=briefing,
            tools=tools,
            ctx=ctx,
            approve=approve,
            meter=request.meter,
            user=request.user_id or "",
            trace=request.trace,
            demand=request.demand,
        )


class _Draft:
    """An answer while it is being written."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._recorded_pieces = 0
        self._files: list[File] = []
        self._has_begun = False
        self._answer: Message | None = None
        self._end = End(STOPPED, "", NOTHING)

    def show(self, event: str | Working) -> None:
        self._has_begun = True
        if isinstance(event, str):
            self._pieces.append(event)

    def correct(self, message: Message) -> Rewritten | None:
        """A finished message of the model's is the truth about what was streamed since the one before."""
        recorded = self._pieces[: self._recorded_pieces]
        streamed = "".join(self._pieces[self._recorded_pieces :])
        if message.role != "assistant" or streamed.strip() == message.text.strip():
            return None
        self._pieces = [*recorded, "\n\n" if recorded else "", message.text]
        return Rewritten("".join(self._pieces))

    def keep(self, event: File | Message | End) -> Message | None:
        """Returns a tool call or a result, which is to be recorded at once."""
        if isinstance(event, File):
            self._files.append(event)
        elif isinstance(event, End):
            self._end = event
        elif event.role == "assistant" and not event.calls:
            self._answer = event
        else:
            self._has_begun = True
            self._recorded_pieces = len(self._pieces)
            return event
        return None

    def outcome(self, ctx: ToolContext, interruption: BaseException | None) -> Outcome:
        last_message = self._answer
        if not last_message and (rest := "".join(self._pieces[self._recorded_pieces :])).strip():
            last_message = Message("assistant", rest.rstrip())
        if last_message:
            last_message.from_web = ctx.has_web_content
        text = "".join(self._pieces)
        end = self._end
        return Outcome(
            text=text,
            finish=end.finish,
            error=interruption if isinstance(interruption, Exception) else None,
            model=end.model,
            usage=end.usage,
            files=tuple(self._files),
            sources=tuple(ctx.sources_of(text)),
            receipts=tuple(ctx.receipts),
            last_message=last_message,
            was_shortened=end.was_shortened,
            has_begun=self._has_begun,
            sent=end.sent,
        )


async def _finish(request: TurnRequest, features: Sequence[Feature], outcome: Outcome) -> None:
    if outcome.error:
        for feature in features:
            await feature.failed(request, outcome.error)
    await request.recorder.finish(outcome)


def _works_unattended(tool: Tool, request: TurnRequest) -> bool:
    """Nobody is there to confirm a call, or to be reminded."""
    if tool.approval or tool is shipped.set_reminder:
        return False
    return tool.repeatable or not request.guards_tools


def _user_data(request: TurnRequest) -> object:
    """What tool handlers find in `ctx.user_data`."""
    agent = request.agent
    additions = {} if request.user_data is None else request.user_data
    if type(additions) is not dict:
        return additions
    data = blank_user_data() | {"server": deepcopy(agent.server_data)}
    if request.caller:
        # Members share the agent, so no handler may change its data for the others.
        return data | deepcopy(agent.user_data) | {"server": data["server"]} | request.caller.user_data()
    data |= {**agent.user_data, **additions}
    if request.user_id:
        data["user_id"] = request.user_id
    return data


async def _run_to_end(task: "asyncio.Task[None]") -> asyncio.CancelledError | None:
    """Waits for the task even if the waiting is cancelled, and returns that cancellation."""
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    task.result()
    return cancellation
