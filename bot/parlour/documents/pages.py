"""What reading a file yields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from parlour.documents.limits import MAX_CHARACTERS
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import File

TOP_HEADING = re.compile(r"^# (.+?)(?: \{#\S+\})?$", re.MULTILINE)
OPENING_CHARACTERS = 1000


@dataclass(frozen=True, slots=True)
class Page:
    """A page of a PDF, or the whole text of a file that has no pages."""

    number: int | None
    text: str
    member: str = ""
    """The path of the file that it comes from, inside an archive or an e-mail."""


@dataclass(slots=True)
class Reading:
    """What was read from a file, and what was not."""

    pages: list[Page] = field(default_factory=list)
    images: list[File] = field(default_factory=list)
    """Photos and scanned pages as a model takes them. Each name says which part of the file it shows."""
    left_out: list[str] = field(default_factory=list)
    """Sentences for the person who brought the file. They leave naming the file to the caller."""


def tidy(pages: Iterable[Page]) -> list[Page]:
    """The pages that have text, in a form that both databases can store. Stops as soon as there is too much."""
    kept = []
    characters = 0
    for page in pages:
        characters += len(page.text)
        if characters > MAX_CHARACTERS:
            raise InputError(_("It has more than {limit:,} characters. Split it up.", limit=MAX_CHARACTERS))
        text = page.text
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # replaces lone surrogates
        text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
        if text and not text.isspace():
            kept.append(replace(page, text=text))
    return kept


def title_of(markdown: str) -> str:
    """The top heading near its start, without links. Empty if it has none."""
    heading = TOP_HEADING.search(markdown[:OPENING_CHARACTERS])
    return re.sub(r"\[([^\]]*)\]\(\S+\)", r"\1", heading[1]) if heading else ""


def page_ranges(numbers: Iterable[int]) -> str:
    """Ascending page numbers as people write them: "2–4, 7"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ", ".join("–".join(map(str, run)) for run in runs)
