"""One answer in the making: it runs the engine, keeps the record, and is watched by whoever shows it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from parlour.app.runtime import Runtime
from parlour.background import Tasks, log_failure
from parlour.config import Agent
from parlour.engine import End, Working
from parlour.errors import Fault, ParlourError, ProviderError, RefusedError
from parlour.i18n import _
from parlour.messages import File, Message, ToolCall
from parlour.policy.access import Admission
from parlour.policy.caller import Caller
from parlour.storage import conversations, files, messages, turns
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Status, Stored
from parlour.tools import Tool, ToolContext
from parlour.usage import Meter

APPROVAL_SECONDS = 120

Show = Callable[["Turn"], Awaitable[None]]
"""Follows a turn until `is_over`, and shows it."""


def unexpected() -> ParlourError:
    return ParlourError(_("Something went wrong on my side. Please try again."))


@dataclass
class Approval:
    number: int
    call: ToolCall
    decision: asyncio.Future[bool]


@dataclass
class Opening:
    """Where a turn begins, once its question is stored."""

    conversation: Conversation
    question_ids: list[int]
    history: list[Stored]
    notices: list[str] = field(default_factory=list)
    posts: list[int] = field(default_factory=list)
    """The Discord messages of the answer that this one replaces."""
    is_retry: bool = False
    guards_tools: bool = False
    """An earlier version of the turn ran a tool with effects, so such tools now wait for Confirm."""
    names_thread: str = ""


class Turn:
    def __init__(
        self,
        runtime: Runtime,
        tasks: Tasks,
        caller: Caller,
        admission: Admission,
        agent: Agent,
        meter: Meter,
        opening: Opening,
    ) -> None:
        self._runtime, self._tasks, self._admission, self._meter = runtime, tasks, admission, meter
        self.caller, self.agent, self.opening = caller, agent, opening
        self.id, self.request = opening.question_ids[-1], asyncio.current_task()

        self.changed = asyncio.Event()
        self.on_pressing: Callable[[], None] = lambda: None
        """Called when a change should show at once: the first words after a tool, a request for approval, the end."""
        self.has_begun = False
        self.working = ""
        self.approval: Approval | None = None
        self.files: list[File] = []
        self.finish = "stopped"
        self.error: ParlourError | None = None

        self._pieces: list[str] = []
        self._recorded = 0  # how many of the pieces are in a stored message
        self._last_write: asyncio.Future[list[int]] | None = None
        self._answer: Message | None = None
        self._ctx = ToolContext(caller.user_data(agent, opening.conversation.key), caller.channel)
        self._generating: asyncio.Task[None] | None = None
        self._approvals = 0
        self._over = asyncio.Event()

    @property
    def is_over(self) -> bool:
        """The answer has ended, and is stored."""
        return self._over.is_set()

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def sources(self) -> list[str]:
        return self._ctx.sources

    @property
    def is_rejected(self) -> bool:
        return isinstance(self.error, ProviderError) and self.error.fault is Fault.REJECTED and not self.has_begun

    @property
    def is_withheld(self) -> bool:
        """It failed at the door, so `run` raises: a refusal is no answer, and a failed Retry keeps the old one."""
        return not self.has_begun and (
            isinstance(self.error, RefusedError) or bool(self.error and self.opening.is_retry)
        )

    @property
    def is_cut(self) -> bool:
        return bool(self.text.strip()) and (self.finish in ("stopped", "length") or self.error is not None)

    def stop(self) -> None:
        if self._generating:
            self._generating.cancel()

    def decide(self, approved: bool) -> None:
        if self.approval and not self.approval.decision.done():
            self.approval.decision.set_result(approved)

    def posted(self, post_id: int) -> None:
        self._tasks.watch(self._runtime.database.write(turns.add_posts, self.id, [post_id]))

    def unposted(self, post_id: int) -> None:
        self._tasks.watch(self._runtime.database.write(turns.remove_post, post_id))

    async def stored(self) -> None:
        await self._over.wait()

    async def run(self, show: Show) -> None:
        """Returns once the answer is stored and shown."""
        self._generating = asyncio.create_task(self._generate())
        concluding = asyncio.create_task(self._conclude(self._generating))
        try:
            await self._admission.confirm()
            await show(self)
        except asyncio.CancelledError:
            self.stop()  # and it stays open, so that the next start shows what this one could not
            raise
        except Exception as error:
            self.stop()
            self._fail(error)
            await concluding
            failure = self.error
        else:
            failure = self.error if self.is_withheld else None
        self._tasks.watch(self._runtime.database.write(turns.close, self.id))
        if failure:
            raise failure

    async def _generate(self) -> None:
        runtime, conversation, history = self._runtime, self.opening.conversation, self.opening.history
        libraries = [conversations.library(conversation.id)] * conversation.has_documents
        events = runtime.engine.run(
            self.agent,
            history,
            before=history[0].position if history else 0,
            tools=await runtime.tools(self.agent, self._ctx, self._meter, *libraries),
            ctx=self._ctx,
            approve=self._approve,
            meter=self._meter,
            user=str(self.caller.id),
        )
        async with aclosing(events):
            async for event in events:
                if isinstance(event, str):
                    self._pieces.append(event)
                    if self.working:
                        self.on_pressing()
                    self._show(working="")
                elif isinstance(event, Working):
                    self._show(working=event.tool)
                elif isinstance(event, File):
                    self.files.append(event)
                elif isinstance(event, End):
                    self.finish = event.finish
                elif event.role == "assistant" and not event.calls:
                    self._answer = event
                else:
                    await self._record(event)

    def _show(self, working: str) -> None:
        self.working, self.has_begun = working, True
        self.changed.set()

    async def _approve(self, tool: Tool, call: ToolCall) -> bool:
        await self._admission.confirm()
        if not (tool.approval or (self.opening.guards_tools and not tool.repeatable)):
            return True
        self._approvals += 1
        self.approval = Approval(self._approvals, call, asyncio.get_running_loop().create_future())
        self._show(working="")
        self.on_pressing()
        try:
            return await asyncio.wait_for(self.approval.decision, APPROVAL_SECONDS)
        except TimeoutError:
            return False
        finally:
            self.approval = None
            self.changed.set()

    async def _record(self, message: Message, status: Status | None = None) -> None:
        await self._admission.confirm()  # or someone who is refused could read the answer in /history
        parent = self.id if self._last_write is None else (await self._last_write)[0]
        columns: dict[str, Any] = {"question_id": self.id, "author": str(self.caller.id), "status": status}
        self._recorded = len(self._pieces)
        self._last_write = self._runtime.database.write(
            messages.append, self.opening.conversation, parent, [message], agent=self.agent.id, **columns
        )
        await asyncio.shield(self._last_write)  # Stop may come now, and what is recorded next still needs its id

    async def _conclude(self, generating: asyncio.Task[None]) -> None:
        await asyncio.wait([generating])
        try:
            if not generating.cancelled() and (error := generating.exception()):
                self._fail(error)
            await self._store_ending()
        except Exception as error:
            self._fail(error)
        self.working = ""
        self._over.set()
        self.changed.set()
        self.on_pressing()
        self.on_pressing = lambda: None  # it leads back to this turn, which would then wait for the collector

    async def _store_ending(self) -> None:
        database, unrecorded = self._runtime.database, "".join(self._pieces[self._recorded :]).strip()
        if answer := self._answer or (unrecorded and Message("assistant", unrecorded)):
            await self._record(answer, Status.CUT if self.is_cut else None)
        elif (self.is_rejected or self.is_withheld) and not self.opening.is_retry:
            await database.write(messages.reject, self.opening.question_ids)
        elif self.opening.is_retry and not (self.is_withheld or self._last_write):  # the old answer has left the screen
            await database.write(conversations.update, self.opening.conversation.id, head=self.id)
        for file in self.files:
            await files.save(database, self.id, str(self.caller.id), file)

    def _fail(self, error: BaseException) -> None:
        if not isinstance(error, RefusedError):
            log_failure(f"Turn {self.id}", error)
        self.error = error if isinstance(error, ParlourError) else unexpected()
