"""Runs each case with each agent, in a conversation of its own that is not saved."""

import asyncio
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from parlour.api.asking import TurnOptions, ask, final_answer
from parlour.api.conversation import OpenConversation
from parlour.api.questions import question
from parlour.api.resources import Resources
from parlour.config import Agent
from parlour.engine import Trace, Working
from parlour.errors import Fault, InputError, ProviderError
from parlour.evals import checks
from parlour.evals.cases import Case, Turn
from parlour.evals.judge import Judge
from parlour.evals.tally import Tally
from parlour.messages import ToolCall
from parlour.providers import Prices, Reply
from parlour.tools import Tool


@dataclass
class TurnResult:
    """One answer, and what is wrong with it."""

    question: str
    answer: str = ""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What may explain a problem, such as a tool that was not run."""
    error: ProviderError | InputError | None = None
    """Why there is no answer, or no verdict on it."""


@dataclass
class Result:
    """How one agent did in one case."""

    case: Case
    agent: str
    turns: list[TurnResult] = field(default_factory=list)
    seconds: float = 0
    tokens: int = 0
    nanos: int = 0

    @property
    def has_error(self) -> bool:
        return any(turn.error for turn in self.turns)

    @property
    def has_passed(self) -> bool:
        return not (self.has_error or any(turn.problems for turn in self.turns))


class Evaluation:
    """One run of `parlour eval`. `overhead` counts what no agent is charged for: judging and indexing."""

    def __init__(self, resources: Resources, agents: Sequence[Agent], judge: Agent) -> None:
        self.agents = agents
        self.prices = Prices(resources.config)
        self.overhead = Tally(self.prices)
        self.results: list[Result] = []
        """Those that have ended, in the order in which they did."""
        self._resources = resources
        self._judge = Judge(resources, judge)

    async def prepare(self, cases: Sequence[Case], say: Callable[[str], None]) -> None:
        """Raises SetupError for an agent that could never run, and indexes the documents."""
        needed = list(self.agents)
        if any(turn.judge for case in cases for turn in case.turns):
            needed.append(self._judge.agent)
        for agent in needed:
            (await self._resources.runtime(agent)).validate(agent)
        for agent in self.agents:
            await (await self._resources.runtime(agent)).providers.warm(agent)  # or the first cases would seem slow
            report = await self._resources.index(agent, self.overhead.meter, question_waits=False)
            if report and (report.indexed or report.removed or report.has_problems):
                say(str(report))

    async def run(self, cases: Sequence[Case], jobs: int, on_result: Callable[[Result], None]) -> None:
        """A fault that would fail every case, such as a wrong key, ends the run and is raised."""
        waiting = iter([(case, agent) for case in cases for agent in self.agents])

        async def work() -> None:
            for case, agent in waiting:
                result = await self._run_case(case, agent)
                self.results.append(result)
                on_result(result)

        try:
            async with asyncio.TaskGroup() as group:
                for _job in range(jobs):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _run_case(self, case: Case, agent: Agent) -> Result:
        result = Result(case, agent.id)
        tally = Tally(self.prices)
        own_agent = agent.model_copy(update={"user_data": deepcopy(agent.user_data | case.user_data)})
        conversation = OpenConversation(self._resources, own_agent, owner=None)
        for turn in case.turns:
            result.turns.append(TurnResult(turn.ask))
            try:
                await self._run_turn(turn, conversation, tally, result)
            except (ProviderError, InputError) as error:
                if isinstance(error, ProviderError) and error.fault is Fault.SETUP:
                    raise
                result.turns[-1].error = error
                break
        result.tokens = tally.tokens
        result.nanos = await tally.nanos()
        return result

    async def _run_turn(self, turn: Turn, conversation: OpenConversation, tally: Tally, result: Result) -> None:
        seen = result.turns[-1]
        watcher = _Watcher(seen.notes)
        conversation.pending.append(question(turn.ask, turn.files))
        transcript = conversation.transcript(exclude_system=True)
        options = TurnOptions(watcher.approve, trace=watcher, meter=tally.meter)
        started = time.monotonic()
        try:
            answer = await final_answer(ask(conversation, options), watcher.working)
        finally:
            result.seconds += time.monotonic() - started
        seen.answer = answer.text
        seen.notes += answer.notices
        if answer.finish_reason == "length":
            seen.notes.append("The answer reached its length limit (responseTokens).")
        seen.problems += checks.problems(turn, answer, watcher.calls)
        for criterion in turn.judge:
            if objection := await self._judge.objection(criterion, transcript, answer.text, self.overhead.meter):
                seen.problems.append(objection)


class _Watcher(Trace):
    """Collects the tools that the model asks for in one turn, and lets none run that needs approval."""

    def __init__(self, notes: list[str]) -> None:
        self.calls: list[ToolCall] = []
        self._notes = notes

    async def approve(self, tool: Tool, call: ToolCall) -> bool:
        if tool.approval:
            self._notes.append(f"{tool.name} was not run, because it needs approval.")
        return not tool.approval

    def working(self, event: Working) -> None:
        """A provider's hosted tools appear in no reply."""
        known = {call.name for call in self.calls}
        self.calls += [ToolCall("", name, "") for name in event.tool.split(", ") if name and name not in known]

    def replied(self, reply: Reply) -> None:
        self.calls += reply.message.calls

    def tool_raised(self, call: ToolCall, error: BaseException) -> None:
        self._notes.append(f"{call.name} raised {error!r}. `parlour chat --trace` shows where.")
