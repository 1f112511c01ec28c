"""Runs one call, and turns whatever happens into text for the model."""

import asyncio
import logging
from collections.abc import Callable, Collection
from typing import Any

import pydantic_core

from parlour.errors import ToolError, outline
from parlour.messages import Json, ToolCall
from parlour.tools.context import ToolContext
from parlour.tools.definition import Tool

MAX_RESULT_BYTES = 24_000
FAILED = "Error: the tool failed."
UNREADABLE = "Error: the tool ran, but its result cannot be shown. It may have taken effect."

log = logging.getLogger(__name__)


async def run_call(
    tool: Tool | None,
    call: ToolCall,
    ctx: ToolContext,
    on_exception: Callable[[ToolCall, BaseException], None] | None = None,
) -> str:
    """The call's result. `tool` is None when the agent has none of that name. Only cancellation is raised."""
    try:
        if tool is None:
            raise ToolError(f'The tool "{call.name}" is not available.')
        result = await _within_time(tool, _arguments(call), ctx)
    except ToolError as error:
        return _within_size(f"Error: {error}")
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        # A handler that awaits some cancelled task raises CancelledError too, though nobody stopped this turn.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        log.error("The tool %s failed: %s", call.name, outline(error))
        if on_exception:
            on_exception(call, error)
        return FAILED
    try:
        return _within_size(_as_text(result))
    except ValueError as error:
        log.error("The tool %s returned a %s, which cannot become JSON", call.name, type(result).__name__)
        if on_exception:
            on_exception(call, error)
        return UNREADABLE


def _arguments(call: ToolCall) -> Json:
    try:
        text = call.arguments.strip() or "{}"  # some models send nothing for a tool without arguments
        arguments = pydantic_core.from_json(text.encode(), allow_inf_nan=False)
    except ValueError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    return arguments


async def _within_time(tool: Tool, arguments: Json, ctx: ToolContext) -> object:
    try:
        async with asyncio.timeout(tool.seconds) as limit:
            return await tool.invoke(arguments, ctx)
    except TimeoutError:
        if not limit.expired():
            raise
        log.warning("The tool %s ran past its limit of %g seconds", tool.name, tool.seconds)
        raise ToolError(f"The tool timed out after {tool.seconds:g} seconds. It may still have taken effect.") from None


def _as_text(result: object) -> str:
    return result if isinstance(result, str) else pydantic_core.to_json(result, fallback=_as_plain).decode()


def _as_plain(value: Any) -> object:
    """For the collections that pydantic does not know, such as a database's row or a dict's values."""
    if not isinstance(value, Collection):
        raise TypeError(f"{type(value).__name__} cannot become JSON")
    return dict(value) if hasattr(value, "keys") else list(value)


def _within_size(text: str) -> str:
    data = text[: MAX_RESULT_BYTES + 1].encode(errors="replace")
    kept = data[:MAX_RESULT_BYTES].decode(errors="ignore")
    if len(data) > MAX_RESULT_BYTES:
        return f"{kept}\n[Cut here: the result has {len(text):,} characters.]"
    return kept
