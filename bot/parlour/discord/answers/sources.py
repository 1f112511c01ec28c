"""Shows an answer's sources in small print, with links that can be opened."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from discord.utils import escape_markdown

from parlour.i18n import _, ngettext
from parlour.tools.sources import Source

MAX_LINES = 3
MAX_LINE_CHARACTERS = 1500
MAX_TITLE_CHARACTERS = 100
MAX_URL_CHARACTERS = 600

_ADDRESS = r"https?://[^\s<>]+"
# A tool's own source may hold a Markdown link, an address in angle brackets, or a bare address.
_LINK = re.compile(
    rf"\[(?P<label>[^\[\]]+)\]\(<?(?P<target>https?://(?:[^\s<>()]|\([^\s<>()]*\))+)>?\)|<?(?P<bare>{_ADDRESS})>?"
)
_SAFE_IN_URL = "%/:?#@!$&'*+,;=~"
_SQUARE_TO_ROUND = str.maketrans("[]", "()")
_SCHEME = re.compile(r"https?://", re.IGNORECASE)


def source_lines(sources: Sequence[Source]) -> list[str]:
    """Finished lines of small print. Each fits in a message, and none may be cut, since that would break a link."""
    lines: list[str] = []
    for index, source in enumerate(sources):
        entry = _entry(source)
        if source.numbers and len(sources) > 1:  # a single source needs no number
            entry = f"{source.marks} {entry}"
        if not lines:
            lines.append("-# " + _("Sources: {sources}", sources=entry))
        elif len(lines[-1]) + len(entry) < MAX_LINE_CHARACTERS:
            lines[-1] += f" · {entry}"
        elif len(lines) < MAX_LINES:
            lines.append(f"-# {entry}")
        else:
            count = len(sources) - index
            lines[-1] += " · " + ngettext("{count} more source", "{count} more sources", count)
            break
    return lines


def _entry(source: Source) -> str:
    title = " ".join(source.title.split())
    if source.url:
        return _link(title, source.url)
    found = _LINK.search(title)
    if not found:
        return _escaped(title)
    if found["target"]:
        link = _link(found["label"], found["target"])
        end = found.end()
    else:
        address = _without_punctuation(found["bare"])
        link = _link("", address)
        end = found.end() - (len(found["bare"]) - len(address))
    return _escaped(title[: found.start()]) + link + _escaped(title[end:])


def _without_punctuation(address: str) -> str:
    """The end of the sentence around an address is no part of it."""
    address = address.rstrip(".,;:!?\"'")
    if address.count(")") > address.count("("):
        return address.removesuffix(")")
    return address


def _link(label: str, url: str) -> str:
    """The angle brackets keep Discord from adding a preview."""
    target = quote(url, safe=_SAFE_IN_URL, errors="replace")
    if not _SCHEME.match(target) or len(target) > MAX_URL_CHARACTERS:
        return _escaped(label or url)
    if not label or _SCHEME.search(label):  # Discord does not draw a link whose label holds an address
        return f"<{target}>"
    return f"[{_escaped(label.translate(_SQUARE_TO_ROUND))}](<{target}>)"


def _escaped(text: str) -> str:
    if len(text) > MAX_TITLE_CHARACTERS:
        text = text[: MAX_TITLE_CHARACTERS - 1] + "…"
    return escape_markdown(text, ignore_links=False).replace("<", "\\<")
