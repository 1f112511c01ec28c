"""Gives each turn the summaries of its branch, and makes the next one in the background."""

import asyncio
import logging
from bisect import bisect_right
from dataclasses import dataclass

from parlour.background import log_failure
from parlour.conversations.turns.events import Outcome
from parlour.conversations.turns.heading import is_scenario
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.engine import Briefing, Sent, Summary
from parlour.engine.prompt import SMALLEST_SUMMARIZED_ROOM
from parlour.errors import RefusedError
from parlour.messages import estimate_tokens, tokens_of
from parlour.providers import Providers
from parlour.storage import Database, conversations, summaries
from parlour.storage.messages import Stored
from parlour.summaries.sources import next_sources
from parlour.summaries.timing import Need, may_try, need_after
from parlour.summaries.writing import INSTRUCTION, write_summary
from parlour.tools import ToolContext

MAX_CALLS_PER_TURN = 3  # more than one is needed only where summaries have fallen behind
FEWEST_SUMMARIZED_TOKENS = SMALLEST_SUMMARIZED_ROOM // 4  # a shorter branch has no summary to look for
WAIT_SECONDS = 10
LONG_WAIT_SECONDS = 90

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Job:
    """The background work that one turn has started."""

    user_id: str | None
    conversation_id: int | None = None
    follows_failure: bool = False


class Summaries(Feature):
    """Serves Discord, the terminal, and the programs that ask for it."""

    def __init__(self, database: Database, providers: Providers) -> None:
        self._database = database
        self._providers = providers
        self._jobs: dict[asyncio.Task[None], _Job] = {}

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        if not self._applies(request):
            return None
        history = request.history
        stored = [message for message in history if isinstance(message, Stored) and message.conversation_id]
        tokens = request.tokens_before + tokens_of(history)
        if not (request.conversation and stored) or tokens < FEWEST_SUMMARIZED_TOKENS:
            return Contribution(Briefing(summaries=()))
        ids = [message.id for message in stored]
        found = []
        for summary in await self._database.read(summaries.of_branch, stored):
            covers = bisect_right(ids, summary.message_id)
            if summary.message_id < (stored[0].parent_id or 0):
                covers = -1
            found.append(Summary(summary.text, covers, summary.from_web))
        return Contribution(Briefing(summaries=found))

    def _applies(self, request: TurnRequest) -> bool:
        agent = request.agent
        if not agent.summarize or agent.context_count is not None or is_scenario(agent, self._providers):
            return False
        if request.caller:
            return request.conversation is not None
        return request.summarizes and bool(request.conversation or request.user_id)

    def finished(self, request: TurnRequest, outcome: Outcome) -> None:
        if not (outcome.is_whole and outcome.sent and (need := need_after(outcome.sent))):
            return
        job = _Job(request.user_id)
        task = asyncio.create_task(self._run(job, request, outcome.sent, need))
        self._jobs[task] = job
        task.add_done_callback(self._jobs.pop)

    async def wait(self) -> None:
        """Gives the summaries that are being made some time to finish, for a program that is about to end.

        It waits longer for one that has failed before, so that a slow model's summary is not cut off every time.
        """
        if self._jobs:
            await asyncio.wait(self._jobs, timeout=WAIT_SECONDS)
        if retried := [task for task, job in self._jobs.items() if job.follows_failure]:
            await asyncio.wait(retried, timeout=LONG_WAIT_SECONDS - WAIT_SECONDS)

    async def stop(self, user_id: int | None = None) -> None:
        """Stops the summaries that a member's turns have started, or all of them."""
        tasks = [task for task, job in self._jobs.items() if user_id is None or job.user_id == str(user_id)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, job: _Job, request: TurnRequest, sent: Sent, need: Need) -> None:
        try:
            conversation_id = await self._conversation_id(request)
            if conversation_id and all(other.conversation_id != conversation_id for other in self._jobs.values()):
                job.conversation_id = conversation_id
                await self._catch_up(job, conversation_id, request, sent, need)
        except RefusedError:
            log.info("No summary of conversation %s was made, because a budget is used up.", job.conversation_id)
        except Exception as error:
            log_failure(f"The summary of conversation {job.conversation_id}", error)

    async def _conversation_id(self, request: TurnRequest) -> int | None:
        """A program's conversation may have been stored only with this turn."""
        conversation = request.conversation
        if not conversation and request.user_id and (key := await request.recorder.conversation_key()):
            conversation = await self._database.read(conversations.by_key, conversations.user(request.user_id), key)
        return conversation.id if conversation else None

    async def _catch_up(self, job: _Job, conversation_id: int, request: TurnRequest, sent: Sent, need: Need) -> None:
        attempts = await self._database.read(summaries.attempts, conversation_id)
        if not may_try(attempts):
            return
        job.follows_failure = attempts.failures > 0
        room = sent.prompt.room - estimate_tokens(INSTRUCTION)
        for _call in range(MAX_CALLS_PER_TURN):
            sources = await self._database.read(next_sources, conversation_id, need, room)
            if not sources:
                return
            if not await self._database.write(summaries.count_attempt, conversation_id):
                return
            text = await write_summary(self._providers, request, sent, sources)
            if not text:
                log.warning("The model wrote no summary of conversation %s.", conversation_id)
                return
            if not await self._database.write(summaries.add, text, sources.earlier, sources.turns) or sources.is_last:
                return
