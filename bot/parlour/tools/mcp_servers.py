"""Keeps an MCP server connected, and offers its tools for as long as it is."""

import asyncio
import contextlib
import functools
import importlib
import importlib.util
import logging
import os
import re
import zlib
from collections.abc import Collection
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from parlour.config import Config, McpServer
from parlour.config.loading import suggestion
from parlour.errors import SetupError, ToolError
from parlour.messages import Json, ToolSpec
from parlour.tools.context import ToolContext
from parlour.tools.definition import VALID_NAME, Tool
from parlour.tools.mcp_schemas import SchemaTooLargeError, repair

if TYPE_CHECKING:
    from parlour.tools.mcp_client import Session

CALL_SECONDS = 60
STARTUP_SECONDS = 8  # turns wait for a server only this long after its first launch
CHECK_SECONDS = 60
FIRST_RETRY_SECONDS = 1
CHANGE_SECONDS = 0.25  # changes that a server announces within this time cause one check

_VALID_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # what Anthropic accepts
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")

log = logging.getLogger(__name__)


class McpConnection:
    """One entry of `mcpServers`: its connection, and the tools that it offers now."""

    def __init__(self, name: str, config: Config) -> None:
        self.name = name
        self.problem = "it is still starting, or does not answer"
        """Why the latest attempt to connect has not worked. Empty if it has."""
        self._status = 0
        self._config = config
        self._entry = config.file.mcp_servers[name]
        self._tools: dict[str, Tool] = {}
        self._specs: list[ToolSpec] = []
        self._warned: set[str] = set()
        self._change_timer: asyncio.TimerHandle | None = None
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._startup_ends = 0.0
        self._check_wanted = asyncio.Event()
        self._checked = asyncio.Event()

    def validate(self) -> None:
        if not importlib.util.find_spec("mcp"):
            raise self._mistake('MCP needs the extra "mcp". In Parlour\'s folder, run: pip install ".[mcp]"')
        self._resolved()

    def start(self, patience: float | None = None) -> None:
        """`patience` is how long `tools` waits for it, in place of STARTUP_SECONDS."""
        if self._task is None:
            self._startup_ends = asyncio.get_running_loop().time() + (patience or STARTUP_SECONDS)
            self._task = asyncio.create_task(self._keep_connected(), name=f"mcp {self.name}")

    async def tools(self) -> dict[str, Tool]:
        """By the server's own names for them. There are none while it is down."""
        self.start()
        if not self._tools:
            try:
                async with asyncio.timeout_at(self._startup_ends):
                    await self._checked.wait()
            except TimeoutError:
                self._warn("has not answered yet. Its tools are missing until it does.")
        return self._tools

    def lacking(self, listed: str) -> str:
        """What to say if the server is up, and does not have what an agent lists as `server.tool`."""
        own_name = listed.removeprefix(f"{self.name}.")
        if listed == self.name or own_name in self._tools or not self._tools:
            return ""
        return f'The MCP server {self.name} has no tool "{own_name}".{suggestion(own_name, self._tools)}'

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._settle(None, [])

    async def _keep_connected(self) -> None:
        """One task owns the connection, because the SDK must leave it in the task that entered it."""
        pause = 0
        while True:
            try:
                await self._serve()
            except Exception as error:
                if self._session:  # it worked until now, so try again at once, before a waiting call gives up
                    self._session = None
                    pause = 0
                    continue
                self.problem = _cause(error, self._entry, self._status)
                if not pause:
                    log.warning("The MCP server %s is down (%s). Parlour will keep trying.", self.name, self.problem)
            self._settle(None, [])
            self._check_wanted.clear()
            pause = min(2 * pause or FIRST_RETRY_SECONDS, CHECK_SECONDS)
            await self._rest(pause)

    async def _serve(self) -> None:
        await asyncio.to_thread(importlib.import_module, "parlour.tools.mcp_client")
        from parlour.tools.mcp_client import connect

        self._status = 0
        async with connect(self._resolved(), self._on_change, self._on_status, self._warn) as session:
            while True:
                self._check_wanted.clear()
                specs = await session.specs()
                if not self._session:
                    log.info("The MCP server %s is connected, with %d tools", self.name, len(specs))
                self.problem = ""
                self._settle(session, specs)
                await self._rest(CHECK_SECONDS)

    def _settle(self, session: "Session | None", specs: list[ToolSpec]) -> None:
        self._session = session
        if specs != self._specs:
            self._specs = specs
            ordered = sorted(specs, key=lambda spec: spec.name)
            self._tools = {spec.name: tool for spec in ordered if (tool := self._tool(spec))}
        self._checked.set()

    def _on_change(self) -> None:
        if self._change_timer:
            self._change_timer.cancel()
        self._change_timer = asyncio.get_running_loop().call_later(CHANGE_SECONDS, self._check_wanted.set)

    def _on_status(self, status: int) -> None:
        self._status = status

    def _warn(self, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            log.warning("The MCP server %s %s", self.name, problem)

    async def _rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._check_wanted.wait()

    def _tool(self, spec: ToolSpec) -> Tool | None:
        try:
            schema = repair(spec.parameters)
        except SchemaTooLargeError as error:
            self._warn(f'has the tool "{spec.name}", which is left out: {error}.')
            return None
        offered_names = {name: _accepted_name(name, _VALID_ARGUMENT) for name in schema["properties"]}
        schema["properties"] = {offered_names[name]: part for name, part in schema["properties"].items()}
        if "required" in schema:
            schema["required"] = [offered_names[name] for name in schema["required"]]
        own_names = {offered: own for own, offered in offered_names.items()}
        offered = ToolSpec(_accepted_name(f"{self.name}__{spec.name}", VALID_NAME), spec.description, schema)
        return Tool(offered, functools.partial(self._call, spec.name, own_names), self._entry.approval, CALL_SECONDS)

    async def _call(self, name: str, own_names: dict[str, str], arguments: Json, ctx: ToolContext) -> object:
        """`own_names` has the server's name for each argument, by the name that the model knows."""
        arguments = {own_names.get(key, key): value for key, value in arguments.items()}
        # A call may have side effects and is never sent twice, so a dead connection must be found before it.
        if self._task and not self._task.done():
            self._checked.clear()
            self._check_wanted.set()
            await self._checked.wait()
        if not self._session:
            raise ToolError("The tool's server is down.")
        return await self._session.call(name, arguments, ctx)

    def _resolved(self) -> McpServer:
        """The entry with its variables filled in and its paths made absolute."""
        entry = self._entry
        folder = self._config.folder
        command = self._expand(entry.command or "")
        resolved = {
            "command": command if Path(command).name == command else str(folder / command),
            "args": tuple(map(self._expand, entry.args)),
            "env": {key: self._expand(value) for key, value in entry.env.items()},
            "cwd": folder / (entry.cwd or ""),
            "url": self._expand(entry.url or ""),
            "headers": {key: self._expand(value) for key, value in entry.headers.items()},
        }
        return entry.model_copy(update=resolved)

    def _expand(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            found = os.environ.get(match[1]) or match[2]
            if found is None:
                raise self._mistake(f"the variable {match[1]} is not set. Add it to .env.")
            return found

        return _VARIABLE.sub(value, text)

    def _mistake(self, problem: str) -> SetupError:
        return SetupError(f"{self._config.path}: mcpServers.{self.name}: {problem}")


def server_of(listed: str, servers: Collection[str]) -> str | None:
    """The server that `server` or `server.tool` refers to. Either part may hold dots of its own."""
    if listed in servers:
        return listed
    return next((name for name in servers if listed.startswith(f"{name}.")), None)


def _accepted_name(name: str, valid: re.Pattern[str]) -> str:
    """MCP allows names that providers refuse. A checksum keeps the changed ones apart."""
    if valid.fullmatch(name):
        return name
    return f"mcp_{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:51]}_{zlib.crc32(name.encode()):08x}"


def _cause(error: BaseException, entry: McpServer, status: int) -> str:
    """Enough to act on, without the message, which may quote an address that holds a key."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    kind = type(error).__name__
    if entry.url:
        return _http_cause(status) if status else f'its "url" cannot be reached: {kind}'
    if isinstance(error, FileNotFoundError):
        missing = '"command" or "cwd"' if entry.cwd else '"command"'
        return f'its {missing} was not found; arguments belong in "args"'
    if isinstance(error, OSError) and error.strerror:
        return f'its "command" cannot be run: {error.strerror}'
    return "it exited; see what it wrote to standard error" if kind == "ConnectionClosedError" else kind


def _http_cause(status: int) -> str:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f'it refuses the key in its "headers", or wants one: HTTP {status}'
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        return f"it is busy or has a fault: HTTP {status}"
    return f'its "url" does not answer as a Streamable HTTP server: HTTP {status}'
