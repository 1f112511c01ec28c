"""Runs a function in a short-lived process.

Parsing a stranger's PDF can hold the interpreter lock for seconds or ask for gigabytes. In a process of its own it
stalls nobody, can be killed, and leaves neither its memory nor its imports behind.
"""

import asyncio
import pickle
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from parlour import i18n
from parlour.errors import InputError, ParlourError
from parlour.i18n import _

SECONDS = 120
MEMORY_BYTES = 2 << 30

P = ParamSpec("P")
T = TypeVar("T")


async def isolated(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """The result of a module-level function. Its ParlourError is raised here; any other failure is an InputError."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        async with asyncio.timeout(SECONDS):
            output, _errors = await process.communicate(pickle.dumps((i18n.locale.get(), function, args, kwargs)))
    except TimeoutError:
        raise InputError(_("Reading it took more than {seconds} seconds.", seconds=SECONDS)) from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise InputError(_("It is damaged, or needs too much memory to read."))
    result: T | ParlourError = pickle.loads(output)
    if isinstance(result, ParlourError):
        raise result
    return result


def _serve() -> None:
    if sys.platform == "linux":
        import os
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        os.nice(10)
    locale, function, args, kwargs = pickle.load(sys.stdin.buffer)
    i18n.locale.set(locale)
    try:
        result = function(*args, **kwargs)
    except ParlourError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
