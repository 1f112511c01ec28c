"""One question, for scripts: the answer alone goes to standard output."""

import sys
from contextlib import aclosing, redirect_stdout

import click

from parlour.api.manager import ConversationManager
from parlour.cli.terminal.common import Options, footnotes, index_documents, open_conversation, printable
from parlour.cli.terminal.trace import PrintedTrace
from parlour.errors import ParlourError
from parlour.messages import ToolCall
from parlour.tools import Tool


class _Output:
    """Keeps a remark on standard error from landing in the middle of a line of the answer."""

    def __init__(self) -> None:
        self._stdout = sys.stdout
        self._is_line_open = False

    def answer(self, piece: str) -> None:
        if self._stdout.isatty():
            click.echo(printable(piece), self._stdout, nl=False)
        else:  # a pipe gets UTF-8, since Windows would give it a code page that has no emoji
            click.echo(piece.encode(errors="replace"), self._stdout, nl=False)
        if piece:
            self._is_line_open = not piece.endswith("\n")

    def say(self, text: str) -> None:
        if self._is_line_open and self._stdout.isatty():
            click.echo(err=True)
            self._is_line_open = False
        click.echo(printable(text), err=True)

    def end_answer(self) -> None:
        if self._is_line_open:
            self.answer("\n")


async def answer_once(options: Options, question: str) -> None:
    output = _Output()
    with redirect_stdout(sys.stderr):  # what a tool prints is no part of the answer
        await _answer(options, question, output)


async def _answer(options: Options, question: str, output: _Output) -> None:
    async def unless_guarded(tool: Tool, call: ToolCall) -> bool:
        if tool.approval:
            output.say(f"{tool.name} was not run: it needs approval, which only the interactive chat can ask for.")
        return not tool.approval

    manager = ConversationManager(
        options.user, approve=unless_guarded, user_data=options.user_data, summarize=options.user is not None
    )
    if options.is_traced:
        manager.trace = PrintedTrace(output.say)
    await open_conversation(manager, options)
    manager.add_message(question, options.attached)
    await index_documents(manager, output.say)
    try:
        async with aclosing(manager.stream()) as pieces:
            async for piece in pieces:
                output.answer(piece)
    except ParlourError as error:
        if isinstance(manager.trace, PrintedTrace):
            manager.trace.failed(error)
        raise
    finally:
        output.end_answer()

    answer = manager.last_answer
    assert answer
    for note in await footnotes(answer, options.folder):
        output.say(note)
    await manager.wait_for_summary()
    if answer.finish_reason == "content_filter" or not (answer.text.strip() or answer.files):
        raise click.exceptions.Exit(1)
