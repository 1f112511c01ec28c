"""One call to a model, through as many attempts as it takes to get a first word or a clear error."""

import mimetypes
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

from parlour.i18n import _
from parlour.messages import File, Json
from parlour.providers.apis import ADAPTERS, history
from parlour.providers.apis.adapter import Adapter
from parlour.providers.endpoints import Endpoint
from parlour.providers.faults.failures import Cause, Failure
from parlour.providers.faults.retries import wait_to_retry
from parlour.providers.learning import refusals
from parlour.providers.learning.abilities import missing_ability
from parlour.providers.learning.context_size import STATED, ContextSize
from parlour.providers.learning.quirks import Lesson, Quirks, Topic
from parlour.providers.request import Output, Progress, Reply, Request

if TYPE_CHECKING:
    from parlour.providers.connection import Connection

MAX_ADAPTATIONS = 8
MAX_FILES = 10
IMAGE_CAUSES = (Cause.BLIND, Cause.BAD_IMAGE, Cause.MANY_IMAGES)
NO_TOOLS = "cannot use tools, so its agents answer without them. To give them their tools, choose another model."


class Call:
    """One request on its way. What it changes after a refusal is shared only once the change has worked."""

    def __init__(self, request: Request, endpoint: Endpoint, context: ContextSize, progress: Progress) -> None:
        self._request = request
        self._endpoint = endpoint
        self._memory = context.memory
        self._context = context
        self._progress = progress
        self._adapter_class = ADAPTERS[endpoint.api(request.agent)]
        self._quirks = Quirks(context.memory)
        self._on_trial: list[Lesson] = []
        self._adaptations = 0
        self._retries = 0

    async def run(self, connect: Callable[[], Awaitable["Connection"]]) -> AsyncGenerator[Output | Reply, None]:
        while True:
            body: Json = {}
            has_begun = False
            self._progress.accepted = False
            self._progress.usage = None
            try:
                connection = await connect()
                adapter = await self._prepare(connection)
                body = adapter.body()
                silence = self._endpoint.timeout(slow=adapter.is_slow)
                async with aclosing(connection.stream(adapter, body, silence)) as outputs:
                    async for output in outputs:
                        has_begun = True
                        yield output
                break
            except Failure as failure:
                if has_begun or not (self._adapt(failure, body) or await self._wait_to_retry(failure)):
                    raise failure.explain(self._endpoint.name, self._request.model.name, self._endpoint.key) from None
                if self._progress.accepted:
                    self._progress.lost_attempts += 1

        for lesson in self._on_trial:
            self._share(lesson)
        if text := adapter.flush():
            yield text
        for number, (path, name) in enumerate(adapter.files_to_fetch.items()):
            file = await _download(connection, path, name) if number < MAX_FILES else None
            yield file or adapter.add_text("\n\n" + _("(I could not attach {name}.)", name=name))
        yield adapter.reply()

    async def _wait_to_retry(self, failure: Failure) -> bool:
        self._retries += 1
        return await wait_to_retry(failure, self._retries - 1)

    async def _prepare(self, connection: "Connection") -> Adapter:
        """For the next attempt. Raises Failure if the question has an image that the model cannot see."""
        adapter = self._adapter()
        is_own_server = self._endpoint.is_local or self._memory.is_on_ollama
        if is_own_server and (lesson := await missing_ability(adapter.request, self._memory, connection)):
            self._quirks.assume(lesson)
            self._share(lesson)
            adapter = self._adapter()
        if self._is_blind and history.asks_about_image(self._request.messages):
            raise Failure(Cause.BLIND)
        return adapter

    @property
    def _is_blind(self) -> bool:
        return self._quirks.refuses(refusals.IMAGES) or not self._adapter_class.takes_images

    def _adapter(self) -> Adapter:
        """For the request as the model can take it."""
        request = self._request
        messages = request.messages
        if self._is_blind:
            messages = history.with_only_asked_images(messages)
        if self._quirks.refuses(refusals.TOOLS) or not self._adapter_class.takes_tools:
            request = replace(request, tools=())
        if self._quirks.refuses(refusals.TOOLS):
            messages = history.with_calls_as_text(messages)
        if self._quirks.refuses(refusals.EARLIER_THOUGHTS) or self._quirks.refuses(refusals.MOVED_THOUGHTS):
            messages = history.without_thoughts(messages, newest_turn_too=self._quirks.refuses(refusals.ALL_THOUGHTS))
        if self._quirks.refuses(refusals.SYSTEM_ROLE):
            messages = history.with_instructions(messages, request.instructions)
            request = replace(request, instructions="")
        if messages is not request.messages:
            request = replace(request, messages=messages)
        return self._adapter_class(request, self._endpoint, self._quirks, self._progress)

    def _adapt(self, failure: Failure, body: Json) -> bool:
        """Whether the failure taught something that makes the next request a different one."""
        if not body or self._adaptations == MAX_ADAPTATIONS:
            return False
        self._adaptations += 1
        if failure.cause is Cause.OVERFLOW:
            return self._learn_context(failure) and self._adapter().body() != body
        if failure.cause in IMAGE_CAUSES:
            return self._leave_out_images(failure) and self._adapter().body() != body
        if refusals.refuses_store(failure, body):
            failure.cause = Cause.STORE
        elif failure.cause is not Cause.TOOLS or not self._is_quoted(failure.evidence):
            return self._try_lessons(failure, body) or self._leave_out_tool_images(failure)
        return False

    def _leave_out_tool_images(self, failure: Failure) -> bool:
        """Servers refuse images in many wordings, and one that no member sent must not cost them their answer."""
        if failure.cause is not Cause.REFUSED or not history.has_tool_images(self._request.messages):
            return False
        self._request = replace(self._request, messages=history.without_tool_images(self._request.messages))
        return True

    def _try_lessons(self, failure: Failure, body: Json) -> bool:
        while lessons := refusals.lessons_from(failure, self._request, body, self._quirks):
            if all(lesson in self._on_trial for lesson in lessons):
                break
            for lesson in lessons:
                self._quirks.assume(lesson)
            self._on_trial += lessons
            if self._adapter().body() != body:
                return True
        return False

    def _learn_context(self, failure: Failure) -> bool:
        """Whether the refusal states the size of the context. That can lower the allowance for reasoning."""
        stated = STATED.search(failure.words.lower())
        if not stated or self._is_quoted(stated[0]):
            return False
        self._context.read_refusal(stated[0])
        self._quirks.assume(Lesson(Topic.CONTEXT, value=self._context.tokens))
        return True

    def _leave_out_images(self, failure: Failure) -> bool:
        """Whether the question can be asked with fewer images. Its own images always go."""
        messages = self._request.messages
        if not any(message.images for message in messages):
            failure.cause = Cause.REFUSED
            return False
        if failure.cause is Cause.BLIND and not self._is_quoted(failure.evidence):
            self._memory.keep(Lesson(Topic.REFUSES, refusals.IMAGES))
            if history.asks_about_image(messages):
                return False
        self._request = replace(self._request, messages=history.with_only_asked_images(messages))
        return True

    def _is_quoted(self, evidence: str) -> bool:
        """Some errors repeat the request, so a member could make them say anything."""
        texts = [self._request.instructions, *(message.content for message in self._request.messages)]
        return any(evidence in text.lower() for text in texts)

    def _share(self, lesson: Lesson) -> None:
        if not refusals.is_about_one_conversation(lesson):
            self._memory.keep(lesson)
        if lesson.subject == refusals.TOOLS:
            self._memory.warn_once(NO_TOOLS)


async def _download(connection: "Connection", path: str, name: str) -> File | None:
    """A file that is lost does not cost the answer, which is already shown and paid for."""
    try:
        data = await connection.get(path)
    except Failure:
        return None
    return File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data)
