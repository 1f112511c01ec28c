"""Limits the fetches that run at once, for all members together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from parlour.errors import InputError
from parlour.i18n import _

AT_ONCE = 20
AT_ONCE_FOR_A_SITE = 5  # so that one slow site cannot take every place
LARGE_AT_ONCE = 4
WAITING_SECONDS = 15

_semaphores: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], asyncio.Semaphore] = WeakValueDictionary()


class CrowdedError(InputError):
    """No place became free in time. It says nothing about the address."""


@asynccontextmanager
async def place_to_fetch(site: str) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(WAITING_SECONDS):
                await stack.enter_async_context(_places(f"site {site}", AT_ONCE_FOR_A_SITE))
                await stack.enter_async_context(_places("all", AT_ONCE))
        except TimeoutError:
            raise CrowdedError(_("I am opening too many links right now. Please try again in a minute.")) from None
        yield


def place_for_large_body() -> AbstractAsyncContextManager[None]:
    return _places("large", LARGE_AT_ONCE)


def _places(name: str, count: int) -> asyncio.Semaphore:
    """A semaphore belongs to one event loop. It lives for as long as anyone holds it or waits for it."""
    return _semaphores.setdefault((asyncio.get_running_loop(), name), asyncio.Semaphore(count))
