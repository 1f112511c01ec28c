"""The user file: one JSON document with all of a user's conversations."""

import hashlib
import json
import re
import time
import unicodedata
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from parlour.errors import InputError, StorageError
from parlour.messages import Json
from parlour.storage.db.sql import storable
from parlour.text import decode_text

MAX_BYTES = 32 << 20
MAX_DEPTH = 32
MAX_USER_ID_LENGTH = 200
MAX_NAME_BYTES = 200
ROLES = ("system", "user", "assistant")
MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, and as milliseconds 1973

KEPT = "file"
"""Under this key of an `extra`, what a file said, as JSON text: a database's own JSON cannot hold all of it."""

_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d) *(\.|$))[\w@+-][\w@+. -]*", re.IGNORECASE)


def checked_user_id(user_id: object) -> str:
    text = str(user_id) if type(user_id) in (str, int) else ""
    if not text.strip() or len(text) > MAX_USER_ID_LENGTH or storable(text) != text:
        raise InputError(f"A user id is a whole number, or text of 1 to {MAX_USER_ID_LENGTH} characters.")
    return text


def locate(folder: Path, user_id: str) -> Path:
    """`<user_id>.json`, unless that is no safe name or some file system would take it for another user's."""
    plain = f"{user_id}.json"
    digest = hashlib.sha256(user_id.encode()).hexdigest()[:20]
    marked = f"{re.sub(r'[^A-Za-z0-9]', '_', user_id)[:40]}~{digest}.json"
    is_normal = unicodedata.is_normalized("NFC", user_id)
    if not (_PLAIN_NAME.fullmatch(user_id) and is_normal and len(plain.encode()) <= MAX_NAME_BYTES):
        return folder / marked
    if user_id.isdecimal():  # has no case, which spares the bot a listing
        return folder / plain
    present = {unicodedata.normalize("NFC", path.name) for path in folder.iterdir()} if folder.is_dir() else set()
    is_taken = plain not in present and plain.casefold() in {name.casefold() for name in present}
    return folder / (marked if is_taken or marked in present else plain)


def read(path: Path, *, any_size: bool = False) -> Json:
    """The checked document. A StorageError names the file and what is wrong with it."""
    try:
        with path.open("rb") as file:
            data = file.read(-1 if any_size else MAX_BYTES + 1)
        if len(data) > MAX_BYTES and not any_size:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        return _checked(json.loads(decode_text(data)))
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg})"
    except InputError:
        cause = "it is not text"
    except RecursionError:
        cause = f"it is nested more than {MAX_DEPTH} deep"
    except ValueError as error:
        cause = str(error)
    raise StorageError(f"{path} cannot be used as a user file: {cause}. Fix it, or move it away.")


def encode(document: Json) -> bytes:
    # Half of a surrogate pair, which JavaScript leaves when it cuts a name short, comes out as its JSON escape.
    return json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds(given: object) -> float:
    """When a conversation began, for sorting. A time that cannot be read counts as now, and is kept as it is."""
    now = time.time()
    try:
        if isinstance(given, int | float):
            at = given / 1000 if given > MILLISECONDS_FROM else float(given)
        else:
            moment = datetime.fromisoformat(str(given).strip())
            at = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return now
    return at if 0 <= at <= now else now


def _checked(document: Any) -> Json:
    _check_depth(document, MAX_DEPTH)
    for place, entry in _objects(document, "", "conversations"):
        for where, message in _objects(entry, f"{place}.", "messages"):
            if message.get("role") not in ROLES:
                raise ValueError(f'{where}.role must be "system", "user" or "assistant"')
            if not isinstance(message.get("content", 0), str | None):
                raise ValueError(f"{where}.content must be text")
    return dict(document)


def _objects(parent: Any, place: str, key: str) -> list[tuple[str, Json]]:
    """The objects that `parent` lists under `key`, each with its place in the file."""
    if not (isinstance(parent, dict) and isinstance(parent.get(key), list)):
        raise ValueError(f"{place}{key} is missing, or is not a list")
    objects = [(f"{place}{key}[{index}]", item) for index, item in enumerate(parent[key])]
    for where, item in objects:
        if not isinstance(item, dict):
            raise ValueError(f"{where} must be an object")
    return objects


def _check_depth(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)
