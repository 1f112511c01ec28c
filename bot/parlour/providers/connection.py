"""HTTP to one server, through the openai SDK over aiohttp. Only `providers/` imports them."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import cache
from typing import Any

import aiohttp
import httpx2
import orjson

from parlour.config import Api
from parlour.messages import File, Json
from parlour.providers import sdk
from parlour.providers.apis import ADAPTERS
from parlour.providers.apis.adapter import Adapter, Headers, json_object
from parlour.providers.apis.stream_reader import EventLines
from parlour.providers.batching import Batching, Demand
from parlour.providers.endpoints import Endpoint
from parlour.providers.faults.failures import MALFORMED, Cause, Failure, diagnose
from parlour.providers.request import Output

CONNECT_SECONDS = 5
IDLE_SECONDS = 230  # Azure and many routers forget a connection after four idle minutes, and tell neither end
DRAIN_SECONDS = 0.25
MAX_CONNECTIONS = 1000
MAX_BODY_BYTES = 25 << 20
SDK_CHUNK_BYTES = 16 << 10  # after a chunk of this size, the SDK may have more
SMALLEST_EVENT_BYTES = 100  # of a stream, for one token


class BareClient(sdk.AsyncOpenAI):
    """Leaves out the organisation, project and custom headers that the SDK takes from the environment for OpenAI."""

    @property
    def default_headers(self) -> dict[str, str | sdk.Omit]:
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}


@cache
def tls_context(trust_env: bool) -> ssl.SSLContext:
    """Connections share it, since loading the certificates takes about 50 ms."""
    return httpx2.create_ssl_context(trust_env=trust_env)


class Connection:
    """The HTTP client of one server. Each method makes one attempt, and raises only Failure."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._batching = Batching()
        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=IDLE_SECONDS)
        client: type[sdk.AsyncOpenAI] = BareClient
        if endpoint.name == "openai" and endpoint.on_openai:
            client = sdk.AsyncOpenAI
        # A proxy cannot reach the server that Parlour runs on loopback, so that one ignores the proxy settings.
        trust_env = not endpoint.is_local
        self._client = client(
            api_key=endpoint.key or "none",  # given no key, the SDK would send one from the environment
            base_url=endpoint.url,
            max_retries=0,
            http_client=sdk.DefaultAioHttpClient(limits=limits, verify=tls_context(trust_env), trust_env=trust_env),
        )

    async def stream(self, adapter: Adapter, body: Json, silence: float) -> AsyncGenerator[Output, None]:
        """Feeds the events of one call to the adapter, and yields what it makes of them."""
        response = await self._begin(adapter, _encoded(body), silence)
        lines = EventLines(silence)
        demand = adapter.request.demand
        try:
            with _failing_as(Cause.CUT), self._batching.counting(demand):
                async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                    async for chunk in chunks:
                        is_batched = demand is not None and self._batching.is_on(silence)
                        output = None
                        for output in _read(adapter, lines.feed(chunk), joins=is_batched):
                            yield output
                        if adapter.has_ended:
                            await _drain(chunks)
                            break
                        is_midway = isinstance(output, str) and not adapter.finish
                        if demand and is_batched and is_midway and len(chunk) < SDK_CHUNK_BYTES:
                            await self._hold(response, adapter, demand)
        except Failure as failure:
            # Once the answer is whole, a broken connection loses only the usage.
            if not (adapter.finish and failure.cause in (Cause.CUT, Cause.STALLED)):
                raise
        self._require_answer(adapter, response, lines)

    async def _hold(self, response: httpx2.Response, adapter: Adapter, demand: Demand) -> None:
        try:
            await self._batching.hold(sdk.transport_of(response), demand)
        except asyncio.CancelledError:  # the tokens that were not read are billed all the same
            adapter.progress.unseen_tokens += demand.unread_bytes // SMALLEST_EVENT_BYTES
            raise

    async def _begin(self, adapter: Adapter, content: bytes, silence: float) -> httpx2.Response:
        adapter.progress.accepted = True
        try:
            with _failing_as(Cause.UNREACHABLE):
                return await self._send("post", adapter.path, silence, adapter.headers(self.endpoint), content=content)
        except Failure as failure:
            adapter.progress.accepted = failure.cause is Cause.STALLED
            raise

    def _require_answer(self, adapter: Adapter, response: httpx2.Response, lines: EventLines) -> None:
        has_begun = adapter.has_text or adapter.calls()
        if adapter.finish or (has_begun and adapter.has_ended):
            return
        if not has_begun and "event-stream" not in response.headers.get("Content-Type", ""):
            adapter.progress.accepted = False
            if (body := json_object(lines.start.decode(errors="replace"))) and body.get("error"):
                raise diagnose(body)  # a router may send an error with the status 200
            raise Failure(Cause.ADDRESS, words="The answer was not a stream of events.", status=response.status_code)
        if has_begun or adapter.progress.usage or adapter.progress.unseen_tokens or self.endpoint.is_official:
            raise Failure(Cause.CUT, words="The stream ended before the answer did.")
        raise Failure(Cause.EMPTY, words="The stream was empty.")  # this is how LM Studio reports an overflow

    async def get(self, path: str, api: Api | None = None) -> bytes:
        return await self._fetch("get", path, self._headers(api))

    async def post(self, path: str, body: Json, *, slow: bool = False) -> bytes:
        return await self._fetch("post", path, self._headers(), slow=slow, content=_encoded(body))

    async def upload(self, path: str, fields: Json, file: File) -> bytes:
        files = [("file", (file.name, file.data, file.media_type))]
        headers = self._headers() | {"Content-Type": "multipart/form-data"}
        return await self._fetch("post", path, headers, body=fields, files=files)

    def _headers(self, api: Api | None = None) -> Headers:
        api = api or self.endpoint.settings.api or self.endpoint.preset.api or "chat"
        return ADAPTERS[api].headers(self.endpoint)

    async def _fetch(self, method: str, path: str, headers: Headers, slow: bool = False, **options: Any) -> bytes:
        body = bytearray()
        with _failing_as(Cause.UNREACHABLE):
            response = await self._send(method, path, self.endpoint.timeout(slow=slow), headers, **options)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise Failure(Cause.OVERSIZED)
        return bytes(body)

    async def _send(self, method: str, path: str, silence: float, headers: Headers, **options: Any) -> httpx2.Response:
        """The response with its body unread. The SDK's typed methods would cost more than the rest of the call."""
        timeout = httpx2.Timeout(silence, connect=CONNECT_SECONDS)
        stream: sdk.AsyncStream[object] = await getattr(self._client, method)(
            path,
            cast_to=object,
            stream=True,
            stream_cls=sdk.AsyncStream[object],
            options={"timeout": timeout, "headers": {name: value or sdk.Omit() for name, value in headers.items()}},
            **options,
        )
        return stream.response

    async def close(self) -> None:
        await self._client.close()


