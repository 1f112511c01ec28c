"""Finds where the code blocks in a model's Markdown open and close."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

FENCE = "```"
CODE_INDENT = 4
MARKDOWN_LANGUAGES = ("markdown", "md", "mdx", "gfm")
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

    @property
    def language(self) -> str:
        return self.info.strip().lower()

    @property
    def holds_markdown(self) -> bool:
        return self.language in MARKDOWN_LANGUAGES

    @property
    def indent(self) -> str:
        return self.before if INDENT.fullmatch(self.before) else ""


class Closer(NamedTuple):
    """A line that closes a code block. Models also put the mark after code, or prose after the mark."""

    indent: str = ""
    code: str | None = None
    prose: str = ""


class CodeBlock:
    """Finds the end of a block. Models put blocks inside it, as in a README, and give them the same mark."""

    def __init__(self, opener: Opener) -> None:
        self.openers = [opener]
        """Its own, then those of the blocks that are open inside it. Empty once it has ended."""

    def read(self, line: str, previous: str, following: Sequence[str]) -> Closer | None:
        """Returns the closer if the whole block ends in this line. Lines without its mark may be skipped."""
        inner = find_opener(line)
        if inner and self._nests(inner, previous, following):
            self.openers.append(inner)
            return None
        closer = _find_closer(line, self.openers[-1])
        if closer:
            self.openers.pop()
        return None if self.openers else closer

    def _nests(self, inner: Opener, previous: str, following: Sequence[str]) -> bool:
        outer = self.openers[-1]
        if not (INDENT.fullmatch(inner.before) and inner.mark.startswith(outer.mark)):
            return False
        if len(inner.before) >= len(outer.before) + CODE_INDENT:
            return False  # its closer is too far indented to count
        if inner.info[:1].strip():
            return inner.language != outer.language or outer.holds_markdown
        # A bare mark looks like a closer. But it follows a gap or an introduction, and its code follows at once.
        is_introduced = not previous.strip() or previous.rstrip().endswith(":") or previous.startswith("#")
        has_code = bool(following and following[0].strip())
        return outer.holds_markdown and not inner.language and is_introduced and has_code


def open_blocks(text: str) -> list[Opener]:
    """The blocks that are still open at the end of the text, the outermost first."""
    unclosed = (block.openers for block, _first, _last in _blocks(_lines(text)) if block.openers)
    return next(unclosed, [])


def open_fence(text: str) -> str:
    """The fence lines that are still open at the end of the text, such as "```python". Empty if none is open."""
    return "\n".join(opener.indent + opener.mark + opener.info.rstrip() for opener in open_blocks(text))


def close_fences(text: str) -> str:
    """A code block that was left open is closed, so that it does not swallow what follows."""
    closers = [opener.indent + opener.mark for opener in reversed(open_blocks(text))]
    return "\n".join([text.rstrip(), *closers]) if closers else text


def lengthen_outer_fences(text: str) -> str:
    """As CommonMark needs it: a block that has blocks inside gets a longer mark than theirs."""
    if FENCE not in text and "~~~" not in text:
        return text
    lines = _lines(text)
    for block, first, last in list(_blocks(lines)):
        inside = "\n".join(lines[first + 1 : last])
        opener = find_opener(lines[first])
        if opener and opener.mark in inside:
            longer = max(re.findall(f"{opener.mark[0]}+", inside)) + opener.mark[0]
            lines[first] = opener.before + longer + opener.info
            if not block.openers:
                lines[last] = lines[last].replace(opener.mark, longer, 1)
    return "\n".join(lines)


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def _blocks(lines: list[str]) -> Iterator[tuple[CodeBlock, int, int]]:
    """Each outermost block with the numbers of its first and last line. An open one ends past the text."""
    block = None
    first = 0
    for number, line in enumerate(lines):
        prose = "" if block else line
        if block and (closer := block.read(line, lines[number - 1], lines[number + 1 : number + 2])):
            yield block, first, number
            block = None
            prose = closer.prose
        if opener := find_opener(prose):
            block = CodeBlock(opener)
            first = number
    if block:
        yield block, first, len(lines)


def find_opener(line: str) -> Opener | None:
    if "~~~" in line and (tildes := _TILDES.fullmatch(line)):
        return Opener(tildes["before"], tildes["mark"], tildes["info"])
    if FENCE in line and (ticks := [*TICKS.finditer(line)][-1])["loose"]:
        before = line[: ticks.start()]
        info = line[ticks.end() :]
        if "`" not in info and (INDENT.fullmatch(before) or _LANGUAGE.fullmatch(info)):
            return Opener(before, ticks[0], info)
    return None


def _find_closer(line: str, opener: Opener) -> Closer | None:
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
