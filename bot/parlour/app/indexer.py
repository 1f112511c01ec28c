"""Keeps the index of each agent's `documents` folder current, in the background."""

import asyncio
import logging
import time
from pathlib import Path

from parlour.app.app import App
from parlour.app.reloader import stamps
from parlour.background import log_failure
from parlour.config import Agent
from parlour.policy.budgets import Payer

CHECK_SECONDS = 15
RETRY_SECONDS = 600  # after a failure that may pass without any file changing
PROGRESS_SECONDS = 5

log = logging.getLogger(__name__)


def _fingerprint(folder: Path | None) -> int:
    return hash(frozenset(stamps(folder.rglob("*") if folder else ()).items()))


class Indexer:
    def __init__(self, app: App) -> None:
        self._app = app
        self._indexed: dict[str, object] = {}
        self._retry_at: dict[str, float] = {}

    async def watch(self) -> None:
        while True:
            for agent in self._app.config.agents.values():
                try:
                    if agent.retrieval:
                        await self._check(agent)
                except Exception as error:
                    log_failure(f'Indexing for the agent "{agent.id}"', error)
            await asyncio.sleep(CHECK_SECONDS)

    async def _check(self, agent: Agent) -> None:
        """An unchanged folder costs one listing: a file that cannot be read is not tried over and over."""
        state = (await asyncio.to_thread(_fingerprint, agent.documents), self._app.config.file.embeddings)
        if state != self._indexed.get(agent.id) or self._retry_at.get(agent.id, float("inf")) < time.monotonic():
            self._indexed[agent.id], self._retry_at[agent.id] = state, time.monotonic() + RETRY_SECONDS
            if await self._index(agent):
                del self._retry_at[agent.id]

    async def _index(self, agent: Agent) -> bool:
        """Whether nothing is left to try again."""
        library, logged_at = self._app.runtime.library, time.monotonic()
        if not agent.documents:  # the operator may have taken its folder away
            for document in await library.documents(agent.library):
                await library.remove(agent.library, document.name)
            return True

        def progress(done: int, total: int) -> None:
            nonlocal logged_at
            if time.monotonic() - logged_at > PROGRESS_SECONDS:
                logged_at = time.monotonic()
                log.info('Agent "%s": %s of %s documents read.', agent.id, done, total)

        log.info('Agent "%s": indexing %s.', agent.id, agent.documents)
        meter = self._app.budgets.meter(Payer(agent=agent.id))
        report = await library.sync_folder(agent.library, agent.documents, meter, progress)
        level = logging.WARNING if report.failures or report.embeddings_failure else logging.INFO
        log.log(level, 'Agent "%s": %s', agent.id, report)
        return not report.embeddings_failure
