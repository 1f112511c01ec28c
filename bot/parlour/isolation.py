"""Runs a function in a short-lived process.

Parsing a stranger's PDF can hold the interpreter lock for seconds or ask for gigabytes. In a process of its own it
stalls nobody, can be killed, and leaves neither its memory nor its imports behind.
"""

import asyncio
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from parlour import i18n
from parlour.errors import InputError, ParlourError
from parlour.i18n import _

SECONDS = 120
MEMORY_BYTES = 2 << 30

P = ParamSpec("P")
T = TypeVar("T")


async def isolated(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """The result of a module-level function. Its ParlourError is raised here; any other failure is an InputError."""
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    process = await asyncio.to_thread(subprocess.Popen, command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    try:
        async with asyncio.timeout(SECONDS):
            result: T | ParlourError = await asyncio.to_thread(
                _ask, process, (i18n.locale.get(), function, args, kwargs)
            )
    except TimeoutError:
        raise InputError(_("Reading it took more than {seconds} seconds.", seconds=SECONDS)) from None
    except (EOFError, OSError, pickle.UnpicklingError):
        raise InputError(_("It is damaged, or needs too much memory to read.")) from None
    finally:
        process.kill()
    if isinstance(result, ParlourError):
        raise result
    return result


def _ask(process: subprocess.Popen[Any], request: object) -> Any:
    """Pickled straight through the pipes, megabytes are neither copied whole nor hold the interpreter lock for long."""
    assert process.stdin and process.stdout
    with process:
        pickle.dump(request, process.stdin)
        process.stdin.close()
        return pickle.load(process.stdout)


def _serve() -> None:
    if sys.platform == "linux":
        import os
        import resource

        inherited = resource.getrlimit(resource.RLIMIT_AS)[0]  # a host's own limit cannot be raised
        limit = MEMORY_BYTES if inherited == resource.RLIM_INFINITY else min(inherited, MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        os.nice(19)
    locale, function, args, kwargs = pickle.load(sys.stdin.buffer)
    i18n.locale.set(locale)
    try:
        result = function(*args, **kwargs)
    except ParlourError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
