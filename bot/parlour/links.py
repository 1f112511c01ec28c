"""Finds web addresses in what people and pages write."""

import re
from collections.abc import Iterator

from parlour.link_ends import END_OF_SENTENCE, shorter_links, within_brackets, without_what_follows

MAX_LINK_LENGTH = 2000
LEAD_CHARACTERS = 300  # before a link, in which emphasis around it may begin
MAX_FINAL_MARKS = 3  # punctuation at an address's end that may be its own

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IN_ANGLES = r"(?<=<)https?://[^\s<>]{1,2000}(?=>)"
_IN_MARKDOWN = r"(?<=\]\()https?://(?:[^\s<>()]|\([^\s<>()]{0,200}\)){1,2000}(?=\)| \")"
# A bare address ends at a space, a quote, an angle bracket, the middle of a Markdown link or Chinese punctuation.
# In a language without spaces, it also ends where the next address begins.
_BARE = r"https?://(?:(?!\]\(|\|\||(?<=[^\0-\x7f])https?://)[^\s<>\"`\\“”«»、。，！？；（）「」『』【】])+"
_LINK = re.compile(rf"(?P<enclosed>{_IN_ANGLES}|{_IN_MARKDOWN})|{_BARE}", re.IGNORECASE)
_DISCORD_LINK = re.compile(r"https?://(?:\w+\.)?discord(?:app)?\.com/channels/", re.IGNORECASE)


def links_in(text: str) -> list[str]:
    """Each address once, in order. Links to Discord's channels and messages are not pages, and are left out."""
    return list(dict.fromkeys(link for link, _written in _found(text)))


def fragments_in(question: str) -> dict[str, str]:
    """For each link to read, the first #fragment that the question gives it. That may be empty.

    An address in code is an example, which nobody wants opened.
    """
    if "://" not in question:
        return {}
    fragments: dict[str, str] = {}
    for link in links_in(_CODE.sub(" ", question)):
        page, _mark, fragment = link.partition("#")
        fragments[page] = fragments.get(page) or fragment
    return fragments


def addresses_given(text: str) -> set[str]:
    """Each way to read its links, without fragments. The writer alone knows whether /wiki/Yahoo! ends in its mark."""
    given: set[str] = set()
    for link, written in _found(text):
        given |= {link, written, *shorter_links(link)}
        for length in range(len(link), min(len(written), len(link) + MAX_FINAL_MARKS)):
            if written[length] in END_OF_SENTENCE:
                given.add(written[: length + 1])
    return set(map(without_fragment, given))


def message_link(guild_id: int | str | None, channel_id: int, message_id: int) -> str:
    return f"https://discord.com/channels/{guild_id}/{channel_id}/{message_id}"


def without_fragment(link: str) -> str:
    return link.partition("#")[0]


def is_link(name: str) -> bool:
    """A document that was fetched has its address as its name."""
    return name[:8].lower().startswith(("http://", "https://"))


def _found(text: str) -> Iterator[tuple[str, str]]:
    """Each link as it is most likely meant, and with all that may belong to it."""
    if "://" not in text:
        return
    for match in _LINK.finditer(text):
        link = written = match[0]
        if len(written) > MAX_LINK_LENGTH or _DISCORD_LINK.match(written):
            continue
        if not match["enclosed"]:
            lead = text[max(0, match.start() - LEAD_CHARACTERS) : match.start()]
            written = within_brackets(written)
            link = without_what_follows(written, lead)
        if link.partition("://")[2]:
            yield link, written
