"""Finds where the sections of a text begin: at headings in prose, and at symbols in code."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from parlour.storage.search.passages import ANCHOR

MAX_TITLE_CHARACTERS = 150
BELOW_ALL_HEADINGS = 100

# A web server or a code host renders these files, and makes an anchor from each heading's words.
_MARKDOWN_SUFFIXES = "md markdown mdx"
# The readers give these formats as Markdown, and people write it in plain text files too.
_MARKDOWN_LIKE_SUFFIXES = """
    txt text html htm xhtml docx docm doc odt ods odp rtf epub pptx pptm ppt xlsx xlsm xlsb xls eml msg ipynb
"""
_CODE_SUFFIXES = """
    py pyi js mjs cjs jsx ts tsx vue svelte c h cc cpp hpp cs java kt kts scala go rs zig swift rb php pl lua luau
    jl dart ex exs gd sh bash zsh ps1
"""

_FRONT_MATTER = re.compile(r"---\n(?:.*\n){1,100}?---\n")
_FRONT_TITLE = re.compile(r"^title:(.+)", re.MULTILINE)
_MARKDOWN_LINE = re.compile(
    r"^(?:[ \t]*(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})(?P<language>.*)"
    r"| {0,3}(?P<hashes>#{1,6})[ \t](?P<title>.*)"
    r"|(?P<underlined>[^\s|>*#-].{0,200})\n(?P<underline>={3,}|-{3,})[ \t]*)$",
    re.MULTILINE,
)
_REST_LINE = re.compile(
    r"^(?:(?P<overline>(?P<above>[=\-~^\"'`#*+_])(?P=above){2,}\n[ \t]*)?"
    r"(?P<title>\S.{0,200})\n(?P<mark>[=\-~^\"'`#*+_])(?P=mark){2,}[ \t]*$"
    r"|(?P<indent> *)\.\. (?:\w+:)?(?:function|class|method|attribute|exception|decorator|data):: *(?P<symbol>[\w.]+))",
    re.MULTILINE,
)
_SYMBOL = re.compile(
    r"^(?:[ \t]*(?:@|#|//|/\*|\*|--).*\n){0,20}"  # the decorators and comments above it belong to it
    r"(?P<indent>[ \t]*)(?:"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|abstract|final|async|local) +){0,4}"
    r"(?:defp?|defmodule|class|fn|func?|function|sub|interface|struct|enum|trait|impl|module) +"
    r"(?:\([^()\n]{0,80}\) *)?(?P<declared>\w[\w.]*)"
    r"|(?:export +)?const +(?P<assigned>\w+) *= *(?:async *)?\([^()\n]{0,200}\) *=>"
    r"|(?:(?:public|private|protected|static) +|(?<![ \t]))(?:[\w:<>\[\],*&]{1,60} +){1,4}[*&]?"
    r"(?P<typed>\w[\w:]*)\([^;\n]{0,200}$)",
    re.MULTILINE,
)
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_MARKUP = re.compile(r":\w+:(?=`)|[`*\\¶\u200b]")
_NOT_IN_ANCHOR = re.compile(r"[^\w\- ]")


class Heading(NamedTuple):
    """The start of a section."""

    start: int
    end: int
    level: int
    """A heading belongs to the last one before it that has a lower level."""
    title: str
    anchor: str = ""


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower().removeprefix(".")


def find_headings(name: str, text: str) -> list[Heading]:
    """In the order of the text. The file's name says which markup to expect."""
    suffix = suffix_of(name)
    if suffix in _MARKDOWN_SUFFIXES.split():
        return list(_with_anchors(_markdown(text)))
    if suffix in ("rst", "rest"):
        return list(_with_anchors(_restructured(text)))
    if not suffix or suffix in _MARKDOWN_LIKE_SUFFIXES.split():
        return list(_markdown(text))
    if suffix in _CODE_SUFFIXES.split():
        return list(_symbols(text))
    return []


def _markdown(text: str) -> Iterator[Heading]:
    start = 0
    if front_matter := _FRONT_MATTER.match(text):
        start = front_matter.end()
        if named := _FRONT_TITLE.search(front_matter[0]):
            yield Heading(0, start, 0, _plain(named[1]).strip("\"'"))
    open_fence = ""
    while line := _MARKDOWN_LINE.search(text, start):
        start = line.end()
        if line["fence"] and not open_fence:
            open_fence = line["fence"]
        elif line["fence"]:
            if line["fence"].startswith(open_fence) and not line["language"].strip():
                open_fence = ""
        elif not open_fence:
            yield _markdown_heading(line)


def _markdown_heading(line: re.Match[str]) -> Heading:
    if line["hashes"]:
        level = len(line["hashes"])
        title = line["title"]
    else:
        level = 1 + "=-".index(line["underline"][0])
        title = line["underlined"]
    anchor = ""
    if named := ANCHOR.search(title):
        anchor = named[1]
        title = title[: named.start()]
    words = title.split()
    if words and not words[-1].strip("#"):
        words.pop()
    return Heading(line.start(), line.end(), level, _plain(" ".join(words)), anchor)


def _restructured(text: str) -> Iterator[Heading]:
    """A style of underline takes its level from the order in which the styles first appear."""
    levels: dict[tuple[str, bool], int] = {}
    for line in _REST_LINE.finditer(text):
        if line["symbol"]:
            yield Heading(line.start(), line.end(), BELOW_ALL_HEADINGS + len(line["indent"]), _plain(line["symbol"]))
        else:
            level = levels.setdefault((line["mark"], bool(line["overline"])), len(levels) + 1)
            yield Heading(line.start(), line.end(), level, _plain(line["title"]))


def _symbols(text: str) -> Iterator[Heading]:
    line_number = 1
    counted = 0
    for symbol in _SYMBOL.finditer(text):
        line_number += text.count("\n", counted, symbol.end())
        counted = symbol.end()
        title = symbol["declared"] or symbol["assigned"] or symbol["typed"]
        yield Heading(symbol.start(), symbol.end(), len(symbol["indent"]), _plain(title), f"L{line_number}")


def _with_anchors(headings: Iterator[Heading]) -> Iterator[Heading]:
    """Makes anchors as GitHub and most site generators do. A repeated one gets a number."""
    seen: Counter[str] = Counter()
    for heading in headings:
        if heading.anchor or not 0 < heading.level < BELOW_ALL_HEADINGS:
            yield heading
            continue
        anchor = _NOT_IN_ANCHOR.sub("", heading.title.lower()).replace(" ", "-")
        repeats = seen[anchor]
        seen[anchor] += 1
        if repeats:
            anchor += f"-{repeats}"
        yield heading._replace(anchor=anchor)


def _plain(title: str) -> str:
    title = _LINK.sub(r"\1", title[: 10 * MAX_TITLE_CHARACTERS])
    return _MARKUP.sub("", title).strip()[:MAX_TITLE_CHARACTERS]
