"""Keeps a library in step with a folder."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from parlour.documents import Reading, load_document, read_file
from parlour.errors import InputError, SetupError
from parlour.messages import File
from parlour.retrieval import indexing
from parlour.retrieval.indexing import NewDocument
from parlour.storage import Database
from parlour.storage.db.sql import storable
from parlour.storage.search import passages
from parlour.storage.search.passages import Draft

HIDDEN = (".", "~$")  # the second marks Word's lock files
BUILT_ASSETS = """
    node_modules/ __pycache__/ _build/ _static/ _templates/ _sources/ _next/ _astro/
    **/assets/javascripts/ **/assets/stylesheets/ **/assets/js/ **/assets/css/
    *.min.js *.min.css *.bundle.js *.chunk.js *.js.map *.css.map *.pyc *.po *.pot *.mo
    *.ico *.svg *.woff *.woff2 *.ttf *.otf *.eot *.lock package-lock.json pnpm-lock.yaml Thumbs.db
    searchindex.js search_index.json search-index.json objects.inv genindex.html py-modindex.html sitemap.xml*
"""
"""Files that programs generate, as in a .gitignore. They hold no answers, and their words crowd out those that do."""
GROUP_FILES = 64
GROUP_BYTES = 1 << 20

Progress = Callable[[int, int], None]


@dataclass(slots=True)
class FolderReport:
    """What one pass over a folder did."""

    indexed: int = 0
    passages: int = 0  # in the documents that were indexed this time
    unchanged: int = 0
    removed: int = 0
    excluded: int = 0  # files and whole folders
    failures: dict[str, str] = field(default_factory=dict)
    """Why a file was left out, by its name."""
    partly_read: dict[str, str] = field(default_factory=dict)
    """What was left out of a file that is indexed, by its name."""
    embeddings_failure: str = ""

    @property
    def has_problems(self) -> bool:
        return bool(self.failures or self.partly_read or self.embeddings_failure)

    def __str__(self) -> str:
        lines = [
            f"Documents: {self.indexed:,} indexed ({self.passages:,} passages), {self.unchanged:,} unchanged, "
            f"{self.removed:,} removed, {len(self.failures):,} left out."
        ]
        lines += [f"  {name}: {cause}" for name, cause in self.failures.items()]
        lines += [f"  {name} was read in part: {cause}" for name, cause in self.partly_read.items()]
        if self.excluded:
            lines.append(f'Skipped as built assets or by "documentsExclude": {self.excluded:,}.')
        if self.embeddings_failure:
            lines.append(f"Embedding failed, so some are found by keyword only: {self.embeddings_failure}")
        return "\n".join(lines)


class FolderFile(NamedTuple):
    """A file in the folder, under the name that its document has."""

    name: str
    path: Path
    size: int
    version: str


class Scan(NamedTuple):
    """What a folder holds now."""

    files: tuple[FolderFile, ...]
    excluded: int


def scan(folder: Path, exclude: Sequence[str] = ()) -> Scan:
    """`exclude` holds patterns as in a .gitignore. Their letter case does not matter."""
    from pathspec import GitIgnoreSpec

    patterns = [pattern.lower().removeprefix("./") for pattern in (*BUILT_ASSETS.split(), *exclude)]
    try:
        unwanted = GitIgnoreSpec.from_lines(pattern.replace("\\", "/") for pattern in patterns)
    except ValueError as error:
        raise SetupError(f'"documentsExclude" has a pattern that cannot be used. {error}') from None
    files = []
    excluded = 0
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        entries = [name for name in (*(f"{name}/" for name in folders), *names) if not name.startswith(HIDDEN)]
        wanted = [name for name in entries if not unwanted.match_file((prefix + name).lower())]
        excluded += len(entries) - len(wanted)
        folders[:] = [name.removesuffix("/") for name in wanted if name.endswith("/")]
        for name in wanted:
            path = Path(parent, name)
            if path.is_file():
                status = path.stat()
                version = f"{status.st_size}:{status.st_mtime_ns}"
                files.append(FolderFile(storable(prefix + name), path, status.st_size, version))
    return Scan(tuple(sorted(files)), excluded)


def _refuse(error: OSError) -> None:
    """A folder that is not mounted must not be taken for an empty one."""
    raise SetupError(f'The folder {error.filename} cannot be read: {error.strerror}. Check the agent\'s "documents".')


async def sync(database: Database, library: str, found: Scan, progress: Progress | None) -> FolderReport:
    """Indexes the files that are new or changed, and deletes the documents whose files are gone."""
    held = await database.read(passages.listing, library)
    current = {(document.name, document.origin) for document in held if document.layout == passages.LAYOUT}
    changed = [file for file in found.files if (file.name, file.version) not in current]
    report = FolderReport(unchanged=len(found.files) - len(changed), excluded=found.excluded)

    names = {file.name for file in found.files}
    report.removed = await indexing.delete(database, library, [each.name for each in held if each.name not in names])
    room = indexing.Room(library, [document for document in held if document.name in names])
    done = 0
    for group in _groups(changed):
        secret = await database.write(passages.open_library, library)
        for file in group:
            room.free(file.name)
        drafts = [draft for draft in await _prepare(group, secret, report) if _fits(draft, room, report)]
        await indexing.write_many(database, library, drafts)
        # A file that can no longer be read must not be answered from its old text.
        await indexing.delete(database, library, [file.name for file in group if file.name in report.failures])
        report.indexed += len(drafts)
        report.passages += sum(len(draft.passages) for draft in drafts)
        done += len(group)
        if progress:
            progress(done, len(changed))
    return report


def _groups(files: Sequence[FolderFile]) -> Iterator[list[FolderFile]]:
    """Small files are handled together, which saves most of their cost."""
    group: list[FolderFile] = []
    for file in files:
        if group and (len(group) == GROUP_FILES or sum(each.size for each in (*group, file)) > GROUP_BYTES):
            yield group
            group = []
        group.append(file)
    if group:
        yield group


async def _prepare(group: Sequence[FolderFile], secret: bytes, report: FolderReport) -> list[Draft]:
    new = []
    loaded = await asyncio.to_thread(lambda: [_load(file.path) for file in group])
    for file, reading in zip(group, await asyncio.gather(*map(_read, loaded)), strict=True):
        if isinstance(reading, InputError):
            report.failures[file.name] = str(reading)
            continue
        if reading.left_out:
            report.partly_read[file.name] = " ".join(reading.left_out)
        new.append(NewDocument(file.name, reading.pages, file.version))
    return await _split(new, secret, report)


def _load(path: Path) -> File | InputError:
    try:
        return load_document(path)
    except InputError as error:
        return error


async def _read(file: File | InputError) -> Reading | InputError:
    if isinstance(file, InputError):
        return file
    try:
        return await read_file(file)
    except InputError as error:
        return error


async def _split(new: Sequence[NewDocument], secret: bytes, report: FolderReport) -> list[Draft]:
    """If a group fails, its documents are tried one by one, so that only the cause is left out."""
    try:
        return await indexing.prepare(new, secret)
    except InputError as error:
        if len(new) > 1:
            return [draft for document in new for draft in await _split([document], secret, report)]
        report.failures[new[0].name] = str(error)
        return []


def _fits(draft: Draft, room: indexing.Room, report: FolderReport) -> bool:
    try:
        room.take(draft)
    except InputError as error:
        report.failures[draft.name] = str(error)
        return False
    return True
