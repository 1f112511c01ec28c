"""What the plain and the interactive chat both do."""

import asyncio
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from parlour.api.answers import Answer
from parlour.api.manager import ConversationManager
from parlour.errors import StorageError
from parlour.messages import File, Json

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Options:
    """What `parlour chat` was told on the command line."""

    user: str | None
    agent: str | None
    latest: bool
    resume: str | None
    folder: Path
    attached: Sequence[Path]
    user_data: Json
    is_traced: bool


async def open_conversation(manager: ConversationManager, options: Options) -> None:
    if options.resume is not None:
        await manager.load_conversation_by_id(options.resume)
    elif options.latest:
        await manager.load_latest_conversation()
    if options.agent is not None:
        manager.set_system("config", model_id=options.agent)


async def index_documents(manager: ConversationManager, say: Callable[[str], None]) -> None:
    report = await manager.resources.index(manager.agent)
    if report and (report.indexed or report.removed or report.has_problems):
        say(str(report))


def plain_console(*, stderr: bool = False) -> "Console":
    """It prints text as it is given, so that nothing a model writes is read as markup."""
    from rich.console import Console  # a single question does without it

    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def printable(text: str) -> str:
    """Without control characters, through which a model's text could drive the terminal."""
    return _CONTROLS.sub("", text)


async def footnotes(answer: Answer, folder: Path) -> list[str]:
    """Saves the answer's files, and returns what is to be said under it."""
    notes = [f"Saved {await asyncio.to_thread(_save, file, folder)}" for file in answer.files]
    notes += answer.notices
    if answer.citations:
        notes.append("Sources: " + ", ".join(f"{source.marks} {source}".strip() for source in answer.citations))
    if answer.finish_reason == "length":
        notes.append("The answer reached its length limit (responseTokens). Ask it to continue.")
    elif answer.finish_reason == "content_filter":
        notes.append("The provider's content filter stopped the answer.")
    elif not (answer.text.strip() or answer.files):
        notes.append("The model gave an empty answer.")
    return notes


def _save(file: File, folder: Path) -> Path:
    """Under a harmless name, and never in place of another file."""
    name = Path(re.sub(r"[^\w. -]", "_", file.name).strip(". ")[-60:] or "file")
    others = (f"{name.stem}-{number}{name.suffix}" for number in itertools.count(2))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path = next(folder / each for each in itertools.chain([str(name)], others) if not (folder / each).exists())
        with path.open("xb") as saved:
            saved.write(file.data)
    except OSError as error:
        raise StorageError(f"{name} cannot be saved in {folder}: {error.strerror}. Use --files.") from None
    return path
