"""Finds the place in a file's text that a link's #fragment points to."""

import re
from urllib.parse import unquote

TARGET_MARK = "\U0010fffd"
"""A private character. It stands at the fragment's element while an HTML page is turned into text."""
LINE = re.compile(r"L(\d{1,7})(?!\d)")
PAGE = re.compile(r"page=(\d{1,6})")
QUOTED_WORDS = re.compile(r":~:text=(?:[^,&]*-,)?([^,&]+)")  # what a browser's "Copy link to highlight" writes
HEADING = re.compile(r"^#{1,6} (.{1,300})$", re.MULTILINE)


def take_mark(text: str) -> tuple[str, str]:
    """The text without its mark, and a fragment that names the mark's line. That is empty if there was none."""
    before, mark, after = text.partition(TARGET_MARK)
    line_number = before.count("\n") + 1
    return before + after, f"L{line_number}" if mark else ""


def place_of(text: str, fragment: str) -> int:
    """The index at which that line begins, or 0 if the text has no such place."""
    if line := LINE.match(fragment):
        lines = text.split("\n", int(line[1]))
        index = sum(len(each) + 1 for each in lines[: max(0, int(line[1]) - 1)])
    elif page := PAGE.match(fragment):
        index = text.find(f"[Page {page[1]}]\n")
    elif words := QUOTED_WORDS.search(fragment):
        index = text.find(unquote(words[1]))
    else:
        index = _heading_named(text, unquote(fragment))
    if not 0 < index < len(text):
        return 0
    return text.rfind("\n", 0, index) + 1


def _heading_named(text: str, name: str) -> int:
    """Site generators differ in the punctuation of the anchors that they make from headings."""
    wanted = _letters(name)
    return next((found.start() for found in HEADING.finditer(text) if wanted and _letters(found[1]) == wanted), 0)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
