"""Runs one turn of an open conversation, through the turn runner."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from parlour.api.answers import Answer
from parlour.api.conversation import OpenConversation
from parlour.api.questions import NewQuestion
from parlour.conversations.turns.events import Notice, Outcome
from parlour.conversations.turns.request import Recorder, TurnRequest
from parlour.engine import NO_TRACE, Approve, Trace, Working, only_unguarded
from parlour.errors import InputError
from parlour.messages import Message, Origin
from parlour.tools import Tool
from parlour.usage import Meter, unmetered

Progress = str | Working | Answer


@dataclass(frozen=True, slots=True)
class TurnOptions:
    """What a program adds to a turn."""

    approve: Approve = only_unguarded
    tools: Sequence[Tool] = ()
    user_data: object = None
    trace: Trace = NO_TRACE
    meter: Meter = unmetered
    summarizes: bool = False
    """Whether to sum up what leaves the window, even for an agent without `memory`."""
    is_live: bool = False
    """Whether someone is reading along. What they saw is then kept, even if the answer is stopped."""


async def ask(conversation: OpenConversation, options: TurnOptions) -> AsyncGenerator[Progress, None]:
    """Answers the unanswered questions, and stores the turn once it is whole."""
    (await conversation.runtime()).validate(conversation.agent)
    await conversation.catch_up()
    if not conversation.awaits_answer:
        raise InputError("There is no message to answer. Add one first.")
    await conversation.take_in_files(options.meter, is_early=True)
    agent = conversation.agent
    summarizes = agent.summarize and (options.summarizes or (agent.memory and conversation.user_id is not None))
    if summarizes:
        await conversation.make_room_for_summaries()
    own = conversation.with_own_files
    if own and own.has_documents and conversation.pending:  # the files of a question's branch are found from its row
        await conversation.store_early(len(conversation.pending))
    await conversation.resources.index(conversation.agent, options.meter)
    recorder = _WholeTurnRecorder(conversation, options.is_live)
    request = TurnRequest(
        Origin.PROGRAM,
        conversation.agent,
        conversation.to_answer(),
        conversation=conversation.with_own_files,
        user_id=conversation.user_id,
        user_data=options.user_data,
        tools=options.tools,
        approve=options.approve,
        summarizes=summarizes,
        meter=options.meter,
        recorder=recorder,
        trace=options.trace,
    )
    notices = list(conversation.left_out)
    async with aclosing((await conversation.runtime()).runner.run(request)) as events:
        async for event in events:
            if isinstance(event, Notice):
                notices.append(event.text)
            elif isinstance(event, Outcome):
                outcome = event
            elif isinstance(event, str | Working):
                if options.is_live:
                    await recorder.store_questions()
                yield event
    yield Answer.of(outcome, notices)


async def final_answer(
    events: AsyncGenerator[Progress, None], on_tool: Callable[[Working], None] | None = None
) -> Answer:
    async for event in events:
        if isinstance(event, Answer):
            answer = event
        elif on_tool and isinstance(event, Working):
            on_tool(event)
    return answer


async def text_of(events: AsyncGenerator[Progress, None]) -> AsyncGenerator[str, None]:
    async with aclosing(events):
        async for event in events:
            if isinstance(event, str):
                yield event


class _WholeTurnRecorder(Recorder):
    """Stores a turn once it is whole, so that a call which fails changes nothing."""

    def __init__(self, conversation: OpenConversation, is_live: bool) -> None:
        self._conversation = conversation
        self._is_live = is_live
        self._unstored = len(conversation.pending)
        self._steps: list[Message] = []

    async def store_questions(self) -> None:
        if self._unstored and self._conversation.is_saved:
            count = self._unstored
            self._unstored = 0
            await self._conversation.store_early(count)

    async def conversation_key(self) -> str | None:
        if not self._conversation.stored:
            await self.store_questions()
        return self._conversation.key

    def revise_question(self, question: Message) -> None:
        if self._unstored:
            revised = NewQuestion("user", question.text, question.context, question.images, from_web=question.from_web)
            self._conversation.pending[self._unstored - 1] = revised

    async def add(self, message: Message) -> None:
        self._steps.append(message)

    async def finish(self, outcome: Outcome) -> None:
        if outcome.is_whole:
            made = [*self._steps, *filter(None, [outcome.last_message])]
            await self._conversation.store(self._unstored, made, made_files=outcome.files)
        elif self._is_live and outcome.has_begun and not outcome.error:  # someone has read what there is
            await self._conversation.store(self._unstored, self._steps, cut=outcome.last_message)
