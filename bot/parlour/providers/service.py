"""The one object through which the rest of Parlour reaches models."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import orjson

from parlour.config import Agent, Config
from parlour.config.providers import KeyedProvider
from parlour.errors import Fault, ProviderError, SetupError
from parlour.i18n import _
from parlour.messages import File, Json, estimate_tokens
from parlour.providers import catalogue
from parlour.providers.apis.adapter import MAX_HOSTED_CALLS, hosted_tools
from parlour.providers.call import Call
from parlour.providers.endpoints import Endpoint, resolve
from parlour.providers.failures import MALFORMED, Cause, Failure, Retries
from parlour.providers.local import server
from parlour.providers.pool import Pool
from parlour.providers.quirks import Quirks
from parlour.providers.request import Output, Progress, Reply, Request
from parlour.usage import Usage

if TYPE_CHECKING:
    from parlour.providers.connection import Connection

TRANSCRIPTION_MODEL = "gpt-transcribe"
MAX_AUDIO_BYTES = 25 << 20
EMBEDDING_BATCH = 64
WARM_SECONDS = 5
SEARCH_TOKENS = 10_000  # allowed for the pages that one hosted search reads, which are billed as input

T = TypeVar("T")


class Providers:
    """Cheap to make: connections open on first use. One instance serves one event loop."""

    def __init__(self, config: Config, overrides: Mapping[str, KeyedProvider] | None = None) -> None:
        self._config, self._overrides = config, overrides or {}
        self._pool = Pool(config.folder)
        self._quirks: defaultdict[tuple[str, str, str], Quirks] = defaultdict(Quirks)

    def validate(self, agent: Agent) -> None:
        """Raises SetupError for whatever can be seen to be wrong without the network."""
        endpoint = self.endpoint(agent.provider)
        if endpoint.is_local:
            server.require(self._config.folder, endpoint.settings, _models(agent))
        else:
            endpoint.require()
        api, where = endpoint.api(agent), f"{self._config.path}: models.{agent.id}"
        if (hosted := hosted_tools(agent)) and not (api == "responses" and endpoint.may_reach_openai):
            raise SetupError(
                f'{where}.{next(iter(hosted))}: hosted tools need OpenAI or Azure with "api": "responses", but this '
                f'agent uses "{agent.provider}" with "{api}". Change that, or remove the setting.'
            )
        if api == "completions" and (agent.tools or agent.code or agent.retrieval):
            raise SetupError(
                f'{where}: "api": "completions" cannot call tools. Use "chat", or remove "tools", "code" and '
                '"retrieval".'
            )

    def takes_script(self, agent: Agent) -> bool:
        """Whether the agent's model continues a script of `name:text` lines, and knows no roles."""
        return self.endpoint(agent.provider).api(agent) == "completions"

    def key_variable(self, provider: str) -> str | None:
        """The environment variable that the provider needs and lacks."""
        return self.endpoint(provider).missing_variable

    def host(self, provider: str) -> str:
        """Who receives the text."""
        endpoint = self.endpoint(provider)
        return "localhost" if endpoint.is_local else endpoint.host or provider

    def most(self, request: Request, input_tokens: int) -> Usage:
        """What to reserve for a call."""
        hosted_calls = MAX_HOSTED_CALLS if request.may_call and hosted_tools(request.agent) else 0
        call = self._call(request, self.endpoint(request.agent.provider))
        input_tokens += hosted_calls * SEARCH_TOKENS * request.agent.web_search
        return Usage(input_tokens, call.adapter().output_tokens, extra_calls=hosted_calls)

    def stream(self, request: Request, progress: Progress | None = None) -> AsyncGenerator[Output | Reply, None]:
        """The answer as it is made, then one Reply. Closing it ends the call. It raises only ProviderError."""
        endpoint = self.endpoint(request.agent.provider)
        return self._call(request, endpoint).run(partial(self._connect, endpoint, request.model))

    async def warm(self, agent: Agent) -> None:
        """Does ahead of time what the first question would wait for. Raises only SetupError."""
        connection = await self._pool.connection(self.endpoint(agent.provider), agent.model)
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(WARM_SECONDS):
                await connection.get("/models")

    async def check(self, agent: Agent) -> str | None:
        """Tries the key and the models' names at no cost. Returns a warning, or raises ProviderError."""
        endpoint = self.endpoint(agent.provider)

        async def review(model: str, connection: "Connection") -> str | None:
            try:
                return catalogue.review(endpoint, model, catalogue.shutdown_dates(await connection.get("/models")))
            except Failure as failure:
                if failure.cause is not Cause.ADDRESS:
                    raise
            return f"{endpoint.host} has no list of models, so nothing was checked. Its address often ends in /v1."

        warnings = [await self._ask(endpoint, model, partial(review, model)) for model in _models(agent)]
        return " ".join(dict.fromkeys(filter(None, warnings))) or None

    async def get(self, provider: str, path: str, model: str = "") -> bytes:
        """The body of a GET request to the provider. `path` may be a whole address."""
        return await self._ask(self.endpoint(provider), model, lambda connection: connection.get(path))

    async def post(self, provider: str, path: str, body: Json, model: str = "") -> bytes:
        """The body of the answer to a POST request that costs nothing."""
        return await self._ask(self.endpoint(provider), model, lambda connection: connection.post(path, body))

    async def embed(self, provider: str, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        """One vector for each text, in order."""
        endpoint, vectors, tokens = self.endpoint(provider), [], 0
        for start in range(0, len(texts), EMBEDDING_BATCH):
            batch = list(texts[start : start + EMBEDDING_BATCH])
            found, used = await self._ask(endpoint, model, partial(_embed, model, batch))
            vectors += found
            tokens += used
        return vectors, Usage(input=tokens)

    def transcription_model(self, provider: str) -> str | None:
        endpoint = self.endpoint(provider)
        return endpoint.settings.transcription_model or (TRANSCRIPTION_MODEL if endpoint.on_openai else None)

    async def transcribe(self, provider: str, audio: File) -> str:
        if not (model := self.transcription_model(provider)):
            raise ProviderError(_("This agent cannot listen to audio. Type your message instead."), Fault.REJECTED)
        if len(audio.data) > MAX_AUDIO_BYTES:
            message = _("That recording is over {size} MB. Send a shorter one.", size=MAX_AUDIO_BYTES >> 20)
            raise ProviderError(message, Fault.REJECTED)
        return await self._ask(self.endpoint(provider), model, partial(_transcribe, model, audio))

    async def close(self) -> None:
        await self._pool.close()

    def endpoint(self, provider: str) -> Endpoint:
        return resolve(self._config, self._overrides, provider)

    def _call(self, request: Request, endpoint: Endpoint) -> Call:
        return Call(request, endpoint, self._quirks[endpoint.name, endpoint.api(request.agent), request.model])

    async def _connect(self, endpoint: Endpoint, model: str) -> "Connection":
        try:
            return await self._pool.connection(endpoint, model)
        except SetupError as error:
            raise ProviderError(_("The model is not set up. {reason}", reason=error), Fault.SETUP) from None

    async def _ask(self, endpoint: Endpoint, model: str, attempt: Callable[["Connection"], Awaitable[T]]) -> T:
        """A call that is not streamed, with the same retries and errors as one that is."""
        retries = Retries()
        while True:
            connection = await self._connect(endpoint, model)
            try:
                return await attempt(connection)
            except Failure as error:
                failure = error
            except MALFORMED:
                failure = Failure(Cause.GARBLED)
            if not await retries.wait(failure):
                raise failure.explain(endpoint.name, model)


def _models(agent: Agent) -> list[str]:
    return [agent.model, agent.fallback_model] if agent.fallback_model else [agent.model]


async def _embed(model: str, texts: list[str], connection: "Connection") -> tuple[list[list[float]], int]:
    answer = orjson.loads(await connection.post("/embeddings", {"model": model, "input": texts}))
    vectors = [item["embedding"] for item in sorted(answer["data"], key=lambda item: item.get("index", 0))]
    if len(vectors) != len(texts) or not all(isinstance(vector[0], int | float) for vector in vectors):
        raise Failure(Cause.GARBLED)
    return vectors, int((answer.get("usage") or {}).get("prompt_tokens") or sum(map(estimate_tokens, texts)))


async def _transcribe(model: str, audio: File, connection: "Connection") -> str:
    text: str = orjson.loads(await connection.upload("/audio/transcriptions", {"model": model}, audio))["text"]
    return text.strip()
