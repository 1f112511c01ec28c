"""Gets one reply from the model, with a shorter window or from the fallback model if it must."""

import itertools
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from parlour.engine import window
from parlour.engine.metering import MeteredCalls
from parlour.engine.prompt import Material, build_prompt
from parlour.errors import Fault, ProviderError
from parlour.i18n import _
from parlour.messages import File, Message
from parlour.providers import Model, Providers, Reply, Request, Working
from parlour.usage import Usage

MAX_TRIMS = 6


class Rounds:
    """The rounds of one turn. A shorter window or the fallback model, once needed, stays for the rest of them."""

    def __init__(self, providers: Providers, calls: MeteredCalls, material: Material, user: str) -> None:
        self._providers = providers
        self._calls = calls
        self._material = material
        self._user = user
        self._agent = material.agent
        self._model = material.agent.model
        self._limit = material.agent.conversation_max_tokens

    async def next(
        self, added: Sequence[Message], *, may_call: bool
    ) -> AsyncGenerator[str | Working | File | Reply, None]:
        """The answer as it is made, and last the Reply. `added` holds this turn's calls and results so far."""
        for attempt in itertools.count(1):
            prompt = build_prompt(self._material, self._limit, as_script=self._providers.takes_script(self._agent))
            messages = [*prompt.messages, *added]
            tools = self._material.tools
            request = Request(
                self._agent,
                Model(self._agent.provider, self._model),
                messages,
                tools,
                may_call,
                self._user,
                prompt.instructions,
            )
            input_tokens = prompt.tokens + sum(message.tokens for message in added)
            has_spoken = False
            try:
                async with aclosing(self._calls.stream(request, input_tokens)) as events:
                    async for event in events:
                        if isinstance(event, str):
                            has_spoken = True
                        elif isinstance(event, Reply) and event.usage:
                            _correct(event.message, request, input_tokens, event.usage)
                        yield event
                return
            except ProviderError as error:
                if has_spoken:
                    raise
                can_trim = attempt <= MAX_TRIMS and not window.is_one_turn(prompt.messages)
                self._recover(error, input_tokens, can_trim)

    def _recover(self, error: ProviderError, input_tokens: int, can_trim: bool) -> None:
        fallback = self._agent.fallback_model
        if error.fault is Fault.OVERFLOW:
            if not can_trim:
                raise ProviderError(_("That is too long for this model. Send something shorter."), Fault.REJECTED)
            self._limit = min(self._limit, input_tokens) * 2 // 3
        elif error.fault is Fault.DOWN and fallback and fallback != self._model:
            self._model = fallback
        else:
            raise error


def _correct(answer: Message, request: Request, estimated: int, usage: Usage) -> None:
    """Adds the error of the window's estimate to its newest message, so that the sum follows the real count."""
    only_text = not usage.extra_calls and not any(message.images for message in request.messages)
    if only_text and estimated // 4 < usage.input < estimated * 4:
        answer.tokens = max(answer.tokens // 2, answer.tokens + usage.input - estimated)
