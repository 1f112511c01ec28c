"""`parlour chat`."""

import sys
from pathlib import Path

import click

from parlour.errors import InputError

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
@click.option("--no-save", is_flag=True, help="Store nothing of the conversation.")
@click.option(
    "-f",
    "--attach",
    "attached",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Send this file with the question. It can be repeated.",
)
@click.option(
    "--user-data",
    multiple=True,
    metavar="KEY=VALUE",
    help="Add this, or a JSON object, to the userData that tools get. It can be repeated.",
)
@click.option("--trace", is_flag=True, help="Show what is sent, and each tool's arguments, result and exception.")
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
    attached: tuple[Path, ...],
    user_data: tuple[str, ...],
    trace: bool,
    folder: Path,
) -> None:
    """Talk to an agent in the terminal.

    Given a QUESTION, or text on a pipe, or both, it prints the plain answer and exits.
    """
    import asyncio

    from parlour.cli.terminal.common import Options

    if [latest, no_save, resume is not None].count(True) > 1:
        raise click.UsageError("Give only one of --continue, --resume and --no-save.")
    options = Options(None if no_save else user, agent, latest, resume, folder, attached, _user_data(user_data), trace)
    try:
        if question or not (sys.stdin and sys.stdin.isatty()):
            from parlour.cli.terminal.once import answer_once

            asyncio.run(answer_once(options, _question(" ".join(question), has_files=bool(attached))))
        else:
            from parlour.cli.terminal.interactive import Chat

            asyncio.run(Chat(options).run())
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None


def _user_data(values: tuple[str, ...]) -> dict[str, object]:
    from parlour.cli.terminal.user_data import read_user_data

    try:
        return {key: value for typed in values for key, value in read_user_data(typed).items()}
    except InputError as error:
        raise click.BadParameter(str(error), param_hint="--user-data") from None


def _question(argument: str, has_files: bool) -> str:
    from parlour.api.questions import MAX_QUESTION_CHARACTERS
    from parlour.text import decode_text

    piped = ""
    if sys.stdin and not sys.stdin.isatty():  # it is None if it was closed
        # A character takes at most four bytes, so whatever is cut off here is refused as too long.
        data = click.open_file("-", "rb").read(4 * (MAX_QUESTION_CHARACTERS + 2))
        try:
            piped = decode_text(data).replace("\r\n", "\n")
        except ValueError:
            raise click.UsageError("What came through the pipe is not text. Send a file with --attach.") from None
    text = "\n\n".join(part for part in (argument, piped) if part.strip())
    if not (text or has_files):
        raise click.UsageError("There is no question. Give one as an argument or on a pipe, or run this in a terminal.")
    return text if len(text) > MAX_QUESTION_CHARACTERS else text.rstrip()
