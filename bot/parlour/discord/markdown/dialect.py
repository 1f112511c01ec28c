"""Rewrites the blocks that models write and Discord does not draw.

Discord knows three levels of heading, no tables, no formulas, and one kind of fence:
three backticks, ended by the next three.
"""

import re
from collections import deque

from parlour import table_rows
from parlour.discord.markdown import formulas, tables
from parlour.fences import FENCE, TICKS, CodeBlock, Opener, find_opener

_DEEP_HEADING = re.compile(r"^ {0,3}#{4,6} ")
_TABLE_START = re.compile(r"\s*+\|(?!\|)")
_LONG_RUN = re.compile(r"`{3,}")


def translate(text: str, final: bool) -> tuple[str, int]:
    """The text in Discord's dialect with every fence closed, and how much of that no further text can change."""
    translation = _Translation(text, final)
    return "\n".join(translation.done).rstrip(), len("\n".join(translation.settled).rstrip())


class _Translation:
    def __init__(self, text: str, final: bool) -> None:
        self._final = final
        self._lines = deque(text.replace("\r\n", "\n").split("\n"))
        self._may_have_formulas = formulas.may_occur(text)
        self._settling = True
        self.done: list[str] = []
        self.settled: list[str] = []
        while self._lines:
            self._block(self._lines.popleft())

    def _block(self, line: str) -> None:
        if self._may_have_formulas and not find_opener(line):
            line = self._with_rest_of_formula(line)
        in_doubt = not self._final and self._in_doubt(line)
        if in_doubt and _TABLE_START.match(line):
            self._lines.clear()  # a table stays hidden until it can be shown as a list
        elif not (self._final or self._lines):
            self._unfinished(line, in_doubt)
        elif opener := find_opener(line):
            self._fence(opener)
        elif self._lines and table_rows.starts_table(line, self._lines[0]):
            self._table(line)
        else:
            if self._may_have_formulas:
                line = formulas.rewrite(line)
            self._write(_prose(line), settled=not in_doubt)

    def _with_rest_of_formula(self, line: str) -> str:
        while count := formulas.lines_to_join(line, self._lines, self._final):
            line = "\n".join([line, *(self._lines.popleft() for _ in range(count))])
        return line

    def _in_doubt(self, line: str) -> bool:
        """Whether more text may yet make this line a heading, or the start of a table or a fence."""
        if not self._lines:
            return len(line) <= table_rows.FIRST_CELL_LENGTH or table_rows.may_be_header(line)
        may_get_rule = len(self._lines) == 1 and len(self._lines[0]) <= table_rows.MAX_HEADER_LENGTH
        return may_get_rule and table_rows.may_be_header(line)

    def _unfinished(self, line: str, in_doubt: bool) -> None:
        """The line that is still being written. A fence that it opens stays hidden until it has some code."""
        opener = find_opener(line)
        shown, settled = formulas.rewrite_unfinished(opener.before if opener else line)
        if self._settling and not in_doubt:
            self.settled.append(_prose(settled.partition(FENCE)[0]))
        self._write(_prose(shown), settled=False)

    def _table(self, header: str) -> None:
        self._lines.popleft()
        rows = []
        while self._lines and table_rows.is_row(self._lines[0]):
            rows.append(self._lines.popleft())
        if not self._final and not self._lines:
            rows = rows[:-1]  # half a row would show half a spoiler as cells
        if rows or self._final or self._lines:
            for item in tables.as_list(_row(header), list(map(_row, rows))):
                self._write(_prose(item), settled=bool(rows) or len(self._lines) != 1)

    def _fence(self, opener: Opener) -> None:
        before = _prose(formulas.rewrite(opener.before))
        if not (self._lines or opener.info.strip()):
            self._write(before)  # a stray mark at the very end would show as an empty block
            return
        self._write(before + FENCE + opener.info)
        block = CodeBlock(opener)
        previous = opener.mark
        while self._lines:
            line = self._lines.popleft()
            if opener.mark in line and (closer := block.read(line, previous, self._lines)):
                if closer.code is not None:
                    self._write(_code(closer.code))
                self._write(closer.indent + FENCE)
                if closer.prose:
                    self._lines.appendleft(closer.prose)
                return
            self._write(_code(line))
            previous = line
        self._write(FENCE, settled=False)

    def _write(self, line: str, settled: bool = True) -> None:
        self._settling &= settled
        if self._settling:
            self.settled.append(line)
        self.done.append(line)


def _row(line: str) -> str:
    """Formulas are rewritten before a row is divided into cells, because they may contain pipes."""
    return formulas.rewrite(line).replace("\n", "; ")


def _prose(line: str) -> str:
    if FENCE in line:  # backticks that open nothing would pair up with the next fence
        line = TICKS.sub(lambda ticks: ticks[0].replace("`", "\\`") if ticks["loose"] else ticks[0], line)
    return _DEEP_HEADING.sub("### ", line) if "####" in line else line


def _code(line: str) -> str:
    """Nothing can be escaped in a fence, so zero-width spaces keep backticks from ending it."""
    return _LONG_RUN.sub(lambda run: "\u200b".join(run[0]), line) if FENCE in line else line
