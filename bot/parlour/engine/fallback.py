"""Gets one reply from the model, from the fallback model or with a shorter window if it must."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from parlour.engine import window
from parlour.engine.estimating import tokens_of_request
from parlour.engine.metering import MeteredCalls
from parlour.engine.prompt import Material, Prompt, build_prompt
from parlour.engine.results import fitted
from parlour.errors import FailedCall, Fault, ProviderError
from parlour.i18n import _
from parlour.messages import File, Message, tokens_of
from parlour.providers import Demand, Model, Providers, Reply, Request, Working, models_of

MAX_TRIMS = 6  # in one round


@dataclass(frozen=True, slots=True)
class Sent:
    """How a turn was put to the model that answered it."""

    material: Material
    model: Model
    prompt: Prompt
    """The window as the next turn would have it, which this turn's tool calls have not narrowed."""
    added_tokens: int = 0
    """The size of the turn's calls, results and answer."""


class Rounds:
    """The rounds of one turn. A shorter window or the fallback model, once needed, stays for the rest of them."""

    def __init__(
        self, providers: Providers, calls: MeteredCalls, material: Material, user: str, demand: Demand | None
    ) -> None:
        self._providers = providers
        self._calls = calls
        self._material = material
        self._user = user
        self._demand = demand
        self._agent = material.agent
        self._models = models_of(material.agent)  # the first is in use
        self._limit = material.agent.conversation_max_tokens
        self._trims = 0
        self.holds_web_content = False
        """Whether the latest request had text from the web, in its window or its summary."""
        self.sent: Sent | None = None

    async def next(
        self, added: Sequence[Message], *, may_call: bool
    ) -> AsyncGenerator[str | Working | File | Reply, None]:
        """The answer as it is made, and last the Reply. `added` holds this turn's calls and results so far."""
        self._trims = 0  # each round gets its results whole, and may have to shorten them again
        while True:
            request = Request(
                self._agent, self._models[0], (), self._material.tools, may_call, self._user, demand=self._demand
            )
            prompt, added = await self._fit(request, added)
            self.holds_web_content = prompt.holds_web_content
            request = replace(request, messages=[*prompt.messages, *added], instructions=prompt.instructions)
            input_tokens = prompt.tokens + tokens_of(added)
            has_spoken = False
            try:
                self._refuse_if_cut(request, input_tokens)
                async with aclosing(self._calls.stream(request, input_tokens)) as events:
                    async for event in events:
                        if isinstance(event, str):
                            has_spoken = True
                        elif isinstance(event, Reply):
                            self._learn_from_usage(event, request, input_tokens)
                        yield event
                return
            except ProviderError as error:
                if has_spoken:
                    raise
                added = self._recover(error, prompt, added)

    async def _fit(self, request: Request, added: Sequence[Message]) -> tuple[Prompt, Sequence[Message]]:
        """The prompt stays within the agent's window. With `added`, it stays within a context that is known."""
        as_script = self._providers.takes_script(self._agent, request.model)
        context = self._providers.context(self._agent, request.model)
        material = self._material
        if not context.takes_tools:
            material = replace(material, tools=())
        added_tokens = tokens_of(added)
        prompt = build_prompt(material, self._limit, as_script=as_script)
        limit = await context.prompt_limit(request, prompt.tokens + added_tokens)
        if limit and prompt.tokens + added_tokens > limit:
            context.warn_of_shortening()
        if limit and limit < self._limit:
            prompt = build_prompt(material, limit, as_script=as_script)
        self.sent = Sent(self._material, request.model, prompt)
        if limit and prompt.tokens + added_tokens > limit:
            prompt = build_prompt(material, limit - added_tokens, as_script=as_script)
            added = fitted(added, limit - prompt.tokens)
        return prompt, added

    def _refuse_if_cut(self, request: Request, input_tokens: int) -> None:
        """Stands in for the refusal that some servers do not give. The window's estimate is too low for dense text."""
        context = self._providers.context(self._agent, request.model)
        if not context.cut_above:
            return
        tokens = tokens_of_request(request, input_tokens)
        if tokens > context.cut_above:
            words = f"Not sent: about {tokens} tokens, for a context of {context.cut_above}."
            raise _too_long(FailedCall(request.model.provider, request.model.name, None, words), Fault.OVERFLOW)

    def _recover(self, error: ProviderError, prompt: Prompt, added: Sequence[Message]) -> Sequence[Message]:
        """Changes what the next attempt sends, or raises. Returns the calls and results to send."""
        if error.fault is Fault.DOWN and len(self._models) > 1:
            self._models.pop(0)
            return added
        if error.fault is not Fault.OVERFLOW:
            raise error
        if self._trims >= MAX_TRIMS:
            raise _too_long(error.call)
        self._trims += 1
        can_narrow = prompt.question_tokens or not window.is_one_turn(prompt.messages)
        if not can_narrow or tokens_of(added) > tokens_of(prompt.messages):
            shorter = fitted(added, tokens_of(added) // 2)
            if tokens_of(shorter) < tokens_of(added):
                return shorter
        if not can_narrow:
            raise _too_long(error.call)
        # In a small context, a third of the whole would be all that the instructions and tools leave.
        cut = min(prompt.tokens // 3, tokens_of(prompt.messages) // 2)
        self._limit = min(self._limit, prompt.tokens) - cut
        return added

    def _learn_from_usage(self, reply: Reply, request: Request, estimated: int) -> None:
        usage = reply.usage
        if not usage or usage.extra_calls or any(message.images for message in request.messages):
            return
        self._providers.context(self._agent, request.model).read_usage(estimated, usage.input)
        if estimated // 4 < usage.input < estimated * 4:
            # The newest message takes on the error of the estimate, so that the window's sum follows the real count.
            answer = reply.message
            answer.tokens = max(answer.tokens // 2, answer.tokens + usage.input - estimated)


def _too_long(call: FailedCall | None, fault: Fault = Fault.REJECTED) -> ProviderError:
    return ProviderError(_("That is too long for this model. Send something shorter."), fault, call)
