"""Tables as lists. Discord draws no tables, and columns aligned in a code block wrap to pieces on a phone.

Each row is written without a look at the others, so that a later row never changes a message that is already sent.
"""

from itertools import zip_longest

from parlour import table_rows

COLUMNS_ON_ONE_LINE = 3
LABEL_LENGTH = 60  # a longer name is shown once in full, and shortened in each row


def as_list(header: str, rows: list[str]) -> list[str]:
    """One item for each row, with each cell under its column's name."""
    labels = [cell.replace("**", "") for cell in table_rows.cells(header)]
    short = [label if len(label) <= LABEL_LENGTH else label[:LABEL_LENGTH].rstrip() + "…" for label in labels]
    title = [] if rows and short == labels else [" · ".join(f"**{label}**" for label in labels if label)]
    separator = " · " if len(labels) <= COLUMNS_ON_ONE_LINE else "\n  - "
    return title + ["- " + separator.join(_labelled(short, table_rows.cells(row))) for row in rows]


def _labelled(labels: list[str], cells: list[str]) -> list[str]:
    pairs = zip_longest(labels[: len(cells)], cells, fillvalue="")
    return [f"**{label}:** {cell or '–'}" if label else cell for label, cell in pairs if label or cell]
