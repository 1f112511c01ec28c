"""Makes one call to a model, and counts it against the budgets however it ends."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from parlour.errors import ProviderError
from parlour.messages import File, estimate_tokens
from parlour.providers import Providers, Reply, Request, Working
from parlour.usage import Meter, Usage


class MeteredCalls:
    """The calls of one turn, and what they have used together."""

    def __init__(self, providers: Providers, meter: Meter) -> None:
        self._providers = providers
        self._meter = meter
        self.usage = Usage()

    async def stream(self, request: Request, input_tokens: int) -> AsyncGenerator[str | Working | File | Reply, None]:
        """A call that is stopped or cut off reports no usage, so it is charged by estimate."""
        most = self._providers.most(request, input_tokens)
        async with self._meter(request.agent.provider, request.model, most) as charge:
            reported = None
            hosted_calls = 0
            pieces: list[str] = []
            try:
                async with aclosing(self._providers.stream(request)) as events:
                    async for event in events:
                        if isinstance(event, str):
                            pieces.append(event)
                        elif isinstance(event, Working):
                            hosted_calls += 1
                        elif isinstance(event, Reply):
                            reported = event.usage
                        yield event
            except ProviderError:
                if not (pieces or hosted_calls):
                    reported = Usage()
                raise
            finally:
                output_tokens = estimate_tokens("".join(pieces))
                charge.used = reported or Usage(input_tokens, output_tokens, extra_calls=hosted_calls)
                self.usage += charge.used
