"""How much a file may ask of the bot."""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from typing import ParamSpec, TypeVar

from parlour.errors import InputError
from parlour.i18n import _
from parlour.isolation import isolated

MAX_FILE_BYTES = 25 << 20
MAX_UNPACKED_BYTES = 60 << 20  # parsed, Word's XML needs some twenty times its size
MAX_CHARACTERS = 12_000_000
MAX_PAGES = 2_000
MAX_PIXELS = 64_000_000
PROCESSES = 2

P = ParamSpec("P")
T = TypeVar("T")


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(_("It is larger than {limit} MB.", limit=MAX_FILE_BYTES >> 20))


async def in_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Waits for a free place, so that a rush of files takes neither every core nor all the memory."""
    async with _places(asyncio.get_running_loop()):
        return await isolated(function, *args, **kwargs)


@lru_cache(maxsize=8)
def _places(_loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A semaphore belongs to one event loop, and a program may run several in turn."""
    return asyncio.Semaphore(PROCESSES)
