"""Shapes a stored window into one that any server accepts, whichever models wrote it."""

import base64
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import orjson

from parlour.messages import File, Message, ToolCall, paragraphs

IMAGE_NOTE = "[An image was attached here, but you cannot see it.]"


def data_url(image: File) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def asks_about_image(messages: Sequence[Message]) -> bool:
    return next((bool(message.images) for message in reversed(messages) if message.role == "user"), False)


def without_images(messages: Iterable[Message]) -> list[Message]:
    return [replace(m, images=(), context=paragraphs(m.context, IMAGE_NOTE)) if m.images else m for m in messages]


def replayed(messages: Iterable[Message], origin: str) -> list[Message]:
    """Keeps opaque fields only for their origin, and merges neighbours, since some templates demand alternation."""
    merged: list[Message] = []
    for message in _adopted(messages, origin):
        last = merged[-1] if merged else None
        if last and last.role == message.role != "tool" and not last.calls:
            text = paragraphs(last.content, message.content)
            merged[-1] = replace(message, text=text, context="", transient="", images=last.images + message.images)
        elif message.role != "assistant" or message.content or message.calls:
            merged.append(message)
    return merged


def _adopted(messages: Iterable[Message], origin: str) -> Iterator[Message]:
    """Another model's calls get ids of nine letters and digits, the one form that every server takes."""
    fresh_ids = (f"call{number:05}" for number in itertools.count())
    ids: dict[str, str] = {}
    for message in messages:
        if message.role == "tool":
            yield replace(message, call_id=ids.get(message.call_id, message.call_id))
        elif message.calls or message.opaque:
            own = (message.opaque or {}).get("origin") == origin
            ids = {call.id: call.id if own else next(fresh_ids) for call in message.calls}
            calls = tuple(ToolCall(ids[call.id], call.name, _arguments(call)) for call in message.calls)
            yield replace(message, calls=calls, opaque=message.opaque if own else None)
        else:
            yield message


def _arguments(call: ToolCall) -> str:
    """Servers that parse past calls would refuse broken arguments on every later turn."""
    try:
        return call.arguments if isinstance(orjson.loads(call.arguments), dict) else "{}"
    except orjson.JSONDecodeError:
        return "{}"
