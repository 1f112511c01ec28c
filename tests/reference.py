"""Writes docs/reference.md from the config's declarations and the commands: `python -m tests.reference`."""

import asyncio
import json
import tempfile
from pathlib import Path
from typing import get_args

import click

from parlour.cli import main
from parlour.config import Config, Strict
from parlour.config.agents import FOR_ADMINS, AgentEntry, AgentSettings, Defaults
from parlour.config.schema import ConfigFile
from parlour.discord.bot import Bot
from parlour.discord.cogs import COGS
from parlour.storage import Database

PAGE = Path(__file__).parents[1] / "docs/reference.md"
SLASH_COMMAND = 1
SUBCOMMAND = 1

INTRODUCTION = """\
<!-- Written by `python -m tests.reference`. Change the descriptions in the code, then run it. -->

# Reference

Every key of `config.json`, and every command. The environment's variables are in
[setting up](setup.md#files-and-variables).

## config.json

Every key is optional unless it says otherwise, but the bot needs one agent. Paths are relative to the file.
An unknown key is an error.
"""
NOTES = {
    "providers": "The providers that need no declaring take these too.",
    "prices": "Tokens are priced in dollars per million. Where tokens are free, so is whatever is unset.",
    "limits": "`null` lifts one. Days end at midnight UTC.",
    "admins.models": "A plain name stands for `model` alone. See [what admins may use](limits.md#what-admins-may-use).",
    "admins": "Their agents cannot exceed the token limits of `defaults`. See [the guide for admins](admin.md).",
}


def table(heading, note, columns, rows):
    lines = [f"### {heading}", ""]
    if note:
        lines += [note, ""]
    lines.append("| " + " | ".join(columns) + " |")
    lines.append("|---" * len(columns) + "|")
    lines += [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows]
    return "\n".join(lines) + "\n"


def key_row(field):
    keys = getattr(field.validation_alias, "choices", [field.validation_alias])
    if field.is_required():
        default = "Required"
    elif field.default_factory or field.default in (None, "", (), {}):
        default = ""
    else:
        default = f"`{json.dumps(field.default)}`"
    return [", ".join(f"`{key}`" for key in keys), default, field.description or ""]


def key_table(heading, part, note="", without=()):
    rows = [key_row(field) for name, field in part.model_fields.items() if name not in without]
    return table(heading, note, ["Key", "Default", "Meaning"], rows)


def agent_table():
    def admins_may(name):
        if name not in FOR_ADMINS:
            return "No"
        if FOR_ADMINS[name].offered is not None or name in ("model", "tools"):
            return "If offered"
        return "Yes"

    rows = [[*key_row(field), admins_may(name)] for name, field in AgentSettings.model_fields.items()]
    note = "These go in `defaults`, or in an entry of `models`. The last column is about servers' own agents."
    return table("Agent settings", note, ["Key", "Default", "Meaning", "Admins may set it"], rows)


def part_in(annotation):
    """The part of the config that a type holds, however deeply it is wrapped."""
    if isinstance(annotation, type) and issubclass(annotation, Strict):
        return annotation
    return next(filter(None, map(part_in, get_args(annotation))), None)


def sections(parent=ConfigFile, prefix=""):
    """The key, heading and class of every part below `parent`, except the agents'."""
    for field in parent.model_fields.values():
        part = part_in(field.annotation)
        if part and not issubclass(part, AgentSettings):
            key = prefix + field.alias
            is_one = field.annotation in (part, part | None)
            yield key, f"`{key}`" if is_one else f"An entry of `{key}`", part
            yield from sections(part, f"{key}.")


def config_tables():
    yield key_table("Top level", ConfigFile)
    yield agent_table()
    yield key_table("Only in `defaults`", Defaults, without=AgentSettings.model_fields)
    yield key_table("Only in an entry of `models`", AgentEntry, without=AgentSettings.model_fields)
    for key, heading, part in sections():
        yield key_table(heading, part, NOTES.get(key, ""))


def discord_rows(command, name, audience=""):
    if command.get("default_member_permissions"):
        audience = "Admins: "
    options = command.get("options", [])
    if options and options[0]["type"] == SUBCOMMAND:
        for subcommand in options:
            yield from discord_rows(subcommand, f"{name} {subcommand['name']}", audience)
        return
    words = [option["name"] if option.get("required") else f"[{option['name']}]" for option in options]
    yield [f"`{' '.join([name, *words])}`", f"{audience}{command['description']}."]


async def discord_table():
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/reference.db")
        async with Bot(Config(Path(folder, "config.json")), database) as bot:
            for cog in COGS:
                await bot.add_cog(cog(bot))
            commands = [command.to_dict(bot.tree) for command in bot.tree.get_commands()]
        database.close()
    rows = []
    for command in commands:
        if command["type"] == SLASH_COMMAND:
            rows += discord_rows(command, f"/{command['name']}")
        else:
            rows.append([f"`{command['name']}`", "In a message's Apps menu."])
    return table("In Discord", "", ["Command", "Does"], rows)


def terminal_rows(command, name):
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from terminal_rows(command.get_command(context, word), f"{name} {word}")
        return
    words = [name]
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            words.append(max(parameter.opts, key=len))
        elif parameter.required:
            words.append(parameter.human_readable_name)
        else:
            words.append(f"[{parameter.human_readable_name}]")
    yield [f"`{' '.join(words)}`", command.get_short_help_str(limit=200)]


async def render():
    note = "`--help` after any of them explains its options."
    terminal = table("In the terminal", note, ["Command", "Does"], terminal_rows(main, "parlour"))
    return "\n".join([INTRODUCTION, *config_tables(), "## Commands\n", await discord_table(), terminal])


if __name__ == "__main__":
    PAGE.write_text(asyncio.run(render()), encoding="utf-8")
