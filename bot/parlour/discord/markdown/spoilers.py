"""Keeps a spoiler hidden when the answer stops inside it."""

import string

from parlour.discord.markdown.dialect import translate
from parlour.discord.markdown.spans import SPOILER, find_spans
from parlour.fences import FENCE, close_fences


def close_spoiler(text: str) -> str:
    """For a text that was cut short. In a whole one, a marker without a partner was meant as it stands."""
    if not _ends_in_spoiler(text):
        return text
    text = text.rstrip(string.whitespace + "|\\")  # half a marker, or an escape that would disarm the closer
    if not _ends_in_spoiler(text):
        return text
    text = close_fences(text)
    if text.endswith((FENCE, "~~~")):
        text += "\n"
    return text + SPOILER


def reopen_spoiler(earlier: str, lead: str, text: str) -> str:
    """`lead + text`, inside the spoiler in which `earlier` stopped. `lead` is what is repeated of `earlier`."""
    if not text.strip() or not _ends_in_spoiler(earlier) or _ends_in_spoiler(lead):
        return lead + text
    rest = text.lstrip().removeprefix(SPOILER)
    if lead or rest == text.lstrip():
        return SPOILER + (lead + text).lstrip()
    is_reopened = rest[:1].isalnum()  # by the model. Otherwise its marker closes what was cut.
    return text if is_reopened else rest


def _ends_in_spoiler(text: str) -> bool:
    if SPOILER not in text:
        return False
    shown, _settled = translate(text.rstrip(), final=True)
    _closed, spans = find_spans(shown, final=False)
    return any(span.marker == SPOILER and span.end > len(shown) for span in spans)
