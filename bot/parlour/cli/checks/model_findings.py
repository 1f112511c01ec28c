"""What `parlour check` finds out about the agents' models."""

from collections import defaultdict
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import cast

from parlour.app.runtime import Runtime
from parlour.cli import trial
from parlour.cli.checks.finding import Finding
from parlour.config import Agent, Config
from parlour.config.schema import Embeddings
from parlour.errors import ParlourError
from parlour.providers import Prices, Providers, models_of
from parlour.providers.checking import Checker
from parlour.retrieval.local import model as local_embeddings
from parlour.storage import Database
from parlour.tools.context import Channel

# Discord's tools are offered only where there is a channel. No tool runs, so nothing is read from it.
ANY_CHANNEL = cast(Channel, SimpleNamespace(can_read_messages=True))


async def models(config: Config) -> list[Finding]:
    """Agents with the same finding share a line."""
    agents = defaultdict[Finding, list[str]](list)
    providers = Providers(config)
    checker = Checker(providers)
    try:
        for agent in config.agents_that_must_run:
            for finding in await _models_of(agent, providers, checker):
                agents[finding].append(agent.id)
        if embeddings := config.file.embeddings:
            agents[await _embeddings(embeddings, providers, checker)].append("the search of documents")
    finally:
        await providers.close()
    return [
        Finding(found.part, f"{found.text}\nUsed by {', '.join(ids)}.", found.verdict) for found, ids in agents.items()
    ]


async def _models_of(agent: Agent, providers: Providers, checker: Checker) -> list[Finding]:
    try:
        providers.validate(agent)
    except ParlourError as error:
        return [Finding("Model", str(error), "fault")]
    found = []
    for part, model in zip(("Model", "Fallback"), models_of(agent), strict=False):
        try:
            warnings = await checker.warnings(agent, model.provider, model.name)
        except ParlourError as error:
            found.append(Finding(part, trial.described(error), "fault"))
            continue
        if warnings:
            found.append(Finding(part, "\n".join(warnings), "warning"))
        else:
            found.append(Finding(part, f"{model.name} at {providers.host(model.provider)}"))
    return found


async def _embeddings(settings: Embeddings, providers: Providers, checker: Checker) -> Finding:
    """Many providers do not list their embedding models, so only the address and the key are tried."""
    try:
        if not providers.endpoint(settings.provider).is_local:
            providers.endpoint(settings.provider).require()
            await checker.models(settings.provider)
        elif "gguf" not in settings.model.lower():
            local_embeddings.require_extra()
    except ParlourError as error:
        return Finding("Model", trial.described(error), "fault")
    model = settings.model or local_embeddings.DEFAULT_MODEL
    return Finding("Model", f"{model} at {providers.host(settings.provider)}")


async def prices(config: Config) -> list[Finding]:
    return [Finding("Price", warning, "warning") for warning in await Prices(config).review(config)]


async def answers(config: Config, database: Database) -> AsyncIterator[Finding]:
    """One real call for each agent, with its tools."""
    warnings: list[str] = []
    runtime = Runtime(config, database, Providers(config, warn=warnings.append), stores=False)
    try:
        for agent in config.agents.values():
            try:
                runtime.validate(agent)
                tools = await runtime.toolbox.for_agent(agent, ANY_CHANNEL)
                yield Finding("Answer", f"{agent.id}: {await trial.ask(runtime.runner, agent, tools)}")
            except ParlourError as error:
                yield Finding("Answer", f"{agent.id}: {trial.described(error)}", "fault")
            while warnings:
                yield Finding("Answer", warnings.pop(0), "warning")
    finally:
        await runtime.close()
        await runtime.providers.close()
