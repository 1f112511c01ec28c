"""One call to a model, through as many attempts as it takes to get a first word or a clear error."""

import mimetypes
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from itertools import islice
from typing import TYPE_CHECKING

from parlour.config import Api
from parlour.i18n import _
from parlour.messages import File, Json
from parlour.providers.apis.adapter import Adapter, hosted_tools
from parlour.providers.apis.chat import Chat
from parlour.providers.apis.completions import Completions
from parlour.providers.apis.history import asks_about_image, without_images
from parlour.providers.apis.responses import Responses
from parlour.providers.endpoints import Endpoint
from parlour.providers.failures import Cause, Failure, Retries
from parlour.providers.quirks import Quirks
from parlour.providers.request import Output, Reply, Request

if TYPE_CHECKING:
    from parlour.providers.connection import Connection

ADAPTERS: dict[Api, type[Adapter]] = {"responses": Responses, "chat": Chat, "completions": Completions}
MAX_ADAPTATIONS = 8
MAX_FILES = 10


class Call:
    def __init__(self, request: Request, endpoint: Endpoint, quirks: Quirks) -> None:
        self._request, self._endpoint, self._quirks = request, endpoint, quirks
        self._api = endpoint.api(request.agent)
        self._blind = quirks.blind or self._api == "completions"
        self._retries, self._adaptations = Retries(), 0

    def adapter(self) -> Adapter:
        return ADAPTERS[self._api](self._request, self._endpoint, self._quirks)

    async def run(self, connect: Callable[[], Awaitable["Connection"]]) -> AsyncGenerator[Output | Reply, None]:
        while True:
            adapter, body, began = self.adapter(), {}, False
            try:
                body, connection = self._body(adapter), await connect()
                async with aclosing(connection.stream(adapter, body, self._silence())) as outputs:
                    async for output in outputs:
                        began = True
                        yield output
                break
            except Failure as failure:
                if began or not (self._adapt(failure, body) or await self._retries.wait(failure)):
                    raise failure.explain(self._endpoint.name, self._request.model) from None

        if text := adapter.flush():
            yield text
        for path, name in islice(adapter.container_files.items(), MAX_FILES):
            yield await _download(connection, adapter, path, name)
        for name in islice(adapter.container_files.values(), MAX_FILES, None):
            yield _left_out(adapter, name)
        yield adapter.reply()

    def _body(self, adapter: Adapter) -> Json:
        messages = self._request.messages
        if self._blind and asks_about_image(messages):
            raise Failure(Cause.BLIND)
        return adapter.body(without_images(messages) if self._blind else messages)

    def _silence(self) -> float:
        slow = self._quirks.reasoning_tokens(self._request) or hosted_tools(self._request.agent)
        return self._endpoint.timeout(slow=bool(slow))

    def _adapt(self, failure: Failure, body: Json) -> bool:
        """Whether the failure taught something that makes the next request a different one."""
        messages = self._request.messages
        if failure.cause in (Cause.BLIND, Cause.BAD_IMAGE) and any(message.images for message in messages):
            self._quirks.blind |= failure.cause is Cause.BLIND
            if asks_about_image(messages):
                return False
            self._blind = True
        elif failure.cause is Cause.REFUSED:
            self._quirks.learn(failure.words, self._request, body)
        else:
            return False
        self._adaptations += 1
        return self._adaptations <= MAX_ADAPTATIONS and self._body(self.adapter()) != body


async def _download(connection: "Connection", adapter: Adapter, path: str, name: str) -> File | str:
    """A file that is lost does not cost the answer, which is already shown and paid for."""
    try:
        data = await connection.get(path)
    except Failure:
        return _left_out(adapter, name)
    return File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data)


def _left_out(adapter: Adapter, name: str) -> str:
    return adapter.say("\n\n" + _("(I could not attach {name}.)", name=name))
