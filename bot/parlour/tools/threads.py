"""Runs sync handlers.

Each call gets a daemon thread of its own. A thread cannot be stopped, so in a pool a few stuck handlers would hold up
everybody else's, and the interpreter would wait for them at exit.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable

from parlour.errors import ToolError

MAX_THREADS = 512
MAX_THREADS_PER_MEMBER = 32

_members: dict[threading.Thread, object] = {}  # the member for whom each running thread works


async def in_thread(function: Callable[[], object], member: object) -> object:
    """The function's result. Its thread counts against `member`, if any, until it really ends."""
    busy = list(_members.values())
    if len(busy) >= MAX_THREADS or (member is not None and busy.count(member) >= MAX_THREADS_PER_MEMBER):
        raise ToolError("Too many tool calls are still running. Try again later.")
    loop = asyncio.get_running_loop()
    done = asyncio.Event()
    result: object = None
    failure: BaseException | None = None

    def work() -> None:
        nonlocal result, failure
        try:
            result = function()
        except BaseException as error:
            failure = error
        del _members[thread]
        with contextlib.suppress(RuntimeError):  # the loop closed while the handler was stuck
            loop.call_soon_threadsafe(done.set)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], name="parlour-tool", daemon=True)
    _members[thread] = member
    thread.start()
    await done.wait()
    if failure:
        raise failure
    return result
