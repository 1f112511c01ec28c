"""How much a file may ask of the bot."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import lru_cache
from typing import ParamSpec, TypeVar

from parlour.errors import InputError
from parlour.i18n import _
from parlour.worker_processes import isolated

MAX_FILE_BYTES = 25 << 20
MAX_IMAGE_BYTES = 50 << 20  # a phone's 200-megapixel photo takes 30 to 40 MB
MAX_UNPACKED_BYTES = 60 << 20  # parsed, Word's XML needs some twenty times its size
MAX_ARCHIVE_FILES = 1_000
MAX_ARCHIVE_DEPTH = 3
MAX_CHARACTERS = 12_000_000
MAX_PAGES = 2_000
MAX_MEGAPIXELS = 200  # of 2**20 pixels, since the cameras that are sold as such have slightly over 200 million
MAX_IMAGES = 10  # that one file, or one question, sends to a model
PROCESSES = 2
LARGE_BYTES = 1 << 20
LARGE_FILES_AT_ONCE = 2

P = ParamSpec("P")
T = TypeVar("T")


def check_size(size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise InputError(_("It is larger than the limit of {size} MB.", size=limit >> 20))


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(_("It unpacks to more than {limit} MB.", limit=MAX_UNPACKED_BYTES >> 20))


async def in_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Waits for a free place, so that a rush of files takes neither every core nor all the memory."""
    async with _places(asyncio.get_running_loop(), "processes", PROCESSES):
        return await isolated(function, *args, **kwargs)


def room_in_memory(size: int) -> AbstractAsyncContextManager[None]:
    """Hold it from before a file is fetched until it has been read, so that few large ones are in memory at once."""
    if size <= LARGE_BYTES:
        return nullcontext()
    return _places(asyncio.get_running_loop(), "large files", LARGE_FILES_AT_ONCE)


@lru_cache(maxsize=16)
def _places(_loop: asyncio.AbstractEventLoop, _purpose: str, count: int) -> asyncio.Semaphore:
    """A semaphore belongs to one event loop, and a program may run several in turn."""
    return asyncio.Semaphore(count)
