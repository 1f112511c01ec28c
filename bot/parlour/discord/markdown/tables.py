"""Tables as lists. Discord draws no tables, and columns aligned in a code block wrap to pieces on a phone.

Each row is written without a look at the others, so that a later row never changes a message that is already sent.
"""

import re
from itertools import zip_longest

FIRST_CELL_LENGTH = 80  # a row without a leading pipe must show one by then
MAX_HEADER_LENGTH = 1000
COLUMNS_ON_ONE_LINE = 3
LABEL_LENGTH = 60  # a longer name is shown once in full, and shortened in each row

_ROW = re.compile(rf"[^|]{{0,{FIRST_CELL_LENGTH}}}\|")
_RULE = re.compile(r":?-+:?")
_CELL = re.compile(r"((?:\\.|`[^`]*`|(?<=\s)\|\|[^|\s][^|]*\|\||[^|])*+)(?:\||$)")
_CODE = re.compile(r"`[^`]*`")
_LINE_BREAK = re.compile(r"<br ?/?>")


def is_row(line: str) -> bool:
    return "|" in line and bool(_ROW.match(line))


def may_be_header(line: str) -> bool:
    return len(line) <= MAX_HEADER_LENGTH and is_row(line)


def starts_table(line: str, next_line: str) -> bool:
    if not (may_be_header(line) and may_be_header(next_line)):
        return False
    rules = _cells(next_line)
    return len(rules) == len(_cells(line)) and all(map(_RULE.fullmatch, rules))


def as_list(header: str, rows: list[str]) -> list[str]:
    """One item for each row, with each cell under its column's name."""
    labels = [cell.replace("**", "") for cell in _cells(header)]
    short = [label if len(label) <= LABEL_LENGTH else label[:LABEL_LENGTH].rstrip() + "…" for label in labels]
    title = [] if rows and short == labels else [" · ".join(f"**{label}**" for label in labels if label)]
    separator = " · " if len(labels) <= COLUMNS_ON_ONE_LINE else "\n  - "
    return title + ["- " + separator.join(_labelled(short, _cells(row))) for row in rows]


def _labelled(labels: list[str], cells: list[str]) -> list[str]:
    pairs = zip_longest(labels[: len(cells)], cells, fillvalue="")
    return [f"**{label}:** {cell or '–'}" if label else cell for label, cell in pairs if label or cell]


def _cells(row: str) -> list[str]:
    """Pipes divide cells, except escaped ones and those of code and spoilers."""
    cells = [match[1] for match in _CELL.finditer(row.strip().removeprefix("|")) if match[0]]
    unescaped = (_CODE.sub(lambda code: code[0].replace("\\|", "|"), cell) for cell in cells)
    return [_LINE_BREAK.sub(" ", cell).strip() for cell in unescaped]
