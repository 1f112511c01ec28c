"""Finds the tables in a model's Markdown, and the cells in their rows."""

import re

FIRST_CELL_LENGTH = 80  # a row without a leading pipe must show one by then
MAX_HEADER_LENGTH = 1000

_ROW = re.compile(rf"[^|]{{0,{FIRST_CELL_LENGTH}}}\|")
_RULE = re.compile(r":?-+:?")
# A spoiler may be cut short by the end of the answer.
_CELL = re.compile(r"((?:\\.|`[^`]*`|(?<=\s)\|\|[^|\s][^|]*+(?:\|\||\|?$)|[^|])*+)(?:\||$)")
_CODE = re.compile(r"`[^`]*`")
_LINE_BREAK = re.compile(r"<br ?/?>")


def is_row(line: str) -> bool:
    return "|" in line and bool(_ROW.match(line))


def may_be_header(line: str) -> bool:
    return len(line) <= MAX_HEADER_LENGTH and is_row(line)


def starts_table(line: str, next_line: str) -> bool:
    if not (may_be_header(line) and may_be_header(next_line)):
        return False
    rules = cells(next_line)
    return len(rules) == len(cells(line)) and all(map(_RULE.fullmatch, rules))


def cells(row: str) -> list[str]:
    """Pipes divide cells, except escaped ones and those of code and spoilers."""
    found = [match[1] for match in _CELL.finditer(row.strip().removeprefix("|")) if match[0]]
    unescaped = (_CODE.sub(lambda code: code[0].replace("\\|", "|"), cell) for cell in found)
    return [_LINE_BREAK.sub(" ", cell).strip() for cell in unescaped]
