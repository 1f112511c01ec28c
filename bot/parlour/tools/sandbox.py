"""`run_python`: the model's code, run by Monty in a worker process that has no files, network or environment."""

import ast
import asyncio
import contextlib
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from parlour.errors import ToolError
from parlour.tools.definition import tool

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, ResourceLimits

SECONDS = 5
SLEEP_SECONDS = 2
MEMORY_BYTES = 64 << 20
OUTPUT_BYTES = 16_000
MAX_CODE_LENGTH = 20_000
WORKERS = 4
CRASHED = "The sandbox crashed, perhaps for lack of memory. The next call gets a new one."


class Sandbox:
    """The tool `run_python` and its workers, which start with the first call."""

    def __init__(self) -> None:
        self.tool = tool(repeatable=True)(self.run_python)
        self._pool: AsyncMonty | None = None
        self._starting = asyncio.Lock()
        self._stack = contextlib.AsyncExitStack()

    async def run_python(self, code: Annotated[str, Field(max_length=MAX_CODE_LENGTH)]) -> str:
        """Run Python in a sandbox, for exact arithmetic, dates, text and data.

        Returns what the code prints, and the value of a final expression. Calls share no state. Each has a few
        seconds. There are no files, network, input or third-party packages. The only modules are: asyncio, base64,
        bisect, collections, copy, csv, dataclasses, datetime, decimal, functools, hashlib, itertools, json, math,
        random, re, statistics, time, typing, unicodedata. Not supported: yield, del, decorators on methods,
        subclasses of Exception.
        """
        import pydantic_monty as monty

        limits: ResourceLimits = {
            "max_feed_duration_secs": SECONDS,
            "max_total_sleep_secs": SLEEP_SECONDS,
            "max_memory": MEMORY_BYTES,
        }
        printed = monty.CollectString(max_bytes=OUTPUT_BYTES)
        try:
            async with (await self._started()).checkout(limits=limits) as worker:
                await worker.feed_run(_print_last_value(code), print_callback=printed)
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            too_long = str(error).endswith(f"> {OUTPUT_BYTES} bytes")  # Monty reports this as a MemoryError
            reason = f"The output passed its limit of {OUTPUT_BYTES} bytes." if too_long else error.display()
            raise ToolError(_with_output(reason, printed.output)) from None
        except monty.MontyCrashedError as error:
            reason = f"The code ran past its time limit of {SECONDS} seconds." if error.timed_out else CRASHED
            raise ToolError(_with_output(reason, printed.output)) from None
        return printed.output.removesuffix("\n") or "The code ran and printed nothing."

    async def close(self) -> None:
        self._pool = None
        await self._stack.aclose()

    async def _started(self) -> "AsyncMonty":
        from pydantic_monty import AsyncMonty

        async with self._starting:
            if self._pool is None:
                # A worker serves one call, so that no data of one member can reach the next.
                pool = AsyncMonty(
                    min_processes=0, max_processes=WORKERS, max_checkouts_per_worker=1, request_timeout=2 * SECONDS
                )
                self._pool = await self._stack.enter_async_context(pool)
            return self._pool


def _with_output(problem: str, output: str) -> str:
    return f"{problem}\n\nPrinted before that:\n{output}" if output else problem


def _print_last_value(code: str) -> str:
    """The code, changed to print a final expression. Printed output has a size limit, and a value has none."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        statements = []  # Monty explains what is wrong, or knows newer syntax than this interpreter
    if not statements or not isinstance(last := statements[-1], ast.Expr):
        return f"{code}\npass"
    lines = code.encode().splitlines()  # ast counts columns in bytes
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = line[: last.col_offset] + b"_ = " + line[last.col_offset :]
    return b"\n".join([*lines, b"if _ is not None: print(_)"]).decode()
