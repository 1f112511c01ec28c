"""HTTP to one server, through the openai SDK over aiohttp. The only module that imports them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

import aiohttp
import httpx2
import openai
import orjson

from parlour.messages import File, Json
from parlour.providers.apis.adapter import Adapter
from parlour.providers.apis.stream_reader import EventLines
from parlour.providers.endpoints import Endpoint
from parlour.providers.failures import MALFORMED, Cause, Failure, diagnose
from parlour.providers.request import Output

CONNECT_SECONDS = 5
IDLE_SECONDS = 230  # Azure and many routers forget a connection after four idle minutes, and tell neither end
DRAIN_SECONDS = 0.25
MAX_CONNECTIONS = 1000
MAX_BODY_BYTES = 25 << 20


class BareClient(openai.AsyncOpenAI):
    """Leaves out the organisation, project and custom headers that the SDK takes from the environment for OpenAI."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}


class Connection:
    """Each method makes one attempt, and raises only Failure."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=IDLE_SECONDS)
        client = openai.AsyncOpenAI if endpoint.name == "openai" and endpoint.on_openai else BareClient
        self._client = client(
            api_key=endpoint.key or "none",  # given no key, the SDK would send one from the environment
            base_url=endpoint.url,
            max_retries=0,
            http_client=openai.DefaultAioHttpClient(limits=limits),
        )

    async def stream(self, adapter: Adapter, body: Json, silence: float) -> AsyncGenerator[Output, None]:
        """Feeds the events of one call to the adapter, and yields what it makes of them."""
        with _failing_as(Cause.UNREACHABLE):
            response = await self._send("post", adapter.path, silence, content=_encoded(body))
        lines = EventLines(silence)
        try:
            with _failing_as(Cause.CUT):
                async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                    async for chunk in chunks:
                        for data in lines.feed(chunk):
                            if output := _read(adapter, data):
                                yield output
                        if adapter.ended:
                            await _drain(chunks)
                            break
        except Failure as failure:
            # Once the answer is whole, a broken connection loses only the usage.
            if not (adapter.finish and failure.cause in (Cause.CUT, Cause.STALLED)):
                raise
        self._require_answer(adapter, response)

    def _require_answer(self, adapter: Adapter, response: httpx2.Response) -> None:
        began = adapter.pieces or adapter.calls()
        if adapter.finish or (began and adapter.ended):
            return
        if not began and "event-stream" not in response.headers.get("Content-Type", ""):
            raise Failure(Cause.ADDRESS)
        # An empty stream is how LM Studio reports an overflow.
        raise Failure(Cause.CUT if began or self.endpoint.is_official else Cause.EMPTY)

    async def get(self, path: str) -> bytes:
        return await self._fetch("get", path)

    async def post(self, path: str, body: Json) -> bytes:
        return await self._fetch("post", path, content=_encoded(body))

    async def upload(self, path: str, fields: Json, file: File) -> bytes:
        files = [("file", (file.name, file.data, file.media_type))]
        headers = {"Content-Type": "multipart/form-data"}
        return await self._fetch("post", path, body=fields, files=files, headers=headers)

    async def _fetch(self, method: str, path: str, **options: Any) -> bytes:
        body = bytearray()
        with _failing_as(Cause.UNREACHABLE):
            response = await self._send(method, path, self.endpoint.timeout(), **options)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise Failure(Cause.OVERSIZED)
        return bytes(body)

    async def _send(self, method: str, path: str, silence: float, **options: Any) -> httpx2.Response:
        """The response with its body unread. The SDK's typed methods would cost more than the rest of the call."""
        timeout = httpx2.Timeout(silence, connect=CONNECT_SECONDS)
        stream: openai.AsyncStream[object] = await getattr(self._client, method)(
            path,
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
            options={"timeout": timeout, "headers": options.pop("headers", {})},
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


def _read(adapter: Adapter, data: bytes) -> Output | None:
    if data == b"[DONE]":
        adapter.ended = True
        return None
    try:
        event = orjson.loads(data)
        if event.get("error"):
            raise diagnose(event)
        return adapter.read(event)
    except MALFORMED:
        raise Failure(Cause.GARBLED) from None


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
    except openai.APIStatusError as error:
        raise diagnose(error.body, error.status_code, error.response.headers.get("Retry-After", "")) from None
    except (openai.APIError, httpx2.RequestError, aiohttp.ClientError, OSError) as error:
        stalled = isinstance(error, httpx2.ReadTimeout) or isinstance(error.__cause__, httpx2.ReadTimeout)
        raise Failure(Cause.STALLED if stalled else cause) from None
