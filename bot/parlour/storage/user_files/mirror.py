"""Keeps `<logPath>/<userId>.json` in step with the database."""

import asyncio
import glob
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

import aiofiles
import aiofiles.os

from parlour.background import log_failure
from parlour.config import Config
from parlour.errors import InputError, StorageError
from parlour.storage import Connection, Database, conversations, markers
from parlour.storage.user_files import codec, exporting, importing

DELAY_SECONDS = 1.0  # changes this close together share one rewrite
REMEMBERED_USERS = 10_000

FileVersion = tuple[int, int] | None
"""A file's time and size, or None if it does not exist."""

log = logging.getLogger(__name__)


class UserFiles:
    """The members' files under `logPath`. Without `logPath`, it reads and writes no file."""

    def __init__(self, config: Config, database: Database) -> None:
        self._config = config
        self._database = database
        self._checked: dict[str, FileVersion] = {}
        self._stale: set[str] = set()
        self._locks = WeakValueDictionary[str, asyncio.Lock]()
        self._writer: asyncio.Task[None] | None = None

    async def adopt(self, user_id: str) -> None:
        """Imports the user's file, the first time that it is seen. A corrupt one raises StorageError."""
        if user_id not in self._checked and (folder := self._config.log_path):
            async with self._lock(user_id):
                with _explained(folder):
                    await self._check(folder, user_id)

    async def adopt_if_readable(self, user_id: str) -> None:
        """Like `adopt`, but a corrupt file is only logged, and costs its user nothing else."""
        try:
            await self.adopt(user_id)
        except StorageError as error:
            log_failure("Reading a user file", error)

    def changed(self, user_id: str) -> None:
        """Has the file rewritten soon."""
        if self._config.log_path:
            self._stale.add(user_id)
            if not self._writer or self._writer.done():
                self._writer = asyncio.create_task(self._write_soon())

    async def write(self, user_id: str) -> None:
        if folder := self._config.log_path:
            async with self._lock(user_id):
                self._stale.discard(user_id)
                try:
                    with _explained(folder):
                        await self._write(await self._check(folder, user_id), user_id)
                except asyncio.CancelledError:
                    self._stale.add(user_id)
                    raise

    async def delete(self, user_id: str) -> None:
        """Call it once the user's conversations are deleted: a user who has none is never given a new file."""
        async with self._lock(user_id):
            self._stale.discard(user_id)
            self._checked.pop(user_id, None)
            if folder := self._config.log_path:
                with _explained(folder):
                    await asyncio.to_thread(_delete_file, folder, user_id)
            await self._database.write(_delete_markers, user_id)

    async def flush(self) -> None:
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])
        await self._write_stale()

    def _lock(self, user_id: str) -> asyncio.Lock:
        return self._locks.setdefault(user_id, asyncio.Lock())

    async def _write_soon(self) -> None:
        while self._stale:
            await asyncio.sleep(DELAY_SECONDS)
            await self._write_stale()

    async def _write_stale(self) -> None:
        for user_id in list(self._stale):
            try:
                if user_id in self._stale:
                    await self.write(user_id)
            except StorageError as error:
                log.error("A user file was not updated: %s", error)

    async def _check(self, folder: Path, user_id: str) -> Path:
        """The user's file, once it is certain that replacing it loses nothing that was never imported."""
        path = await asyncio.to_thread(codec.locate, folder, user_id)
        version = await _version(path)
        if version and version != self._checked.get(user_id):
            is_adopted = await self._database.read(markers.get, _adopted(user_id)) is not None
            document = await asyncio.to_thread(codec.read, path, any_size=is_adopted)
            if not is_adopted:
                try:
                    await importing.add(self._database, user_id, document)
                except InputError as error:
                    raise StorageError(f"{path}: {error}") from None
                await self._database.write(markers.put, _adopted(user_id))
        self._remember(user_id, version)
        return path

    async def _write(self, path: Path, user_id: str) -> None:
        """Repeats until the store has stopped changing, since another process may have written a newer file."""
        database = self._database
        written = None
        while (current := await database.read(conversations.page, conversations.user(user_id))) != written:
            if not await _version(path):
                if not current:
                    return
                await database.write(markers.put, _adopted(user_id))
            document = await database.read(exporting.document, user_id, exporting.prompts_of(self._config))
            await replace_file(path, await asyncio.to_thread(codec.encode, document))
            self._remember(user_id, await _version(path))
            written = current

    def _remember(self, user_id: str, version: FileVersion) -> None:
        self._checked[user_id] = version
        if len(self._checked) > REMEMBERED_USERS:
            del self._checked[next(iter(self._checked))]


async def replace_file(path: Path, data: bytes) -> None:
    """Whole or not at all, and readable by its owner only."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    with _explained(path):
        await aiofiles.os.makedirs(path.parent, mode=0o700, exist_ok=True)
        try:
            async with aiofiles.open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                await file.write(data)
                await file.flush()
                await asyncio.to_thread(os.fsync, file.fileno())
            await aiofiles.os.replace(temporary, path)
        finally:
            await asyncio.to_thread(temporary.unlink, missing_ok=True)


async def _version(path: Path) -> FileVersion:
    try:
        status = await aiofiles.os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def _adopted(user_id: str) -> str:
    return f"user-file:{user_id}"


def _delete_markers(connection: Connection, user_id: str) -> None:
    if markers.get(connection, exporting.fields_marker(user_id)):
        markers.mark_overwrite_due(connection)
    markers.remove(connection, _adopted(user_id))
    markers.remove(connection, exporting.fields_marker(user_id))


def _delete_file(folder: Path, user_id: str) -> None:
    path = codec.locate(folder, user_id)
    for each in (path, *folder.glob(f".{glob.escape(path.name)}.{'?' * 8}.tmp")):
        each.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from None
