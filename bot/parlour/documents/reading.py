"""Reads files without stalling the bot. Every parser is imported and run in a worker process."""

import asyncio
from dataclasses import replace
from pathlib import Path

from parlour.documents.excerpts import Excerpt, excerpt_of, skim
from parlour.documents.formats import read_bytes, read_plain_text, read_web_bytes
from parlour.documents.kinds import kind_of
from parlour.documents.limits import MAX_FILE_BYTES, MAX_IMAGE_BYTES, MAX_IMAGES, check_size, in_process
from parlour.documents.pages import Page, Reading
from parlour.errors import InputError
from parlour.messages import File

SMALL_TEXT_BYTES = 256 << 10  # read in about a millisecond


def load_document(path: Path) -> File:
    """Of a file that `read_file` will refuse, it loads no more than that takes."""
    size = MAX_FILE_BYTES + 1 if kind_of(path.name, "") == "document" else 0
    try:
        with path.open("rb") as file:
            return File(path.name, "", file.read(size))
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None


def size_limit(name: str, media_type: str) -> int:
    return MAX_IMAGE_BYTES if kind_of(name, media_type) == "image" else MAX_FILE_BYTES


async def read_file(file: File, *, draw: bool = False) -> Reading:
    """With `draw`, photos and scanned pages come as images. Without it they are named as left out.

    An InputError says why nothing could be read, and leaves naming the file to the caller.
    """
    check_size(len(file.data), size_limit(file.name, file.media_type))
    if len(file.data) <= SMALL_TEXT_BYTES:
        reading = read_plain_text(file)
    else:
        reading = await asyncio.to_thread(read_plain_text, file)
    return reading or await in_process(read_bytes, file, MAX_IMAGES if draw else 0)


async def read_excerpt(
    file: File, tokens: int, *, start: int = 0, draw: bool = False, fragment: str = ""
) -> tuple[Excerpt, Reading]:
    """Like `read_file`, but the excerpt takes the place of the pages. So a huge text never enters this process."""
    check_size(len(file.data), size_limit(file.name, file.media_type))
    if len(file.data) <= SMALL_TEXT_BYTES and (reading := read_plain_text(file)):
        return excerpt_of(reading.pages, tokens, start, fragment), Reading()
    return await in_process(_read_excerpt, file, tokens, start, fragment, MAX_IMAGES if draw else 0)


def _read_excerpt(file: File, tokens: int, start: int, fragment: str, max_images: int) -> tuple[Excerpt, Reading]:
    reading = read_bytes(file, max_images)
    return excerpt_of(reading.pages, tokens, start, fragment), replace(reading, pages=[])


async def skim_file(file: File, query: str, count: int) -> list[Page]:
    """The passages that fit the query best, for a file that is in no index."""
    return await in_process(_skim_file, file, query, count)


def _skim_file(file: File, query: str, count: int) -> list[Page]:
    return skim(read_bytes(file).pages, query, count)


async def read_web_page(url: str, media_type: str, data: bytes, fragment: str = "") -> Reading:
    """Like `read_file` for what was fetched from `url`. The links of an HTML page are kept, as full addresses."""
    check_size(len(data))
    return await in_process(read_web_bytes, url, media_type, data, fragment)
