"""Tells a server's admins, once, that the operator no longer offers the model of one of their agents."""

from functools import partial

from parlour.background import Tasks
from parlour.i18n import _
from parlour.policy.agent_definition import quoted
from parlour.policy.caller import Platform
from parlour.policy.servers import OwnAgent, Server
from parlour.storage import Connection, Database, markers


def warning(own: OwnAgent) -> str:
    return _(
        "The operator no longer offers {old}, so {agent} now uses {new}. Choose its model under Model and tools.",
        old=quoted(own.definition.model),
        agent=quoted(own.agent.id),
        new=quoted(own.agent.model),
    )


class ModelWarnings:
    """Looks at each server that is loaded, which happens again after every change of the config."""

    def __init__(self, database: Database, platform: Platform, tasks: Tasks) -> None:
        self._database = database
        self._platform = platform
        self._tasks = tasks

    def check(self, server: Server) -> None:
        with_models = [own for own in server.own.values() if own.definition.model]
        if server.id and server.settings.log_channel and with_models:
            self._tasks.start(self._warn(server.id, with_models))

    async def _warn(self, guild_id: int, agents: list[OwnAgent]) -> None:
        for own in await self._database.write(_mark_as_told, agents):
            await self._platform.tell_admins(guild_id, partial(warning, own))


def _mark_as_told(connection: Connection, agents: list[OwnAgent]) -> list[OwnAgent]:
    """Returns those that have lost their model since the last look."""
    untold = []
    for own in agents:
        marker = f"lost-model:{own.row_id}"
        if not own.has_lost_model:
            markers.remove(connection, marker)
        elif markers.put(connection, marker):
            untold.append(own)
    return untold
