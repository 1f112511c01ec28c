"""Reads the body of an error, in whichever shape a server or a router in front of it sends one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from parlour.messages import Json

MAX_CHARACTERS = 2000
MAX_WRAPPINGS = 3
REMOVED = "[key removed]"
SHORTEST_KEY = 6  # anything shorter is a placeholder such as "none", and removing it would damage other words
KEY_SHAPES = re.compile(r"\b(sk-|gsk_|xai-|pplx-|hf_|AIza)[\w*.-]{8,}|(?<=Bearer )\S{8,}|(?<=[?&]key=)[\w.-]+")


@dataclass(frozen=True, slots=True)
class ErrorReport:
    """What a server said about a request that it did not answer."""

    status: int
    """The HTTP status. For an error inside a stream it is the error's numeric code, or else 0."""
    words: str
    """The error's type, code and message. They may quote the key or the conversation."""
    names: tuple[str, ...]
    """The error's code and parameter, where they are plain names that are safe to show."""


def read_error(body: Any, status: int = 0) -> ErrorReport:
    error = _unwrapped(body)
    code = error.get("code")
    if not status and isinstance(code, int):
        status = code
    names = [name for name in (code, error.get("param")) if isinstance(name, str)]
    safe_names = tuple(name for name in names if re.fullmatch(r"[a-z_.]{1,40}", name))
    # Twice the limit is kept for now, so that a key at the limit is still whole when it is looked for.
    return ErrorReport(status, _words(error, MAX_WRAPPINGS)[: 2 * MAX_CHARACTERS], safe_names)


def without_keys(words: str, key: str) -> str:
    """A server's words, fit to be stored."""
    if len(key) >= SHORTEST_KEY:
        words = words.replace(key, REMOVED)
    words = KEY_SHAPES.sub(REMOVED, words)[:MAX_CHARACTERS]
    return words.encode(errors="replace").decode().replace("\0", "")


def _unwrapped(body: Any) -> Json:
    if isinstance(body, list) and body:  # Gemini sends an array
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    if isinstance(body, dict):
        return body
    return {"message": body}


def _words(error: Json, wrappings: int) -> str:
    parts = [error.get("type"), error.get("code"), error.get("status"), error.get("param"), _message(error)]
    if error.get("n_ctx"):  # llama.cpp
        parts.append(f"(n_ctx: {error['n_ctx']})")
    parts += _quota_names(error)
    if wrappings and (cause := _wrapped_cause(error)):
        parts.append(_words(cause, wrappings - 1))
    return " ".join(dict.fromkeys(str(part) for part in parts if part))


def _message(error: Json) -> object:
    """Of a validation report, only the places and the complaints: the rest repeats the request."""
    message = error.get("message") or error.get("detail")
    if isinstance(message, dict):
        message = message.get("detail") or message.get("message")
    if isinstance(message, list):
        return [(problem.get("loc"), problem.get("msg")) for problem in _objects(message)]
    return message


def _quota_names(error: Json) -> list[object]:
    """Gemini's message is the same for a minute's quota and a day's. Only the name of the quota differs."""
    details = _objects(error.get("details"))
    return [violation.get("quotaId") for detail in details for violation in _objects(detail.get("violations"))]


def _wrapped_cause(error: Json) -> Json | None:
    """A router says only "Provider returned error", and passes the provider's own error on as text."""
    metadata = error.get("metadata")
    if not isinstance(metadata, dict) or not (raw := metadata.get("raw")):
        return None
    if isinstance(raw, str):
        with suppress(orjson.JSONDecodeError):
            raw = orjson.loads(raw)
    return _unwrapped(raw)


def _objects(items: object) -> list[Json]:
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict)]
