"""The sources of an answer, and how to tell which of them it cites."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

LONGEST_RANGE = 100  # a longer one, such as [1900-2024], cites nothing

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
# Models write [1], [1, 2], [1-3] and [^1]. In Chinese and Japanese they use wide brackets.
_CITATION = re.compile(r"[\[【［]\^?(\d[\d ,;，、–-]{0,60})(?:†[^\]】］]{0,40})?\\?[\]】］]")
_CODE_OR_CITATION = re.compile(rf"(?P<code>{_CODE.pattern})| ?{_CITATION.pattern}", re.DOTALL)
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


@dataclass(frozen=True, slots=True)
class EarlierSources:
    """What the numbers in a conversation's earlier turns stand for."""

    citable: Sequence[Source] = ()
    """Those that the model is still shown, so that it may cite them again."""
    taken: Collection[int] = ()
    """Every number in the results that it is still shown. None of them may come to mean something else."""


def cited_sources(answer: str, offered: Sequence[Source]) -> list[Source]:
    """The sources to list under an answer. Passages of one section become one source with several numbers."""
    cited = cited_numbers(answer)
    listed: dict[tuple[str, str | None], Source] = {}
    for source in offered:
        numbers = tuple(number for number in source.numbers if number in cited)
        if numbers or not source.numbers:
            key = (source.title, source.url)
            earlier = listed[key].numbers if key in listed else ()
            listed[key] = replace(source, numbers=earlier + numbers)
    return list(listed.values())


def without_citations(answer: str) -> str:
    return _CODE_OR_CITATION.sub(lambda found: found["code"] or "", answer)


def cited_numbers(answer: str) -> set[int]:
    return numbers_in(_CODE.sub(" ", answer))  # in code, items[1] is an index


def numbers_in(text: str) -> set[int]:
    """All that look like citations."""
    numbers: set[int] = set()
    for citation in _CITATION.findall(text):
        for first, last in _NUMBER_OR_RANGE.findall(citation):
            if int(last or first) - int(first) < LONGEST_RANGE:
                numbers.update(range(int(first), int(last or first) + 1))
    return numbers
