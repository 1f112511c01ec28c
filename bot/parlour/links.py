"""Finds web addresses in what people and pages write."""

import re

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
# An address ends at a space, a quote, an angle bracket, the middle of a Markdown link, or Chinese punctuation.
_LINK = re.compile(r"https?://(?:(?!\]\(|\|\|)[^\s<>\"`\\“”«»、。，！？；（）「」『』【】])+", re.IGNORECASE)
_DISCORD_LINK = re.compile(r"https?://(?:\w+\.)?discord(?:app)?\.com/channels/", re.IGNORECASE)
_END_OF_SENTENCE = ".,;:!?'’*~…"
_OPENING = "([{"
_CLOSING = ")]}"
MAX_LINK_LENGTH = 2000


def links_in(text: str) -> list[str]:
    """Each address once, in order. Links to Discord's channels and messages are not pages, and are left out."""
    found = (_without_punctuation(link) for link in _LINK.findall(text) if len(link) <= MAX_LINK_LENGTH)
    return [link for link in dict.fromkeys(found) if not (_DISCORD_LINK.match(link) or link.endswith("://"))]


def links_to_read(question: str) -> list[str]:
    """An address in code is an example, which nobody wants opened."""
    if "://" not in question:
        return []
    return list(dict.fromkeys(map(without_fragment, links_in(_CODE.sub(" ", question)))))


def without_fragment(link: str) -> str:
    return link.partition("#")[0]


def is_link(name: str) -> bool:
    """A document that was fetched has its address as its name."""
    return name[:8].lower().startswith(("http://", "https://"))


def _without_punctuation(link: str) -> str:
    """A bracket belongs to the address only as one of a pair, as in Wikipedia's /wiki/Mercury_(planet)."""
    depth = 0
    for index, character in enumerate(link):
        if character in _OPENING:
            depth += 1
        elif character in _CLOSING:
            depth -= 1
        if depth < 0:
            return link[:index].rstrip(_END_OF_SENTENCE)
    return link.rstrip(_END_OF_SENTENCE)
