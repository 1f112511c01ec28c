"""Shapes a stored window into one that any server accepts, whichever models wrote it."""

import base64
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from parlour.messages import File, Message, ToolCall, paragraphs
from parlour.providers.apis.adapter import json_object

IMAGE_NOTE = "[An image was attached here, but you cannot see it.]"


def base64_of(image: File) -> str:
    return base64.b64encode(image.data).decode()


def data_url(image: File) -> str:
    return f"data:{image.media_type};base64,{base64_of(image)}"


def questions(messages: Sequence[Message]) -> list[int]:
    """Where each turn starts."""
    return [index for index, message in enumerate(messages) if message.role == "user"]


def _newest_question(messages: Sequence[Message]) -> int:
    return max(questions(messages), default=0)


def asks_about_image(messages: Sequence[Message]) -> bool:
    return any(message.images for message in messages[_newest_question(messages) :] if message.role == "user")


def has_tool_images(messages: Sequence[Message]) -> bool:
    return any(message.images for message in messages if message.role == "tool")


def tool_images(result: Message) -> Message:
    """The images of a result as a message to follow it, since few servers take them inside a result."""
    names = ", ".join(image.name for image in result.images)
    return Message("user", f"[The tools returned these images: {names}]", images=result.images)


def with_only_asked_images(messages: Sequence[Message]) -> list[Message]:
    """Without the images of earlier turns and of tools."""
    newest = _newest_question(messages)
    return [
        message if index >= newest and message.role == "user" else _without_images(message)
        for index, message in enumerate(messages)
    ]


def without_tool_images(messages: Sequence[Message]) -> list[Message]:
    return [_without_images(message) if message.role == "tool" else message for message in messages]


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    return replace(message, images=(), context=paragraphs(message.context, IMAGE_NOTE))


def without_thoughts(messages: Sequence[Message], *, newest_turn_too: bool) -> list[Message]:
    end = len(messages) if newest_turn_too else _newest_question(messages)
    return [replace(message, opaque=None) for message in messages[:end]] + list(messages[end:])


def with_instructions(messages: Sequence[Message], instructions: str) -> list[Message]:
    """For a model that has no system role."""
    if not instructions:
        return list(messages)
    return [Message("user", instructions), *messages]


def with_calls_as_text(messages: Iterable[Message]) -> list[Message]:
    """For a request with no tools. The model still reads what earlier calls found."""
    changed = []
    for message in messages:
        if message.role == "tool":
            message = Message("user", f"[A tool gave this result]\n{message.content}", images=message.images)
        elif message.calls:
            message = Message("assistant", message.content)
        changed.append(message)
    return changed


def replayed(messages: Iterable[Message], origin: str) -> list[Message]:
    """Keeps opaque fields only for their origin, and merges neighbours, since some templates demand alternation."""
    merged: list[Message] = []
    for message in _adopted(messages, origin):
        if message.role == "assistant" and not (message.content or message.calls):
            continue
        if merged and merged[-1].role == message.role != "tool" and not merged[-1].calls:
            message = _joined(merged.pop(), message)
        merged.append(message)
    return merged


def _joined(first: Message, second: Message) -> Message:
    text = paragraphs(first.content, second.content)
    return replace(second, text=text, context="", transient="", images=first.images + second.images)


def _adopted(messages: Iterable[Message], origin: str) -> Iterator[Message]:
    """Another model's calls get ids of nine letters and digits, the one form that every server takes."""
    fresh_ids = (f"call{number:05}" for number in itertools.count())
    ids: dict[str, str] = {}
    for message in messages:
        if message.role == "tool":
            message = replace(message, call_id=ids.get(message.call_id, message.call_id))
        elif message.calls or message.opaque:
            if (message.opaque or {}).get("origin") == origin:
                ids = {call.id: call.id for call in message.calls}
            else:
                ids = {call.id: next(fresh_ids) for call in message.calls}
                message = replace(message, opaque=None)
            calls = tuple(ToolCall(ids[call.id], call.name, _arguments(call)) for call in message.calls)
            message = replace(message, calls=calls)
        yield message


def _arguments(call: ToolCall) -> str:
    """Servers that parse past calls would refuse broken arguments on every later turn."""
    if json_object(call.arguments) is None:
        return "{}"
    return call.arguments
