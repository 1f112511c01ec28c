"""Asks for a provider, its key and a model, tries them with a real question, and writes the config."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from parlour.cli import credentials, trial
from parlour.cli.first_run import menus
from parlour.cli.first_run.choice import Choice
from parlour.config import Config, config_path, load_config, starter
from parlour.config.loading import exported_variables
from parlour.config.providers import PRESETS
from parlour.conversations.turns.runner import TurnRunner
from parlour.engine import Engine
from parlour.errors import ParlourError, SetupError
from parlour.providers import Providers
from parlour.providers.catalogue import ListedModel
from parlour.providers.checking import Checker
from parlour.tools import Toolbox

OTHER = "other"
OTHER_KEY = "OTHER_API_KEY"
PROVIDERS = {name: preset.title for name, preset in PRESETS.items()} | {OTHER: "Another OpenAI-compatible server"}
AFTER_FAILURE = {
    "model": "Choose a model again",
    "provider": "Choose the provider and its key again",
    "keep": "Keep this choice, and fix it later",
}

T = TypeVar("T")


def ask_and_save() -> None:
    path = config_path()
    config = load_config(path if path.exists() else starter.folder() / "config.json")
    click.echo("Welcome to Parlour. A few questions set it up. Ctrl-C stops, and changes nothing.")
    exported = exported_variables()
    choice = _Questions(config).until_settled()
    choice.save(path)
    click.echo(f"\nSaved in {path}: {choice.model} at {choice.provider}.")
    if choice.variables:
        click.echo(f"Saved in {credentials.env_file()}: {', '.join(choice.variables)}.")
    for name in exported & choice.variables.keys():
        click.secho(
            f"Your environment also sets {name}, and wins over .env. Unset it before the next start.", fg="yellow"
        )
    click.echo()


class _Questions:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tried: list[str] = []

    def until_settled(self) -> Choice:
        while True:
            choice = self._provider()
            try:
                models = self._call(choice, _models)
            except ParlourError as error:
                click.secho(trial.described(error), fg="red")
                continue
            if self._settle_model(choice, models):
                return choice

    def _provider(self) -> Choice:
        """What the environment already holds is used the first time. The second time, it is asked for."""
        last = next(reversed(self._tried), None)
        choice = Choice(menus.choose("Which provider runs the model?", PROVIDERS, default=last))
        is_retry = choice.provider in self._tried
        self._tried.append(choice.provider)
        if choice.provider == OTHER:
            _ask_for_other(choice)
        else:
            _ask_for_preset(choice, is_retry)
        return choice

    def _settle_model(self, choice: Choice, models: list[ListedModel]) -> bool:
        """False if the operator wants to choose the provider again."""
        while True:
            choice.model = menus.choose_model(choice.provider, models)
            click.echo(f'\nAsking {choice.model}: "{trial.QUESTION}"')
            try:
                self._call(choice, self._try)
                return True
            except ParlourError as error:
                click.secho(trial.described(error), fg="red")
            step = menus.choose("What now?", AFTER_FAILURE)
            if step != "model":
                return step == "keep"

    async def _try(self, providers: Providers, choice: Choice) -> None:
        agent = self._config.default_agent.model_copy(update={"provider": choice.provider, "model": choice.model})
        warnings = await Checker(providers).warnings(agent, choice.provider, choice.model)
        runner = TurnRunner(Engine(providers), Toolbox(Config(self._config.path)))
        without_tools = agent.model_copy(update={"tools": (), "code": False})  # so that the answer is a text to show
        click.secho(await trial.ask(runner, without_tools), fg="green")
        for warning in warnings:
            click.secho(warning, fg="yellow")

    def _call(self, choice: Choice, work: Callable[[Providers, Choice], Awaitable[T]]) -> T:
        """Each call has an event loop of its own, so that Ctrl-C at a question works as usual."""

        async def run() -> T:
            providers = Providers(choice.applied_to(self._config))
            try:
                return await work(providers, choice)
            finally:
                await providers.close()

        return asyncio.run(run())


def _ask_for_preset(choice: Choice, is_retry: bool) -> None:
    preset = PRESETS[choice.provider]
    if preset.url_variable and choice.provider != "openai":
        address = os.environ.get(preset.url_variable, "").strip() or preset.url
        if is_retry or not address:
            ask = menus.text if choice.provider == "ollama" else menus.address  # OLLAMA_HOST needs no scheme
            choice.set_variable(preset.url_variable, ask(f"The address of {preset.title}", address or None))
    if not preset.key_variable:
        return
    if os.environ.get(preset.key_variable, "").strip() and not is_retry:
        click.echo(f"Using the key in {preset.key_variable}.")
        return
    click.echo(f"Get a key at {preset.key_page}")
    choice.set_variable(preset.key_variable, credentials.paste(preset.key_variable))


def _ask_for_other(choice: Choice) -> None:
    choice.entry = {"baseUrl": menus.address("Its address, such as http://localhost:8000/v1")}
    if click.confirm("Does it need a key?"):
        choice.entry["keyEnv"] = OTHER_KEY
        choice.set_variable(OTHER_KEY, credentials.paste(OTHER_KEY))


async def _models(providers: Providers, choice: Choice) -> list[ListedModel]:
    """Empty where the operator must type the name."""
    endpoint = providers.endpoint(choice.provider)
    endpoint.require()
    click.echo(f"Asking {endpoint.url} for its models…")
    models = await Checker(providers).models(choice.provider) or []
    if choice.provider == "ollama" and not models:
        raise SetupError("Ollama has no models yet. Download one, for example with `ollama pull qwen3:8b`.")
    if choice.provider == "azureai":
        click.echo("On Azure, the model's name is the name of your deployment.")
        return []
    return models
