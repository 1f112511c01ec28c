"""Lets the operator choose from a list, by number or by name."""

import re

import click

from parlour.cli.terminal.common import printable
from parlour.providers.catalogue import ListedModel

PAGE = 12
MAX_NAME = 200
# Parts of the names of each provider's cheap, fast models. The newest that matches is offered first.
ECONOMICAL = {
    "openai": r"^gpt-[0-9.]+-luna$",
    "anthropic": r"haiku",
    "gemini": r"^gemini-[0-9.]+-flash$",
    "openrouter": r"^openai/gpt-[0-9.]+-luna$",
    "groq": r"gpt-oss-120b",
    "mistral": r"^mistral-small-latest$",
    "deepseek": r"flash",
    "xai": r"non-reasoning",
}


def choose(question: str, options: dict[str, str], default: str | None = None) -> str:
    """The key of the chosen option. The values are what is shown. Without a default, Enter takes the first."""
    click.secho(f"\n{question}", bold=True)
    _show(list(options.values()))
    keys = list(options)
    default_number = keys.index(default or keys[0]) + 1
    while True:
        typed = click.prompt("Number or name", default=str(default_number)).strip().lower()
        if typed in options:
            return typed
        if numbered := _numbered(typed, keys):
            return numbered
        matches = [key for key, title in options.items() if typed in title.lower()]
        if len(matches) == 1:
            return matches[0]
        click.echo(f"Type a number from 1 to {len(keys)}.")


def choose_model(provider: str, models: list[ListedModel]) -> str:
    """A name that is in no list is taken as typed, since many servers answer to more names than they list."""
    click.secho("\nWhich model?", bold=True)
    if not models:
        return text("Its name")
    names = _best_first(provider, models)
    for_chat = {model.name for model in models if model.seems_for_chat}
    matches = [name for name in names if name in for_chat] or names
    while True:
        shown = matches[:PAGE]
        _show(shown)
        if len(matches) > len(shown):
            click.echo(f"There are {len(matches) - len(shown)} more. Type part of a name to search.")
        typed = text("Number or name", default="1")
        while typed.isdecimal() and not _numbered(typed, shown):
            typed = text(f"Type a number from 1 to {len(shown)}, or a name", default="1")
        if numbered := _numbered(typed, shown):
            return numbered
        matches = [name for name in names if typed.lower() in name.lower()]
        if exact := [name for name in matches if name.lower() == typed.lower()]:
            return exact[0]
        if not matches:
            return typed


def address(question: str, default: str | None = None) -> str:
    while not re.match(r"https?://[^/\s]", typed := text(question, default), re.IGNORECASE):
        click.echo("An address begins with https:// or http://.")
    return typed


def text(question: str, default: str | None = None) -> str:
    """One line that is not blank."""
    while True:
        typed: str = click.prompt(question, default=default).strip()
        if typed and typed.isprintable() and len(typed) <= MAX_NAME:
            return typed
        click.echo(f"Type 1 to {MAX_NAME} ordinary characters.")


def _best_first(provider: str, models: list[ListedModel]) -> list[str]:
    """The economical choice, and then the newest first."""
    if provider == "gemini":  # its list has no dates, and begins with the oldest
        models = sorted(models, key=lambda model: (model.name.startswith("gemini"), model.name), reverse=True)
    names = list(dict.fromkeys(model.name for model in sorted(models, key=lambda model: -model.created)))
    pattern = ECONOMICAL.get(provider)
    economical = next((name for name in names if pattern and re.search(pattern, name)), None)
    return sorted(names, key=lambda name: name != economical)


def _show(titles: list[str]) -> None:
    for number, title in enumerate(titles, 1):
        click.echo(f"{number:>4}  {printable(title)}")


def _numbered(typed: str, names: list[str]) -> str | None:
    return {str(number): name for number, name in enumerate(names, 1)}.get(typed)
