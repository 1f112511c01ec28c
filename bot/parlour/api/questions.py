"""A program's question and its files, from the arguments to the row that is stored."""

import asyncio
import mimetypes
import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlour.conversations.attachments.intake import Intake, Prepared
from parlour.conversations.question import Question, Upload
from parlour.errors import InputError
from parlour.messages import File, Message, Origin
from parlour.storage.db.sql import storable
from parlour.storage.messages import Stored

MAX_QUESTION_CHARACTERS = 1_000_000
EARLY = "early"
"""In the `extra` of a question that was stored while its answer was being made."""

Attachment = str | os.PathLike[str] | File
Attachments = Attachment | Iterable[Attachment]


@dataclass(slots=True)
class NewQuestion(Message):
    """A question whose files have not been read yet."""

    uploads: tuple[Upload, ...] = ()


def question(text: object, files: Attachments = ()) -> NewQuestion:
    if isinstance(files, str | os.PathLike | File):
        files = [files]
    uploads = tuple(map(upload, files))
    if not isinstance(text, str) or not (text.strip() or uploads):
        raise InputError("A message must be text, and not empty.")
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"A message can hold at most {MAX_QUESTION_CHARACTERS:,} characters.")
    return NewQuestion("user", storable(text), uploads=uploads)


def upload(attachment: Attachment) -> Upload:
    """Raises InputError for a path that names no file."""
    if isinstance(attachment, File):
        return _from_memory(attachment)
    if isinstance(attachment, str | os.PathLike):
        return _from_disk(Path(attachment))
    raise InputError(f"files: each must be a path or a parlour.File, not {type(attachment).__name__}.")


async def read_files(intake: Intake, question: NewQuestion) -> Prepared:
    prepared = await intake.prepare(Question(question.text, Origin.PROGRAM, uploads=question.uploads))
    if prepared.is_empty:
        raise InputError("\n".join(prepared.left_out) or "The message has no text, and its files are empty.")
    return prepared


def as_row(question: Message, is_early: bool) -> Stored:
    extra = {EARLY: True} if is_early else None
    return Stored("user", question.text, question.context, question.images, from_web=question.from_web, extra=extra)


def was_stored_early(message: Message) -> bool:
    return isinstance(message, Stored) and EARLY in (message.extra or ())


def is_unanswered(history: Sequence[Stored], question_ids: set[int]) -> bool:
    """Whether one of the questions is still there, with no answer after the last of them."""
    places = [index for index, message in enumerate(history) if message.id in question_ids]
    if not places:
        return False
    following = places[-1] + 1
    return following == len(history) or history[following].role != "assistant"


def _from_memory(file: File) -> Upload:
    if not isinstance(file.data, bytes):
        raise InputError(f"{file.name}: the data of a File must be bytes.")
    return Upload.of(file)


def _from_disk(path: Path) -> Upload:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"{str(path)!r} is not a path.") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not a file. Attach files one by one, or as a ZIP file.")
    absolute = path.absolute()  # the program may change its folder before it asks

    async def read() -> bytes:
        try:
            return await asyncio.to_thread(absolute.read_bytes)
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror}.") from None

    return Upload(storable(path.name), mimetypes.guess_type(path.name)[0] or "", status.st_size, read)
