"""`parlour chat`."""

import sys
from pathlib import Path

import click

INTERRUPTED = 130


@click.command("chat")
@click.argument("question", nargs=-1)
@click.option("-a", "--agent", help="Talk to this agent of config.json.")
@click.option("-c", "--continue", "latest", is_flag=True, help="Continue the latest conversation.")
@click.option("-r", "--resume", metavar="ID", help="Continue this conversation.")
@click.option(
    "-u",
    "--user",
    default="terminal",
    envvar="PARLOUR_USER",
    show_default=True,
    show_envvar=True,
    help="Whose conversations to use. Your Discord id gives you those that you have with the bot.",
)
@click.option("--no-save", is_flag=True, help="Store nothing.")
@click.option(
    "--files",
    "folder",
    default="parlour-files",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to save the files that tools make.",
)
def chat_command(
    question: tuple[str, ...],
    agent: str | None,
    latest: bool,
    resume: str | None,
    user: str,
    no_save: bool,
    folder: Path,
) -> None:
    """Talk to an agent in the terminal.

    Given a QUESTION, or text on a pipe, or both, it prints the plain answer and exits.
    """
    import asyncio

    from parlour.cli.terminal.common import Options

    if latest + no_save + (resume is not None) > 1:
        raise click.UsageError("Give only one of --continue, --resume and --no-save.")
    options = Options(None if no_save else user, agent, latest, resume, folder)
    try:
        if question or not sys.stdin.isatty():
            from parlour.cli.terminal.once import answer_once

            asyncio.run(answer_once(options, _question(" ".join(question))))
        else:
            from parlour.cli.terminal.interactive import Chat

            asyncio.run(Chat(options).run())
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None


def _question(argument: str) -> str:
    from parlour.api.questions import MAX_QUESTION_CHARACTERS
    from parlour.text import decode_text

    piped = ""
    if not sys.stdin.isatty():
        # A character takes at most four bytes, so whatever is cut off here is refused as too long.
        data = click.open_file("-", "rb").read(4 * (MAX_QUESTION_CHARACTERS + 2))
        try:
            piped = decode_text(data).replace("\r\n", "\n")
        except ValueError:
            raise click.UsageError("What came through the pipe is not text.") from None
    if not (text := "\n\n".join(part for part in (argument, piped) if part.strip())):
        raise click.UsageError("There is no question. Give one as an argument or on a pipe, or run this in a terminal.")
    return text if len(text) > MAX_QUESTION_CHARACTERS else text.rstrip()
