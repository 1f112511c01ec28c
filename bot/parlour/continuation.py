"""Joins an answer that was cut short to what Continue added."""

from collections.abc import Iterable
from itertools import pairwise, takewhile

from parlour.fences import find_opener, open_blocks, open_fence
from parlour.table_rows import cells, is_row, starts_table

CONTINUE = "Your last answer was cut short. Continue exactly where it stopped, without repeating anything."


def join_parts(texts: Iterable[str]) -> str:
    whole = ""
    for text in texts:
        if _repeats_fence(whole, text):
            whole = whole.removesuffix("\n") + "\n"
            text = text.lstrip().partition("\n")[2]
        elif _begins_row(whole, text):
            whole = whole.rstrip() + "\n"
            text = text.lstrip()
        whole += text
    return whole


def standing_alone(earlier: str, text: str) -> str:
    """The continuation as a text of its own."""
    return "".join(with_lead(earlier, text))


def with_lead(earlier: str, text: str) -> tuple[str, str]:
    """What must be repeated for the continuation to start inside a code block or a table, and what follows that."""
    if not text.strip() or _repeats_fence(earlier, text):
        return "", text
    if fence := open_fence(earlier):
        return fence + "\n", text.removeprefix("\n")
    if _begins_row(earlier, text):
        return _table_head(earlier) + "\n", text.lstrip()
    return _cut_row(earlier, text), text


def _repeats_fence(earlier: str, text: str) -> bool:
    """Models often repeat the fence. One without a language more likely closes the block."""
    opener = find_opener(text.lstrip().partition("\n")[0])
    if not opener or opener.before or not opener.language:
        return False
    blocks = open_blocks(earlier)
    if not blocks:
        return False
    return opener.language == blocks[-1].language or not blocks[-1].holds_markdown


def _begins_row(earlier: str, text: str) -> bool:
    """Whether the text begins with a whole row of the table in which the earlier text stopped."""
    first, _, rest = text.lstrip().partition("\n")
    if not is_row(first) or starts_table(first, rest.partition("\n")[0]):
        return False
    header = _table_head(earlier).partition("\n")[0]
    if not header or open_fence(earlier):
        return False
    return first.startswith("|") == header.lstrip().startswith("|") and len(cells(first)) >= len(cells(header))


def _cut_row(earlier: str, text: str) -> str:
    """The head of the table and the start of the row that the text goes on with, if it does."""
    above, _, cut = earlier.rpartition("\n")
    row, _, below = (cut + text).partition("\n")
    if not is_row(row):
        return ""
    next_line = below.partition("\n")[0]
    if starts_table(row, next_line):
        return cut
    previous = above.rpartition("\n")[2]
    if starts_table(previous, row):
        return f"{previous}\n{cut}"
    head = _table_head(above) if is_row(previous) else ""
    is_whole = cut.rstrip().endswith("|") and len(cells(cut)) >= len(cells(previous))
    if not head or is_whole or row.rstrip() == cut.rstrip():
        return ""
    return f"{head}\n{cut}"


def _table_head(text: str) -> str:
    """The header and the rule of the table that the text ends in."""
    lines = text.removesuffix("\n").split("\n")
    rows = list(takewhile(is_row, reversed(lines)))
    for rule, header in pairwise(rows):
        if starts_table(header, rule):
            return f"{header}\n{rule}"
    return ""
