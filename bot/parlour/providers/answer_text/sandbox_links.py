"""Turns links into a model's sandbox, which nobody can open, into plain names. The files come as attachments."""

import re

ADDRESS = "sandbox:/"
LONGEST_LINK = 500
LINK = re.compile(r"!?\[([^\[\]\n]{0,200})\]\(<?sandbox:/(?:[^()\n]|\([^()\n]{0,50}\)){0,200}\)")
BARE_ADDRESS = re.compile(r"\bsandbox:/+(?:[\w.%-]+/)*")
# The repeats never give characters back, or a text with many brackets would take minutes to match.
UNFINISHED_LINK = r"!?\[[^\[\]\n]*+(\](\(<?(?P<target>(?:[^()\n]|\([^()\n]*+\)?+)*+))?)?\Z"
UNFINISHED = re.compile(UNFINISHED_LINK + r"|!\Z|\bsandbox:/\S*+\Z|\b(?P<word>s[a-z]*+:?)\Z")


class SandboxLinkFilter:
    """Takes text piece by piece, and holds back only what may still become such a link."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        end = _unfinished_link(text)
        self._held = text[end:]
        return _without_links(text[:end])

    def flush(self) -> str:
        text = self._held
        self._held = ""
        return _without_links(text)


def _unfinished_link(text: str) -> int:
    """Where it starts, or else the end of the text."""
    position = max(0, len(text) - LONGEST_LINK)
    for link in LINK.finditer(text, position):
        position = link.end()
    while found := UNFINISHED.search(text, position):
        start = found["target"] or found["word"] or ""
        if ADDRESS.startswith(start) or start.startswith(ADDRESS):
            return found.start()
        position = found.start() + 1
    return len(text)


def _without_links(text: str) -> str:
    if ADDRESS not in text:
        return text
    return BARE_ADDRESS.sub("", LINK.sub(r"\1", text))
