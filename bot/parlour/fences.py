"""Finds where the code blocks in a model's Markdown open and close."""

import re
from collections import deque
from typing import NamedTuple

FENCE = "```"
CODE_INDENT = 4
LANGUAGE = r"[A-Za-z0-9_+#.-]{0,20}"
INLINE_CODE = r"`(?<!``)(?P<ticks>`{0,3}+)(?!`)[^\n]+?(?<!`)`(?P=ticks)(?!`)"
TICKS = re.compile(rf"\\.|{INLINE_CODE}|(?P<loose>`{{3,}})")
INDENT = re.compile(r"[\s>]*+")

_TILDES = re.compile(rf"(?P<before>\s*+)(?P<mark>~{{3,}}+)(?P<info>{LANGUAGE})\s*")
_LANGUAGE = re.compile(rf"{LANGUAGE}\s*")


class Opener(NamedTuple):
    """A line that opens a code block: the text before the mark, the mark, and the language after it."""

    before: str
    mark: str
    info: str


class Closer(NamedTuple):
    """A line that closes a code block. Models also put the mark after code, or prose after the mark."""

    indent: str = ""
    code: str | None = None
    prose: str = ""


def open_fence(text: str) -> str:
    """The fence line that is still open at the end of the text, such as "```python". Empty if none is open."""
    lines = deque(text.replace("\r\n", "\n").split("\n"))
    opener = None
    while lines:
        line = lines.popleft()
        if opener is None:
            opener = find_opener(line)
        elif closer := find_closer(line, opener):
            opener = None
            lines.appendleft(closer.prose)
    if opener is None:
        return ""
    indent = opener.before if INDENT.fullmatch(opener.before) else ""
    return indent + opener.mark + opener.info.rstrip()


def find_opener(line: str) -> Opener | None:
    if "~~~" in line and (tildes := _TILDES.fullmatch(line)):
        return Opener(tildes["before"], tildes["mark"], tildes["info"])
    if FENCE in line and (ticks := [*TICKS.finditer(line)][-1])["loose"]:
        before = line[: ticks.start()]
        info = line[ticks.end() :]
        if "`" not in info and (INDENT.fullmatch(before) or _LANGUAGE.fullmatch(info)):
            return Opener(before, ticks[0], info)
    return None


def find_closer(line: str, opener: Opener) -> Closer | None:
    if opener.mark not in line:
        return None
    stripped = line.lstrip(" \t>")
    if stripped.startswith(opener.mark):
        indent = line.removesuffix(stripped)
        after = stripped.lstrip(opener.mark[0])
        if len(indent) >= len(opener.before) + CODE_INDENT:
            return None  # a mark that is indented this far is an example inside the code, as in a docstring
        if not after[:1].strip():
            return Closer(indent=indent, prose=after.lstrip())
    if opener.mark == FENCE and line.rstrip().endswith(FENCE):
        return Closer(code=line.rstrip().removesuffix(FENCE))
    return None
