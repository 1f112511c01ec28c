"""What the interactive chat prints: answers, notes and tables."""

from collections.abc import Sequence

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from parlour.cli.terminal.common import plain_console, printable
from parlour.cli.terminal.streaming import Streaming, print_blocks


class Screen:
    """The terminal above the prompt. `answer` shows the one that is arriving."""

    def __init__(self) -> None:
        self.console = plain_console()
        self.answer = Streaming(self.console)

    def note(self, text: str, style: str = "dim") -> None:
        self.console.print(Text(f"{printable(text)}\n", style))

    def trace(self, text: str) -> None:
        """Prints it under what there is of the answer. A long line keeps its indentation when it wraps."""
        self.answer.wait()
        for line in printable(text).splitlines():
            words = line.lstrip(" ")
            indent = min(len(line) - len(words), self.console.width // 2)
            self.console.print(Padding(Text(words, "dim" if indent else "magenta"), (0, 0, 0, indent), expand=False))
        self.console.print()

    def messages(self, messages: Sequence[dict[str, str]]) -> None:
        for message in messages:
            if message["role"] == "user":
                self.console.print(Text.assemble(("› ", "bold cyan"), (printable(message["content"]), "bold"), "\n"))
            else:
                print_blocks(self.console, message["content"])

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """A row has a mark, a name, a text and, if it likes, a remark."""
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", no_wrap=True)
        table.add_column(style="bold", no_wrap=True)
        table.add_column(overflow="fold")
        table.add_column(style="dim", no_wrap=True)
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self.console.print(table)
        self.console.print()
