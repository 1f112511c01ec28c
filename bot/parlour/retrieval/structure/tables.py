"""Finds the tables of a text, so that a row can be given with its column names."""

import re
from typing import NamedTuple

from parlour.retrieval.structure.headings import suffix_of

MAX_HEADER_CHARACTERS = 1500

_DELIMITED_SUFFIXES = ("csv", "tsv", "tab", "psv")
_FIRST_ROW = re.compile(r"\s*+(?:sep=.\n)?(.*\n)")  # Excel may name the separator in a line of its own
_TABLE = re.compile(
    r"^(?P<markdown>(?=[^|\n]*\|).*\n(?=[^|\n]*\|)[ \t|:]*-[ \t|:-]*\n)(?:[^|\n]*\|.*\n?)*"
    r"|^(?P<grid> *\+-[-+]*\n(?: *\|.*\n){1,5} *\+=[=+]*\n)(?: *[|+].*\n?)*"
    r"|^(?P<simple> *=+(?: +=+)+\n.+\n *=+(?: +=+)+\n)(?:.+\n?)*",
    re.MULTILINE,
)


class Table(NamedTuple):
    """Where a table lies in its text, and the lines that name its columns."""

    start: int
    end: int
    header: str


def find_tables(name: str, text: str) -> list[Table]:
    """In the order of the text: Markdown's, reStructuredText's, or the one that a CSV file is."""
    tables = []
    if "|" in text or "= =" in text or "=  " in text:
        for found in _TABLE.finditer(text):
            header = found["markdown"] or found["grid"] or found["simple"]
            tables.append(Table(found.start(), found.end(), _shortened(header)))
    if not tables and suffix_of(name) in _DELIMITED_SUFFIXES and (first := _FIRST_ROW.match(text)):
        return [Table(first.start(1), len(text), _shortened(first[1]))]
    return tables


def _shortened(header: str) -> str:
    return header[:MAX_HEADER_CHARACTERS].rstrip("\n") + "\n"
