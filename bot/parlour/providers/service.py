"""The one object through which the rest of Parlour reaches models."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from parlour.config import Agent, Config
from parlour.config.providers import KeyedProvider
from parlour.errors import Fault, ProviderError, SetupError
from parlour.i18n import _
from parlour.messages import File, Json
from parlour.providers import media
from parlour.providers.apis import ADAPTERS
from parlour.providers.call import Call
from parlour.providers.endpoints import OLLAMA_PORT, Endpoint, resolve
from parlour.providers.faults.failures import MALFORMED, Cause, Failure
from parlour.providers.faults.retries import wait_to_retry
from parlour.providers.learning.context_size import ContextSize
from parlour.providers.learning.quirks import ModelMemory, Quirks
from parlour.providers.pool import Pool
from parlour.providers.request import Model, Output, Progress, Reply, Request
from parlour.providers.validation import validate_agent
from parlour.usage import Charge, Usage

if TYPE_CHECKING:
    from parlour.providers.connection import Connection

TRANSCRIPTION_MODEL = "gpt-transcribe"
MAX_AUDIO_BYTES = 25 << 20
EMBEDDING_BATCH = 64
WARM_SECONDS = 5
SEARCH_TOKENS = 10_000  # allowed for the pages that one hosted search reads, which are billed as input

T = TypeVar("T")
log = logging.getLogger(__name__)


class Providers:
    """Every provider of one config. Connections open on first use, and belong to one event loop."""

    def __init__(
        self,
        config: Config,
        overrides: Mapping[str, KeyedProvider] | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        """`warn` gets what the operator should know about a model, once for each fact. Without it, the log does."""
        self._warn = warn or partial(log.warning, "%s")
        self._config = config
        self._overrides = overrides or {}
        self._pool = Pool(config.folder)
        self._contexts: dict[tuple[str, str, str], ContextSize] = {}

    def endpoint(self, provider: str) -> Endpoint:
        return self._pool.endpoint_of(provider) or resolve(self._config, self._overrides, provider)

    def validate(self, agent: Agent) -> None:
        """Raises SetupError for whatever can be seen to be wrong without the network."""
        validate_agent(agent, self._config, self.endpoint)

    def takes_script(self, agent: Agent, model: Model | None = None) -> bool:
        """Whether the model, by default the agent's own, continues a script of `name:text` lines."""
        model = model or Model.of(agent)
        return self.endpoint(model.provider).api(_agent_at(agent, model)) == "completions"

    def has_hosted_tools(self, agent: Agent) -> bool:
        return self.endpoint(agent.provider).has_hosted_tools(agent)

    def key_variable(self, provider: str) -> str | None:
        """The environment variable that the provider needs and lacks."""
        return self.endpoint(provider).missing_variable

    def host(self, provider: str) -> str:
        """Who receives the text."""
        endpoint = self.endpoint(provider)
        if endpoint.is_local:
            return "localhost"
        return endpoint.host or provider

    def most(self, request: Request, input_tokens: int) -> Usage:
        """What to reserve for a call."""
        endpoint = self.endpoint(request.model.provider)
        adapter_class = ADAPTERS[endpoint.api(_agent_at(request.agent, request.model))]
        adapter = adapter_class(
            request, endpoint, Quirks(self.context(request.agent, request.model).memory), Progress()
        )
        if request.agent.web_search:
            input_tokens += adapter.most_hosted_calls * SEARCH_TOKENS
        return Usage(input_tokens, adapter.output_tokens, extra_calls=adapter.most_hosted_calls)

    def stream(self, request: Request, progress: Progress | None = None) -> AsyncGenerator[Output | Reply, None]:
        """The answer as it is made, then one Reply. Closing it ends the call. It raises only ProviderError."""
        model = request.model
        endpoint = self.endpoint(model.provider)
        context = self.context(request.agent, model)
        if model.provider != request.agent.provider:
            request = replace(request, agent=_agent_at(request.agent, model))
        call = Call(request, endpoint, context, progress or Progress())
        return call.run(partial(self._connect, endpoint, model.name))

    def context(self, agent: Agent, model: Model) -> ContextSize:
        """What is known about how many tokens the model can take."""
        endpoint = self.endpoint(model.provider)
        key = (model.provider, model.name, endpoint.api(_agent_at(agent, model)))
        if key not in self._contexts:
            is_on_ollama = endpoint.name == "ollama" or f":{OLLAMA_PORT}/" in endpoint.url
            memory = ModelMemory(model, self._warn, is_on_ollama=is_on_ollama)
            self._contexts[key] = ContextSize(memory, endpoint, partial(self._connect, endpoint, model.name))
        return self._contexts[key]

    def forget_lessons(self) -> None:
        """For a reload, which often follows a change to a model or its server."""
        for context in self._contexts.values():
            context.forget()

    async def warm(self, agent: Agent) -> None:
        """Does ahead of time what the first question would wait for. Raises only SetupError."""
        endpoint = self.endpoint(agent.provider)
        connection = await self._pool.connection(endpoint, agent.model)
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(WARM_SECONDS):
                listing = await connection.get("/models", endpoint.api(agent))
            self.context(agent, Model.of(agent)).read_listing(listing)

    async def get(self, provider: str, path: str, model: str = "") -> bytes:
        """The body of the answer to a GET request. `path` may be a whole address."""
        return await self._ask(self.endpoint(provider), model, lambda connection: connection.get(path))

    async def post(self, provider: str, path: str, body: Json, model: str = "") -> bytes:
        """The body of the answer to a POST request that costs nothing."""
        return await self._ask(self.endpoint(provider), model, lambda connection: connection.post(path, body))

    async def embed(self, provider: str, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        """One vector for each text, in order."""
        vectors = []
        usages = []
        for start in range(0, len(texts), EMBEDDING_BATCH):
            batch = list(texts[start : start + EMBEDDING_BATCH])
            found, usage = await self._ask(self.endpoint(provider), model, partial(media.embed, model, batch))
            vectors += found
            usages.append(usage)
        costs = [usage.dollars for usage in usages if usage.dollars is not None]
        dollars = sum(costs) if costs and len(costs) == len(usages) else None
        return vectors, Usage(input=sum(usage.input for usage in usages), dollars=dollars)

    def transcription_model(self, provider: str) -> str | None:
        endpoint = self.endpoint(provider)
        if endpoint.on_openai:
            return endpoint.settings.transcription_model or TRANSCRIPTION_MODEL
        return endpoint.settings.transcription_model

    async def transcribe(self, provider: str, audio: File, charge: Charge | None = None) -> str:
        if not (model := self.transcription_model(provider)):
            raise ProviderError(_("This agent cannot listen to audio. Type your message instead."), Fault.REJECTED)
        if len(audio.data) > MAX_AUDIO_BYTES:
            message = _("That recording is over {size} MB. Send a shorter one.", size=MAX_AUDIO_BYTES >> 20)
            raise ProviderError(message, Fault.REJECTED)
        attempt = partial(media.transcribe, model, audio, charge or Charge())
        return await self._ask(self.endpoint(provider), model, attempt)

    async def generate_image(self, provider: str, model: str, prompt: str, charge: Charge) -> bytes | str:
        """The image, or its address. It is tried once, because an attempt that broke off may have been billed."""
        attempt = partial(media.generate_image, model, prompt, charge)
        return await self._ask(self.endpoint(provider), model, attempt, once=True)

    async def close(self) -> None:
        await self._pool.close()

    async def _connect(self, endpoint: Endpoint, model: str) -> "Connection":
        try:
            return await self._pool.connection(endpoint, model)
        except SetupError as error:
            raise ProviderError(_("The model is not set up. {reason}", reason=error), Fault.SETUP) from None

    async def _ask(
        self, endpoint: Endpoint, model: str, attempt: Callable[["Connection"], Awaitable[T]], *, once: bool = False
    ) -> T:
        """A call that is not streamed, with the same retries and errors as one that is."""
        retries = 0
        while True:
            connection = await self._connect(endpoint, model)
            try:
                return await attempt(connection)
            except Failure as error:
                failure = error
            except MALFORMED:
                failure = Failure(Cause.GARBLED)
            if once or not await wait_to_retry(failure, retries):
                raise failure.explain(endpoint.name, model, endpoint.key)
            retries += 1


def _agent_at(agent: Agent, model: Model) -> Agent:
    """An agent's `api` and `extraBody` are meant for its own provider, and another would refuse them."""
    if model.provider == agent.provider:
        return agent
    return agent.model_copy(update={"api": None, "extra_body": {}})
