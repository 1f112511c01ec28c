"""Makes one call to a model, and counts it against the budgets however it ends."""

from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from parlour.config import Agent
from parlour.engine.estimating import billable_tokens, tokens_of_request
from parlour.engine.trace import NO_TRACE, Trace
from parlour.errors import ProviderError
from parlour.messages import File
from parlour.providers import Progress, Providers, Reply, Request, Working
from parlour.providers.service import SEARCH_TOKENS
from parlour.usage import NOTHING, Charge, Meter, Usage

INPUT_HEADROOM = 1.15  # tokenizers differ
SHORTEST_ANSWER = 200  # tokens; a budget does not cut an answer shorter than this


class MeteredCalls:
    """The calls of one turn, and what they have used together."""

    def __init__(self, providers: Providers, meter: Meter, trace: Trace = NO_TRACE) -> None:
        self._providers = providers
        self._meter = meter
        self._trace = trace
        self.usage = Usage()
        self.was_shortened = False
        """Whether the latest call was given a lower output limit, to fit a budget."""

    async def stream(self, request: Request, input_tokens: int) -> AsyncGenerator[str | Working | File | Reply, None]:
        """`input_tokens` is the window's own estimate of the request."""
        input_tokens = tokens_of_request(request, input_tokens)
        most = _with_dearest_tools(self._providers.most(request, round(input_tokens * INPUT_HEADROOM)), request.agent)
        spare = max(request.agent.response_tokens - SHORTEST_ANSWER, 0)
        async with self._meter(request.model.provider, request.model.name, most, spare_output=spare) as charge:
            self.was_shortened = charge.output_cut > 0
            if self.was_shortened:
                request = _shortened(request, charge.output_cut)
            call = _Call(input_tokens, most.output - charge.output_cut)
            self._trace.sent(request)
            try:
                async with aclosing(self._providers.stream(request, call.progress)) as events:
                    async for event in events:
                        call.note(event)
                        if isinstance(event, Reply):
                            self._trace.replied(event)
                        yield event
            except ProviderError:
                call.has_failed = True
                raise
            finally:
                call.bill(charge)
                self.usage += charge.used + charge.lost


@dataclass
class _Call:
    """What has been seen of a call, from which its bill is made."""

    input_tokens: int
    output_limit: int
    progress: Progress = field(default_factory=Progress)
    pieces: list[str] = field(default_factory=list)
    hosted: Counter[str] = field(default_factory=Counter)
    reply: Reply | None = None
    has_failed: bool = False

    def note(self, event: str | Working | File | Reply) -> None:
        if isinstance(event, str):
            self.pieces.append(event)
        elif isinstance(event, Working):
            self.hosted[event.tool] += 1
        elif isinstance(event, Reply):
            self.reply = event

    def bill(self, charge: Charge) -> None:
        if self.reply:
            charge.model = self.reply.model
        if self.reply and self.reply.usage:
            charge.used = self._with_hosted_tools(self.reply.usage)
        elif self.reply or self.progress.accepted:
            charge.used = self._with_hosted_tools(self._estimate())
        reasoning = self.output_limit if self.progress.reasoning_allowance else 0
        for _attempt in range(self.progress.lost_attempts):
            charge.lost += Usage(self.input_tokens, reasoning)

    def _estimate(self) -> Usage:
        """What may have been spent on a call that reported no usage."""
        progress = self.progress
        seen = billable_tokens("".join(self.pieces)) + progress.unseen_tokens
        if not (self.reply or self.has_failed or seen):
            output = self.output_limit  # stopped in silence, which may have been reasoning of any length
        elif progress.reasoning_allowance:
            output = self.output_limit  # reasoning is often hidden or summed up, and can take the whole limit
        else:
            output = seen
        so_far = progress.usage or NOTHING
        input_tokens = so_far.input or self.input_tokens
        input_tokens += self.hosted["web_search"] * SEARCH_TOKENS
        return replace(so_far, input=input_tokens, output=max(output, so_far.output), dollars=None)

    def _with_hosted_tools(self, usage: Usage) -> Usage:
        if not (self.hosted or usage.extra_calls):
            return usage
        calls = max(usage.extra_calls, self.hosted.total())
        images = self.hosted["image_generation"]
        code_runs = self.hosted["code_interpreter"]
        searches = calls - images - code_runs
        return replace(usage, extra_calls=calls, searches=searches, images=images, code_sessions=min(code_runs, 1))


def _with_dearest_tools(most: Usage, agent: Agent) -> Usage:
    """Any of the hosted calls may go to the tool that costs most. One session serves all the code of a call."""
    if not most.extra_calls:
        return most
    most = replace(most, code_sessions=int(agent.code == "hosted"))
    if agent.image_generation:
        return replace(most, images=most.extra_calls)
    if agent.web_search:
        return replace(most, searches=most.extra_calls)
    return most


def _shortened(request: Request, tokens: int) -> Request:
    agent = request.agent
    return replace(request, agent=agent.model_copy(update={"response_tokens": agent.response_tokens - tokens}))
