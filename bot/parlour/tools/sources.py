"""The sources of an answer, and how to tell which of them it cites."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
# Models write [1], [1, 2], [1-3] and [^1]. In Chinese and Japanese they use wide brackets.
_CITATION = re.compile(r"[\[【［]\^?(\d[\d ,;，、–-]{0,60})(?:†[^\]】］]{0,40})?\\?[\]】］]")
_NUMBER_OR_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")


@dataclass(frozen=True, slots=True)
class Source:
    """A passage, a page or anything else that an answer rests on."""

    title: str
    url: str | None = None
    numbers: tuple[int, ...] = ()
    """What the model cites it by. A source without numbers is always listed."""

    @property
    def marks(self) -> str:
        """Its numbers as the answer shows them, such as "[1][3]"."""
        return "".join(f"[{number}]" for number in self.numbers)

    def __str__(self) -> str:
        if self.url and self.url != self.title:
            return f"{self.title} ({self.url})"
        return self.title


def cited_sources(answer: str, offered: Sequence[Source]) -> list[Source]:
    """The sources to list under an answer. Passages of one section become one source with several numbers."""
    ranges = _cited_ranges(answer)
    listed: dict[tuple[str, str | None], Source] = {}
    for source in offered:
        numbers = tuple(number for number in source.numbers if any(number in cited for cited in ranges))
        if numbers or not source.numbers:
            key = (source.title, source.url)
            earlier = listed[key].numbers if key in listed else ()
            listed[key] = replace(source, numbers=earlier + numbers)
    return list(listed.values())


def without_citations(answer: str) -> str:
    return _CITATION.sub("", answer)


def _cited_ranges(answer: str) -> set[range]:
    prose = _CODE.sub(" ", answer)  # in code, items[1] is an index
    return {
        range(int(first), int(last or first) + 1)
        for citation in _CITATION.findall(prose)
        for first, last in _NUMBER_OR_RANGE.findall(citation)
    }
