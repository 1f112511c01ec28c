"""Keeps the index of documents current, in the background."""

import asyncio
import logging
import math
import time

from parlour.app.app import App
from parlour.background import log_failure
from parlour.config import Agent
from parlour.errors import SetupError
from parlour.policy.budgets import Payer
from parlour.retrieval import folders
from parlour.retrieval.libraries import EMBEDDING_ERRORS

CHECK_SECONDS = 15
RETRY_SECONDS = 600  # after a failure that may pass without any file changing
PROGRESS_SECONDS = 5

log = logging.getLogger(__name__)


class Indexer:
    """Watches each agent's `documents` folder, and brings what an earlier release indexed up to date."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._indexed: dict[str, object] = {}
        self._retry_at: dict[str, float] = {}

    async def watch(self) -> None:
        await asyncio.gather(self._watch_folders(), self._upgrade_all())

    async def _watch_folders(self) -> None:
        while True:
            for agent in self._app.config.agents.values():
                try:
                    if agent.retrieval:
                        await self._check(agent)
                except Exception as error:
                    log_failure(f'Indexing for the agent "{agent.id}"', error)
            await asyncio.sleep(CHECK_SECONDS)

    async def _check(self, agent: Agent) -> None:
        """An unchanged folder costs one listing, so a file that cannot be read is not tried over and over."""
        state = (await asyncio.to_thread(_fingerprint, agent), self._app.config.file.embeddings)
        is_due = self._retry_at.get(agent.id, math.inf) < time.monotonic()
        if is_due or state != self._indexed.get(agent.id):
            self._indexed[agent.id] = state
            self._retry_at[agent.id] = time.monotonic() + RETRY_SECONDS
            if await self._index(agent):
                del self._retry_at[agent.id]

    async def _index(self, agent: Agent) -> bool:
        """Returns whether nothing is left to try again."""
        library = self._app.runtime.libraries
        if not agent.documents:  # the operator may have taken its folder away
            for document in await library.documents(agent.library):
                await library.remove(agent.library, document.name)
            return True

        logged_at = time.monotonic()

        def progress(done: int, total: int) -> None:
            nonlocal logged_at
            if time.monotonic() - logged_at > PROGRESS_SECONDS:
                logged_at = time.monotonic()
                log.info('Agent "%s": %s of %s documents read.', agent.id, done, total)

        log.info('Agent "%s": indexing %s.', agent.id, agent.documents)
        meter = self._app.billing.meter(Payer(agent=agent.id))
        exclude = agent.documents_exclude
        report = await library.sync_folder(agent.library, agent.documents, meter, progress, exclude=exclude)
        level = logging.WARNING if report.has_problems else logging.INFO
        log.log(level, 'Agent "%s": %s', agent.id, report)
        if report.embeddings_failure:
            return False
        if library.embedder and library.embedder.is_local:
            await library.embedder.embed([agent.id])  # loads the model, so that the first question need not wait
        return True

    async def _upgrade_all(self) -> None:
        while True:
            try:
                if await self._upgrade():
                    return
            except Exception as error:
                log_failure("Bringing documents up to date", error)
            await asyncio.sleep(RETRY_SECONDS)

    async def _upgrade(self) -> bool:
        """Returns whether nothing is left to try again."""
        is_complete = True
        for document in await self._app.runtime.libraries.outdated():
            if document.library.startswith("config:"):  # a folder is read again from its files
                continue
            try:
                await self._app.runtime.libraries.upgrade(document, self._app.billing.meter(Payer()))
            except EMBEDDING_ERRORS:
                raise  # the other documents would fail too
            except Exception as error:
                log_failure(f"Bringing the document {document.id} up to date", error)
                is_complete = False
        return is_complete


def _fingerprint(agent: Agent) -> int | None:
    if not agent.documents:
        return None
    try:
        return hash(folders.scan(agent.documents, agent.documents_exclude).files)
    except SetupError as error:  # indexing reports it, once
        return hash(str(error))
