"""Tells the operator of a fault that only they can fix: once, until the model has answered again."""

from parlour.background import Tasks
from parlour.conversations.turns.events import Outcome
from parlour.conversations.turns.request import Feature, TurnRequest
from parlour.errors import Fault, ProviderError
from parlour.i18n import in_english
from parlour.policy.caller import Platform
from parlour.storage import Database, markers


class SetupAlerts(Feature):
    """Watches turns for a wrong key, an unknown model or an empty account."""

    def __init__(self, database: Database, platform: Platform, tasks: Tasks) -> None:
        self._database = database
        self._platform = platform
        self._tasks = tasks
        self._healthy: set[str] = set()

    def finished(self, request: TurnRequest, outcome: Outcome) -> None:
        agent = request.agent
        marker = f"fault:{agent.provider}:{agent.model}"
        error = outcome.error
        if isinstance(error, ProviderError) and error.fault is Fault.SETUP:
            self._healthy.discard(marker)
            text = f'The agent "{agent.id}" cannot answer. {in_english(error)}'
            if error.reference:
                text += f" `parlour explain {error.reference}` shows what the provider said."
            self._tasks.start(self._tell_once(marker, text))
        elif outcome.finish == "stop" and marker not in self._healthy:
            self._healthy.add(marker)
            self._tasks.watch(self._database.write(markers.remove, marker))

    async def _tell_once(self, marker: str, text: str) -> None:
        if await self._database.write(markers.put, marker):
            await self._platform.tell_operator(text)
