"""Puts edits to config.json, the prompts and the tool modules into effect while the bot runs."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from parlour.app.app import App
from parlour.background import log_failure
from parlour.config import Config, load_config, load_environment

CHECK_SECONDS = 2

Stamps = dict[Path, tuple[int, int] | None]

log = logging.getLogger(__name__)


def stamps(paths: Iterable[Path]) -> Stamps:
    """Each file's time and size, or None if it cannot be read."""
    found: Stamps = {}
    for path in paths:
        found[path] = None
        with suppress(OSError):
            status = path.stat()
            found[path] = status.st_mtime_ns, status.st_size
    return found


def _sources(config: Config) -> list[Path]:
    named = [*(entry.agent_file for entry in config.file.models.values()), *config.file.tool_modules]
    return [config.path, *(config.local(path) for path in named if path)]


class Reloader:
    """Watches the files that the config is read from."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._seen = stamps(_sources(app.config))
        self._requested = asyncio.Event()
        self._problem = ""

    def request(self) -> None:
        """Reloads even if no file seems to have changed."""
        self._problem = ""
        self._requested.set()

    async def watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._requested.wait(), CHECK_SECONDS)
            now = await asyncio.to_thread(stamps, self._seen)
            if now != self._seen or self._requested.is_set():
                self._requested.clear()
                await self._reload(now)

    async def _reload(self, before: Stamps) -> None:
        old = self._app.config
        try:
            await asyncio.to_thread(load_environment)
            # If this fails, the next check tries again: the fix may be a file that is not watched yet.
            self._seen = dict.fromkeys(self._seen)
            config = await asyncio.to_thread(load_config, old.path)
            # A file that was not watched may have changed while it was read, so it is read once more.
            self._seen = {path: before.get(path) for path in _sources(config)}
            await self._app.reload(config)
        except Exception as error:
            if str(error) != self._problem:
                log_failure("The earlier settings stay, since reloading", error)
            self._problem = str(error)
            return
        self._problem = ""
        log.info("Reloaded %s.", config.path)
        if config.file.monitoring != old.file.monitoring:
            log.warning('The change to "monitoring" takes effect at the next start.')
