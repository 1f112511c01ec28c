"""Everything that the bot's members share: the runtime, the rules, and the turns in flight."""

import asyncio
from weakref import WeakValueDictionary

from parlour.config import Config
from parlour.conversations.access import Access
from parlour.conversations.budgets import Budgets
from parlour.conversations.caller import Platform
from parlour.conversations.runtime import Runtime
from parlour.conversations.servers import Servers
from parlour.conversations.tasks import Tasks, log_failure
from parlour.conversations.turn import Show, Turn
from parlour.errors import Fault, ProviderError, StorageError
from parlour.storage import Database, notes


class Service:
    def __init__(self, config: Config, database: Database, platform: Platform) -> None:
        self.database, self.platform = database, platform
        self.tasks = Tasks()
        self.turns: dict[int, Turn] = {}
        self.pending = 0
        """Questions that have been taken and not yet answered."""
        self.is_closing = False
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._healthy: set[str] = set()
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Raises SetupError, with nothing changed, if an agent could not run."""
        runtime = Runtime(config, self.database)
        for agent in config.agents.values():
            runtime.validate(agent)
        self.config, self.runtime = config, runtime
        self.servers = Servers(config, self.database)
        self.access = Access(config, self.database, self.servers, self.platform, self.tasks)
        self.budgets = Budgets(config, self.database, self.platform, self.tasks)

    async def warm(self) -> None:
        """Does at start what would otherwise delay the first answer."""
        runtime = self.runtime
        await runtime.toolbox.start()
        for agent in {(agent.provider, agent.model): agent for agent in self.config.agents.values()}.values():
            await asyncio.gather(runtime.providers.warm(agent), self.budgets.prices.rate(agent.provider, agent.model))

    async def adopt_file(self, user_id: int) -> None:
        """Takes in the member's file under logPath, if there is a new one. A corrupt file costs them nothing else."""
        try:
            await self.runtime.user_files.adopt(str(user_id))
        except StorageError as error:
            log_failure("Reading a user file", error)

    def thread_lock(self, thread_id: int) -> asyncio.Lock:
        """Orders the turns of different members in a shared thread."""
        return self._locks.setdefault(thread_id, asyncio.Lock())

    async def run(self, turn: Turn, show: Show) -> None:
        self.turns[turn.id] = turn
        try:
            await turn.run(show)
        finally:
            del self.turns[turn.id]
            self.runtime.user_files.changed(str(turn.caller.id))
            self._note_health(turn)

    async def stop_turns(self, *, user_id: int | None = None, conversation_id: int | None = None) -> None:
        """Stops a member's turns, a conversation's, or all, and waits until they have written their last."""
        turns = [turn for turn in self.turns.values() if user_id in (None, turn.caller.id)]
        turns = [turn for turn in turns if conversation_id in (None, turn.opening.conversation.id)]
        for turn in turns:
            turn.stop()
        await asyncio.gather(*(turn.stored() for turn in turns))

    def _note_health(self, turn: Turn) -> None:
        """Tells the operator of a fault that only they can mend: once, until the model has answered again."""
        name = f"fault:{turn.agent.provider}:{turn.agent.model}"

        async def report() -> None:
            if await self.database.write(notes.put, name):
                await self.platform.tell_operator(f'The agent "{turn.agent.id}" cannot answer. {turn.error}')

        if isinstance(turn.error, ProviderError) and turn.error.fault is Fault.SETUP:
            self._healthy.discard(name)
            self.tasks.start(report())
        elif turn.finish == "stop" and name not in self._healthy:
            self._healthy.add(name)
            self.tasks.watch(self.database.write(notes.remove, name))

    async def close(self) -> None:
        await self.tasks.cancel()
        await self.runtime.close()
