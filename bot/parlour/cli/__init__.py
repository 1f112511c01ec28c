"""The `parlour` command.

Each subcommand is a `click.command` in a module of its own, listed in `COMMANDS`. All of those modules load for
`--help`, so they import what is heavy (asyncio, the config, the store, the SDKs) inside their functions.
"""

from typing import Any

import click

from parlour.cli.backup import backup, move, restore
from parlour.cli.chat import chat_command
from parlour.cli.check import check
from parlour.cli.demo import demo
from parlour.cli.eval import eval_command
from parlour.cli.explain import explain, with_reference
from parlour.cli.init import init
from parlour.cli.privacy import privacy
from parlour.cli.run import run
from parlour.cli.search import search
from parlour.cli.user_files import export_command, import_command
from parlour.errors import ParlourError

COMMANDS: list[click.Command] = [
    run,
    demo,
    init,
    check,
    explain,
    chat_command,
    eval_command,
    search,
    export_command,
    import_command,
    privacy,
    backup,
    restore,
    move,
]


class _Parlour(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ParlourError as error:
            raise click.ClickException(with_reference(error)) from None


@click.group(cls=_Parlour, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="parlour", prog_name="parlour")
def main() -> None:
    """Private, saved conversations with AI agents, in Discord and the terminal."""
    from parlour.config import load_environment

    load_environment()
