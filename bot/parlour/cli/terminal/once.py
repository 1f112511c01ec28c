"""One question, for scripts: the answer alone goes to standard output."""

import sys
from contextlib import aclosing

import click

from parlour.api.manager import ConversationManager
from parlour.cli.terminal.common import Options, footnotes, index_documents, open_conversation, printable
from parlour.messages import ToolCall
from parlour.tools import Tool


async def answer_once(options: Options, question: str) -> None:
    manager = ConversationManager(options.user, approve=_unless_guarded)
    await open_conversation(manager, options)
    manager.add_message(question)
    await index_documents(manager, _say)
    last = "\n"
    try:
        async with aclosing(manager.stream()) as pieces:
            async for last in pieces:
                # A pipe gets UTF-8, since Windows would give it a code page that has no emoji.
                click.echo(printable(last) if sys.stdout.isatty() else last.encode(errors="replace"), nl=False)
    finally:
        if not last.endswith("\n"):
            click.echo()

    answer = manager.last_answer
    assert answer
    for note in await footnotes(answer, options.folder):
        _say(note)
    if answer.finish_reason == "content_filter" or not (answer.text.strip() or answer.files):
        raise click.exceptions.Exit(1)


async def _unless_guarded(tool: Tool, call: ToolCall) -> bool:
    if tool.approval:
        _say(f"{tool.name} was not run: it needs approval, which only the interactive chat can ask for.")
    return not tool.approval


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
