"""Runs functions in short-lived worker processes.

Parsing a stranger's PDF can hold the interpreter lock for seconds or ask for gigabytes. In a worker it stalls nobody,
can be killed, and leaves neither its memory nor its imports behind. Starting a worker costs more than reading a small
file, so a worker waits a moment for another job before it ends.
"""

import asyncio
import logging
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from parlour import i18n
from parlour.errors import InputError, ParlourError, outline
from parlour.i18n import _

SECONDS = 120
IDLE_SECONDS = 2
MEMORY_BYTES = 2 << 30
NICENESS = 5  # the bot comes first, but a busy host must not starve a job that a member waits for

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Outcome:
    """What a worker sends back."""

    result: Any = None
    error: ParlourError | None = None
    crash: str = ""  # the outline of an exception that nobody expected


class _Worker:
    """A process that runs one job at a time."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def run(self, job: object) -> _Outcome:
        """Pickled straight through the pipes, megabytes are not copied whole."""
        assert self.process.stdin and self.process.stdout
        pickle.dump(job, self.process.stdin)
        self.process.stdin.flush()
        outcome: _Outcome = pickle.load(self.process.stdout)
        return outcome

    def end(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()
        with suppress(OSError):
            for folder in Path(tempfile.gettempdir()).glob(f"{_scratch_prefix(self.process.pid)}*"):
                shutil.rmtree(folder)


class _IdleWorkers:
    """The workers that wait for a job. Timer threads end them, because a program's event loop may close first."""

    def __init__(self) -> None:
        self._timers: dict[_Worker, threading.Timer] = {}
        self._lock = threading.Lock()

    def take(self) -> _Worker | None:
        with self._lock:
            while self._timers:
                worker, timer = self._timers.popitem()
                timer.cancel()
                if worker.process.poll() is None:
                    return worker
                worker.end()
        return None

    def add(self, worker: _Worker) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._expire, [worker])
        timer.daemon = True
        with self._lock:
            self._timers[worker] = timer
        timer.start()

    def _expire(self, worker: _Worker) -> None:
        with self._lock:
            is_idle = self._timers.pop(worker, None) is not None
        if is_idle:
            worker.end()


_idle = _IdleWorkers()


async def isolated(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """The result of a module-level function. Its ParlourError is raised here. Any other failure is an InputError."""
    worker = _idle.take() or await asyncio.to_thread(_Worker)
    is_sound = False
    try:
        async with asyncio.timeout(SECONDS):
            outcome = await asyncio.to_thread(worker.run, (i18n.locale.get(), function, args, kwargs))
        is_sound = not outcome.crash
    except TimeoutError:
        raise InputError(_("Reading it took more than {seconds} seconds.", seconds=SECONDS)) from None
    except (EOFError, OSError, pickle.UnpicklingError):
        log.warning("A worker process died in %s.", function.__qualname__)
        raise InputError(_("Reading it crashed. It may need too much memory.")) from None
    finally:
        if is_sound:
            _idle.add(worker)
        else:
            threading.Thread(target=worker.end).start()  # waiting for its end would block the event loop
    if outcome.crash:
        log.error("%s failed in a worker process: %s", function.__qualname__, outcome.crash)
        raise InputError(_("An error of mine stopped me from reading it. The operator's log has the details."))
    if outcome.error:
        raise outcome.error
    result: T = outcome.result
    return result


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """For a job whose library reads only from disk. The folder is removed even if the worker is killed."""
    return tempfile.TemporaryDirectory(prefix=_scratch_prefix(os.getpid()))


def _scratch_prefix(process_id: int) -> str:
    return f"parlour-worker-{process_id}-"


def serve() -> None:
    """The worker's side. It ends when the parent closes the pipe, or dies."""
    _limit_resources()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not land among the replies
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_run_next_job(), replies)
        replies.flush()


def _run_next_job() -> _Outcome:
    try:
        locale, function, args, kwargs = pickle.load(sys.stdin.buffer)
        i18n.locale.set(locale)
        return _Outcome(result=function(*args, **kwargs))
    except ParlourError as error:
        return _Outcome(error=error)
    except MemoryError:
        return _Outcome(error=InputError(_("It needs too much memory to read.")))
    except BaseException as error:  # a panic in a Rust library is not an Exception
        return _Outcome(crash=outline(error))


def _limit_resources() -> None:
    if sys.platform == "linux":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]  # a host's own limit cannot be raised
        if limit == resource.RLIM_INFINITY or limit > MEMORY_BYTES:
            limit = MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        os.nice(NICENESS)
