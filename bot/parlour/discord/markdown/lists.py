"""Keeps the levels of a nested list in a message that begins inside it.

Discord drops the space at the start of a message. The first item would move to the top level, above its siblings.
"""

import re

NESTED_ITEM = re.compile(r"\n*+(?P<indent> {2,20}+|\t{1,5}+)(?:[-*+]|\d{1,3}[.)]) ")
_ITEM = re.compile(r"(?P<indent>[ \t]*+)(?:[-*+]|\d{1,3}[.)]) ")
_LONGEST_INDENT = 20


def parents(text: str, start: int, previous: str) -> str:
    """What must precede the item at `start`: a stub for each item that it is under in the previous message."""
    line_start = text.rfind("\n", max(start - _LONGEST_INDENT - 1, 0), start) + 1
    item = NESTED_ITEM.match(text, line_start)
    if not item or item.end("indent") != start:
        return ""
    return "".join(_stubs(previous, len(item["indent"]))) + item["indent"]


def _stubs(previous: str, depth: int) -> list[str]:
    stubs: list[str] = []
    for line in reversed(previous.split("\n")):
        item = _ITEM.match(line)
        if item and len(item["indent"]) < depth:
            depth = len(item["indent"])
            stubs.insert(0, item[0] + "…\n")
        elif line[:1].strip():
            break
    if depth:
        stubs.insert(0, "…\n")  # any text at the margin keeps the indent of the lines below it
    return stubs
