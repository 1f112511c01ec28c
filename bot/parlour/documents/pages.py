"""What reading a document yields."""

from collections.abc import Iterable
from dataclasses import dataclass

from parlour.documents.limits import MAX_CHARACTERS
from parlour.errors import InputError
from parlour.i18n import _


@dataclass(frozen=True, slots=True)
class Page:
    number: int | None  # None in a format that has no pages
    text: str


def tidy(pages: Iterable[Page]) -> list[Page]:
    """The pages that have text, in a form that both databases can store. Stops as soon as there is too much."""
    kept, characters = [], 0
    for page in pages:
        characters += len(page.text)
        if characters > MAX_CHARACTERS:
            raise InputError(_("It has more than {limit:,} characters. Split it up.", limit=MAX_CHARACTERS))
        text = page.text.encode(errors="replace").decode().replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
        if text.strip():
            kept.append(Page(page.number, text))
    return kept
