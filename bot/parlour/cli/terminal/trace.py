"""`parlour chat --trace`: what is sent to the model, and what its tools do."""

import json
import logging
import textwrap
import traceback
from collections.abc import Callable, Iterator
from itertools import dropwhile, groupby
from pathlib import Path

from parlour.engine import Trace
from parlour.errors import ParlourError, ProviderError
from parlour.messages import Message, ToolCall, ToolSpec
from parlour.providers import Reply, Request
from parlour.tools import calling

PACKAGE = Path(__file__).parents[2]


def silence_tool_log() -> None:
    """For a command that shows a tool's exception itself."""
    calling.log.setLevel(logging.CRITICAL)


class PrintedTrace(Trace):
    """Writes out each part of a request once. When it is sent again, it is only counted."""

    def __init__(self, write: Callable[[str], None]) -> None:
        silence_tool_log()
        self._write = write
        self._instructions = ""
        self._tools: list[ToolSpec] = []
        self._shown: list[tuple[str, str, object]] = []

    def sent(self, request: Request) -> None:
        lines = [f"→ {request.model.name} at {request.model.provider}", *self._setting(request)]
        for is_shown, run in groupby(request.messages, lambda message: _identity(message) in self._shown):
            messages = list(run)
            if is_shown and messages[-1] is request.messages[-1] and messages[-1].role == "user":
                lines += [*_as_above(messages[:-1]), *_message(messages[-1])]  # the same question was asked before
            elif is_shown:
                lines += _as_above(messages)
            else:
                lines += [line for message in messages for line in _message(message)]
        self._shown = [_identity(message) for message in request.messages]
        self._write("\n".join(lines))

    def replied(self, reply: Reply) -> None:
        message = reply.message
        self._shown.append(_identity(message))
        facts: list[str] = ["asks for tools" if message.calls else reply.finish]
        if usage := reply.usage:
            facts += [f"{usage.input:,} tokens in ({usage.cached:,} cached)", f"{usage.output:,} out"]
        self._write("\n".join([f"← {reply.model}: {', '.join(facts)}", *map(_call, message.calls)]))

    def tool_raised(self, call: ToolCall, error: BaseException) -> None:
        report = traceback.TracebackException.from_exception(error)
        # Parlour's frames on the way to the handler say nothing, unless the fault is among them.
        if handler_frames := list(dropwhile(lambda frame: Path(frame.filename).is_relative_to(PACKAGE), report.stack)):
            report.stack[:] = handler_frames
        self._write(f"● {call.name} raised\n{_indented(''.join(report.format()))}")

    def tool_ended(self, call: ToolCall, result: str) -> None:
        self._shown.append(("tool", result, call.id))
        self._write(f"● {call.name} gave\n{_indented(result)}")

    def failed(self, error: ParlourError) -> None:
        if isinstance(error, ProviderError) and error.call and error.call.words:
            self._write(f"← {error.call.model}: {error.call.status or 'failed'}\n{_indented(error.call.words)}")

    def _setting(self, request: Request) -> Iterator[str]:
        if request.instructions and request.instructions == self._instructions:
            yield "  system: as above"
        elif request.instructions:
            yield _part("system", request.instructions)
        if request.tools and list(request.tools) == self._tools:
            yield "  tools: as above"
        else:
            for tool in request.tools:
                yield _part(
                    f"tool {tool.name}", f"{tool.description}\n{json.dumps(tool.parameters, ensure_ascii=False)}"
                )
        if request.tools and not request.may_call:
            yield "  The model may call no more tools (maxToolRounds)."
        self._instructions = request.instructions
        self._tools = list(request.tools)


def _identity(message: Message) -> tuple[str, str, object]:
    if message.role == "tool":
        return ("tool", message.transient or message.text, message.call_id)
    return (message.role, message.content, (message.calls, [image.name for image in message.images]))


def _as_above(messages: list[Message]) -> list[str]:
    if not messages:
        return []
    return [f"  {len(messages)} {'message' if len(messages) == 1 else 'messages'} as above"]


def _message(message: Message) -> list[str]:
    lines = []
    if message.content or not message.calls:
        lines.append(_part("result" if message.role == "tool" else message.role, message.content))
    lines += [f"  image: {image.name}, {len(image.data):,} bytes" for image in message.images]
    return lines + [_call(call) for call in message.calls]


def _call(call: ToolCall) -> str:
    return _part(f"call {call.name}", call.arguments)


def _part(label: str, text: str) -> str:
    if "\n" in text:
        return f"  {label}:\n{_indented(text)}"
    return f"  {label}: {text}"


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip(), "    ")
