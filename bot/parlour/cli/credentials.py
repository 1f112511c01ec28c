"""The Discord token and the providers' keys: what is missing is asked for, and kept in .env."""

import os
import sys
from pathlib import Path

import click
from dotenv import set_key

from parlour.config import Config, env_files, read_text
from parlour.errors import SetupError
from parlour.providers import Providers, models_of

TOKEN = "DISCORD_TOKEN"
TOKEN_SOURCE = "Get it at https://discord.com/developers/applications, under Bot > Reset Token."


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def ensure(config: Config) -> str:
    """The token, once it and every agent's key are set. Only on a terminal does it ask for them."""
    providers = Providers(config)
    if can_ask():
        if not os.environ.get(TOKEN, "").strip():
            _ask(TOKEN, f"Parlour needs your bot's token. {TOKEN_SOURCE}")
        for agent in config.agents_that_must_run:
            for model in models_of(agent):
                if variable := providers.key_variable(model.provider):
                    _ask(variable, f'The agent "{agent.id}" needs a key for {providers.host(model.provider)}.')
    found = token()
    for agent in config.agents_that_must_run:
        providers.validate(agent)
    return found


def token() -> str:
    """Raises SetupError if there is none that could be sent."""
    if not (found := os.environ.get(TOKEN, "").strip()):
        raise SetupError(
            f"{TOKEN} is not set. {TOKEN_SOURCE} Put it in {env_file()}, or try `parlour demo` without one."
        )
    if not _is_sendable(found):
        raise SetupError(f"{TOKEN} holds a character that no token has. Copy it into {env_file()} again.")
    return found


def _is_sendable(secret: str) -> bool:
    return bool(secret) and secret.isascii() and secret.isprintable()


def env_file() -> Path:
    """The .env that is read first, or else the one to create, beside the config."""
    return next(filter(Path.is_file, env_files()), env_files()[-1])


def _ask(variable: str, reason: str) -> None:
    click.echo(reason, err=True)
    save(variable, paste(variable))
    click.echo(f"Saved in {env_file()}.\n", err=True)


def paste(variable: str) -> str:
    """Asks for a secret without showing it."""
    while True:
        secret: str = click.prompt(f"Paste {variable} (it stays hidden)", hide_input=True).strip()
        if _is_sendable(secret):
            return secret
        click.echo("That is empty, or holds a character that cannot be part of it.", err=True)


def save(variable: str, value: str) -> None:
    """Sets it for this process, and in a .env that only its owner can read."""
    path = env_file()
    try:
        path.touch(mode=0o600)
        path.chmod(0o600)
        if (content := read_text(path).encode()) != path.read_bytes():
            path.write_bytes(content)  # set_key reads only UTF-8
        set_key(path, variable, value, follow_symlinks=True)
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}. Set {variable} in the environment.") from None
    os.environ[variable] = value
