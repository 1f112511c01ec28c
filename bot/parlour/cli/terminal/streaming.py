"""Shows Markdown as it arrives. Finished blocks are printed once, and only the open one is redrawn."""

import asyncio
from typing import ClassVar

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.segment import Segment, SegmentLines
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from parlour.cli.terminal.common import printable
from parlour.fences import lengthen_outer_fences

FRAMES_PER_SECOND = 15
# rich drops whatever looks like HTML, such as the end of Vec<T>, and joins the lines of a poem.
SHOWN_AS = {"html_inline": "text", "html_block": "code_block", "softbreak": "hardbreak"}


class _WholeTable(TableElement):
    """Wraps a long word in a cell, which rich would cut short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {"table_open": _WholeTable}


def markdown(text: str) -> Markdown:
    """Links show their address, and code takes the terminal's own colours, whether it is light or dark."""
    document = _Markdown(lengthen_outer_fences(printable(text)), code_theme="ansi_dark", hyperlinks=False)
    for block in document.parsed:
        for token in (block, *(block.children or ())):
            token.type = SHOWN_AS.get(token.type, token.type)
    return document


def print_blocks(console: Console, text: str) -> None:
    if lines := _lines(console, console.options, text):
        console.print(SegmentLines([*lines, []], new_lines=True), end="")


def _lines(console: Console, options: ConsoleOptions, text: str) -> list[list[Segment]]:
    """Without blank lines around them, which rich gives to some kinds of block and not to others."""
    lines = console.render_lines(markdown(text), options.reset_height(), pad=False)
    filled = [index for index, line in enumerate(lines) if any(segment.text.strip() for segment in line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []


class Streaming:
    """Prints an answer as Markdown while it arrives."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._open = ""
        self._spinner = Spinner("dots", style="dim")
        self._live: Live | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if lines := _lines(console, options, self._open):
            # The cursor rests on an empty line. After a full one, an echoed ^C would wrap and spoil the next redraw.
            yield SegmentLines([*lines[-max(1, console.height - 3) :], []], new_lines=True)
        else:
            yield self._spinner

    def wait(self, label: str = "") -> None:
        """Prints what has come so far, then shows a spinner until there is more."""
        self.stop()
        self._spinner.update(text=Text(label, "dim"))
        self._live = Live(self, console=self._console, transient=True, auto_refresh=False)
        self._live.start()
        self._redraw(self._live)

    def _redraw(self, live: Live) -> None:
        """On the event loop, since rich's own timer thread can erase a block that is being printed."""
        if live is self._live:
            live.refresh()
            asyncio.get_running_loop().call_later(1 / FRAMES_PER_SECOND, self._redraw, live)

    def add(self, piece: str) -> None:
        self._open += printable(piece)
        if "\n" in piece:
            *whole, unfinished = self._open.split("\n")
            starts = [token.map[0] for token in markdown("\n".join(whole)).parsed if token.level == 0 and token.map]
            if len(starts) > 1:
                self._open = "\n".join([*whole[starts[-1] :], unfinished])
                print_blocks(self._console, "\n".join(whole[: starts[-1]]))

    def stop(self) -> None:
        rest = self._open
        self._open = ""
        if self._live:
            self._live.stop()
            self._live = None
        print_blocks(self._console, rest)