def _encoded(body: Json) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError:
        raise Failure(Cause.BAD_TEXT) from None


def _read(adapter: Adapter, events: list[bytes], joins: bool) -> Iterator[Output]:
    """With `joins`, pieces of text that follow each other come as one."""
    failure = None
    try:
        for data in events:
            if data == b"[DONE]":
                adapter.has_ended = True
                continue
            event = orjson.loads(data)
            if event.get("error"):
                raise diagnose(event)
            other = adapter.read(event)
            if other or not joins:
                yield from filter(None, [adapter.take_text(), other])
    except Failure as error:
        failure = error
    except MALFORMED:
        failure = Failure(Cause.GARBLED, words=data[:200].decode(errors="replace"))
    if text := adapter.take_text():
        yield text
    if failure:
        raise failure


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """A connection can be used again only when its response has been read to the end."""
    with suppress(TimeoutError, httpx2.RequestError):
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _chunk in chunks:
                pass


@contextmanager
def _failing_as(cause: Cause) -> Iterator[None]:
    try:
        yield
    except sdk.APIStatusError as error:
        raise diagnose(error.body, error.status_code, error.response.headers.get("Retry-After", "")) from None
    except (sdk.APIError, httpx2.RequestError, aiohttp.ClientError, OSError) as error:
        reason = error.__cause__ or error
        if isinstance(error, httpx2.ReadTimeout) or isinstance(reason, httpx2.ReadTimeout):
            cause = Cause.STALLED
        raise Failure(cause, words=f"{type(reason).__name__}: {reason}") from None
