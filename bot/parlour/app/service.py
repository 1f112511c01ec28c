"""Everything that the bot's members share: the runtime, the rules, and the turns in flight."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import Literal
from weakref import WeakValueDictionary

from parlour.app import reload
from parlour.app.runtime import Runtime
from parlour.background import Tasks, log_failure
from parlour.config import Config
from parlour.conversations.turns.turn import Show, Turn
from parlour.errors import Fault, ProviderError, RefusedError, SetupError, StorageError
from parlour.policy.access import Access
from parlour.policy.budgets import Budgets
from parlour.policy.caller import Platform
from parlour.policy.servers import Servers
from parlour.privacy.eraser import Eraser
from parlour.storage import Database, markers

WARM_SECONDS = 5
KEEP_WARM_SECONDS = 180
INTAKE_SECONDS = 60  # for a question whose files the earlier models are still reading

log = logging.getLogger(__name__)


class ThreadLock(asyncio.Lock):
    """Orders the turns of different members in a shared thread."""

    waiting = 0

    async def acquire(self) -> Literal[True]:
        self.waiting += 1
        try:
            return await super().acquire()
        finally:
            self.waiting -= 1


class Service:
    def __init__(self, config: Config, database: Database, platform: Platform) -> None:
        self.database, self.platform = database, platform
        self.tasks = Tasks()
        self.eraser = Eraser(database)
        self.turns: dict[int, Turn] = {}
        self.outcomes = Counter(dict.fromkeys(("answered", "stopped", "refused", "failed"), 0))
        self.seconds = 0.0
        """What the turns counted in `outcomes` took."""
        self._idle = asyncio.Event()
        self.pending = 0
        self.is_closing = False
        self._locks: WeakValueDictionary[int, ThreadLock] = WeakValueDictionary()
        self._healthy: set[str] = set()
        self.configure(config)

    @property
    def pending(self) -> int:
        """Questions that have been taken and not yet answered."""
        return self._pending

    @pending.setter
    def pending(self, count: int) -> None:
        self._pending = count
        (self._idle.clear if count else self._idle.set)()

    async def until_idle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), seconds)

    def configure(self, config: Config) -> None:
        """Raises SetupError, with nothing changed, if an agent could not run."""
        self._install(self._build(config))

    async def reload(self, config: Config) -> None:
        """Like `configure`, for a bot that is running. Turns under way finish as they began."""
        runtime = await asyncio.to_thread(self._build, config)  # tool modules run as they load
        earlier, access, budgets = self.runtime, self.access, self.budgets
        self._install(runtime)
        reload.keep_rate_counts(access, self.access, config)
        reload.keep_prices(budgets, self.budgets, earlier.config, config)
        has_kept_models = reload.keep_models(earlier, runtime)
        retired = self.tasks.start(self._retire(earlier, list(self.turns.values()), has_kept_models))
        self.tasks.start(self._warm_after(retired))

    def _build(self, config: Config) -> Runtime:
        runtime = Runtime(config, self.database)
        for agent in config.agents.values():
            runtime.validate(agent)
        return runtime

    def _install(self, runtime: Runtime) -> None:
        self.config, self.runtime = runtime.config, runtime
        self.servers = Servers(self.config, self.database)
        self.access = Access(self.config, self.database, self.servers, self.platform, self.tasks)
        self.budgets = Budgets(self.config, self.database, self.platform, self.tasks)

    async def _retire(self, runtime: Runtime, turns: list[Turn], has_kept_models: bool) -> None:
        try:
            await asyncio.gather(*(turn.stored() for turn in turns))
            if not has_kept_models:
                await self.until_idle(INTAKE_SECONDS)
        finally:
            await runtime.close()

    async def _warm_after(self, retired: asyncio.Task[None]) -> None:
        """Waiting spares the host two copies of a local model."""
        await asyncio.wait([retired])
        await self._warm()

    async def warm(self) -> None:
        """Does at start what would otherwise delay the first answer. What is slow carries on in the background."""
        warming = asyncio.create_task(self._warm())
        try:
            await asyncio.wait_for(asyncio.shield(warming), WARM_SECONDS)
        except TimeoutError:
            log.info("The models are still getting ready. Their first answers may take longer.")
        finally:
            if not warming.done():
                self.tasks.watch(warming)

    async def keep_warm(self) -> None:
        """Spares the first question after a quiet spell a new connection to its provider. It is not billed."""
        while True:
            await asyncio.sleep(KEEP_WARM_SECONDS)
            for agent in {agent.provider: agent for agent in self.config.agents.values()}.values():
                with suppress(SetupError):  # the next question reports it
                    await self.runtime.providers.warm(agent)

    async def _warm(self) -> None:
        await self.runtime.toolbox.start()
        for agent in {(agent.provider, agent.model): agent for agent in self.config.agents.values()}.values():
            rate = self.budgets.prices.rate(agent.provider, agent.model)
            await asyncio.gather(self.runtime.providers.warm(agent), rate)

    async def adopt_file(self, user_id: int) -> None:
        """Takes in the member's file under logPath, if there is a new one. A corrupt file costs them nothing else."""
        try:
            await self.runtime.user_files.adopt(str(user_id))
        except StorageError as error:
            log_failure("Reading a user file", error)

    def thread_lock(self, thread_id: int) -> ThreadLock:
        return self._locks.setdefault(thread_id, ThreadLock())

    async def run(self, turn: Turn, show: Show) -> None:
        self.turns[turn.id], began_at = turn, time.monotonic()
        try:
            await turn.run(show)
        finally:
            del self.turns[turn.id]
            self.runtime.user_files.changed(str(turn.caller.id))
            self._note_health(turn)
            self._count(turn, time.monotonic() - began_at)

    async def stop_turns(self, *, user_id: int | None = None, conversation_id: int | None = None) -> None:
        """Stops a member's turns, a conversation's, or all, and waits until they have written their last."""
        turns = [turn for turn in self.turns.values() if user_id in (None, turn.caller.id)]
        turns = [turn for turn in turns if conversation_id in (None, turn.opening.conversation.id)]
        for turn in turns:
            turn.stop()
        await asyncio.gather(*(turn.stored() for turn in turns))

    def _count(self, turn: Turn, seconds: float) -> None:
        outcome = "stopped" if turn.finish == "stopped" else "answered"
        if turn.error:
            outcome = "refused" if isinstance(turn.error, RefusedError) else "failed"
        self.outcomes[outcome] += 1
        self.seconds += seconds
        log.info("Turn %s in channel %s: %s after %.1f s.", turn.id, turn.caller.channel_id, outcome, seconds)

    def _note_health(self, turn: Turn) -> None:
        """Tells the operator of a fault that only they can mend: once, until the model has answered again."""
        name = f"fault:{turn.agent.provider}:{turn.agent.model}"

        async def report() -> None:
            if await self.database.write(markers.put, name):
                await self.platform.tell_operator(f'The agent "{turn.agent.id}" cannot answer. {turn.error}')

        if isinstance(turn.error, ProviderError) and turn.error.fault is Fault.SETUP:
            self._healthy.discard(name)
            self.tasks.start(report())
        elif turn.finish == "stop" and name not in self._healthy:
            self._healthy.add(name)
            self.tasks.watch(self.database.write(markers.remove, name))

    async def close(self) -> None:
        await self.tasks.cancel()
        await self.runtime.close()
