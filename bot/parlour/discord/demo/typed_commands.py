"""Reads a command that was typed on one line, such as `/agent poet` or `/new thread:true`."""

import re
from collections.abc import Mapping

from parlour.messages import Json

COMMAND = re.compile(r"/[\w-]+(?:\s|\Z)")  # not a path such as /etc/hosts

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_NAMED_TYPES = ("user", "role", "channel", "mentionable")


class TypingError(Exception):
    """Says what is wrong with a typed command."""


def read_command(line: str, commands: list[Json], ids: Mapping[str, int]) -> Json:
    """The fields of the page's action that runs it. `ids` has members, roles and channels by lower-case name."""
    words = line.removeprefix("/").lower().split()
    command = next((each for each in commands if words[: len(each["path"])] == each["path"]), None)
    if command is None:
        related = [f"/{each['invocation']}" for each in commands if each["path"][0] == words[0]]
        if related:
            raise TypingError(f"Use one of these: {', '.join(related)}.")
        raise TypingError(f"You have no command /{words[0]} here. Type / to see your commands.")
    rest = "".join(line.split(maxsplit=len(command["path"]))[len(command["path"]) :])
    options = {option["name"]: option for option in command["options"]}
    texts = _texts_by_option(rest, options)
    for name, option in options.items():
        if option["required"] and name not in texts:
            raise TypingError(f"/{command['invocation']} needs {name}. Add {name}: and a value.")
    return {
        "kind": "run_command",
        "command_id": command["commandId"],
        "path": command["path"],
        "schema_fingerprint": command["schemaFingerprint"],
        "options": {name: _value(text, options[name], ids) for name, text in texts.items()},
    }


def _texts_by_option(rest: str, options: dict[str, Json]) -> dict[str, str]:
    """Text after `name:` belongs to that option. Text before the first name belongs to the first other option."""
    if not options:
        if rest:
            raise TypingError("That command takes nothing after its name.")
        return {}
    names = "|".join(map(re.escape, options))
    unnamed, *pairs = (part.strip() for part in re.split(rf"(?:^|\s)({names}):", rest))
    texts = {name: text for name, text in zip(pairs[::2], pairs[1::2], strict=True) if text}
    if unnamed:
        free = next((name for name in options if name not in texts), None)
        if free is None:
            raise TypingError(f'No option is left for "{unnamed}".')
        texts[free] = unnamed
    return texts


def _value(text: str, option: Json, ids: Mapping[str, int]) -> object:
    if option["type"] == "attachment":
        raise TypingError("To add a file, type / and pick the command from the list.")
    if option["type"] in _NAMED_TYPES:
        known: Mapping[str, object] = {name: str(number) for name, number in ids.items()}
    elif option["type"] == "boolean":
        known = _BOOLEANS
    elif option["choices"]:
        known = {choice["name"].lower(): str(choice["value"]) for choice in option["choices"]}
    else:
        return text
    name = text.lower().lstrip("@#")
    if name not in known:
        raise TypingError(f"{option['name']} must be one of these: {', '.join(known)}.")
    return known[name]
