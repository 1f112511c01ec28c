"""Keeps a library in step with a folder."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from parlour.documents import load_document, read_document
from parlour.errors import InputError, SetupError
from parlour.retrieval import indexing
from parlour.storage import Database
from parlour.storage.db.sql import storable
from parlour.storage.search import passages

HIDDEN = (".", "~$")  # the second marks Word's lock files

Progress = Callable[[int, int], None]


@dataclass(slots=True)
class Report:
    indexed: int = 0
    passages: int = 0  # in the documents that were indexed this time
    unchanged: int = 0
    removed: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by file."""
    embeddings_failure: str = ""

    def __str__(self) -> str:
        counts = (
            f"Documents: {self.indexed:,} indexed ({self.passages:,} passages), {self.unchanged:,} unchanged, "
            f"{self.removed:,} removed, {len(self.failures):,} left out."
        )
        lines = [counts, *(f"  {name}: {cause}" for name, cause in self.failures.items())]
        if self.embeddings_failure:
            lines.append(f"Embedding failed, so some are found by keyword only: {self.embeddings_failure}")
        return "\n".join(lines)


async def sync(database: Database, library: str, folder: Path, progress: Progress | None) -> Report:
    found = await asyncio.to_thread(_scan, folder)
    known = {document.name: document.stamp for document in await database.read(passages.listing, library)}
    changed = {name: path for name, (path, stamp) in found.items() if known.get(name) != stamp}
    report = Report(unchanged=len(found) - len(changed))
    for name in known.keys() - found.keys():
        report.removed += await indexing.remove(database, library, name)
    for done, (name, path) in enumerate(changed.items(), 1):
        try:
            pages = await read_document(await asyncio.to_thread(load_document, path))
            report.passages += (await indexing.index(database, library, name, pages, stamp=found[name][1])).passages
            report.indexed += 1
        except InputError as error:
            report.failures[name] = str(error)
            if name in known:  # what it used to say is no longer in the folder
                await indexing.remove(database, library, name)
        if progress:
            progress(done, len(changed))
    return report


def _scan(folder: Path) -> dict[str, tuple[Path, str]]:
    """Each file's path and stamp, by name."""
    found = {}
    for parent, folders, files in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith(HIDDEN)]
        for path in (Path(parent, name) for name in files if not name.startswith(HIDDEN)):
            if path.is_file():
                status = path.stat()
                found[storable(path.relative_to(folder).as_posix())] = path, f"{status.st_size}:{status.st_mtime_ns}"
    return dict(sorted(found.items()))


def _refuse(error: OSError) -> None:
    """A folder that is not mounted must not be taken for an empty one."""
    raise SetupError(f'The folder {error.filename} cannot be read: {error.strerror}. Check the agent\'s "documents".')
