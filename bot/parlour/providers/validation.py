"""Finds what is wrong with an agent's model settings, without the network."""

from collections.abc import Callable, Iterator

from parlour.config import Agent, Config
from parlour.errors import SetupError
from parlour.messages import Json
from parlour.providers.apis import ADAPTERS
from parlour.providers.endpoints import Endpoint
from parlour.providers.local import server
from parlour.providers.request import models_of

# Names are compared without case or underscores, because some servers read them so.
LIMITS = {
    *("store", "n", "bestof", "candidatecount", "maxtoolcalls"),
    *("maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "npredict", "numpredict"),
}
OWN_FIELDS = {
    *("model", "messages", "input", "prompt", "system", "instructions", "tools", "stream", "streamoptions"),
    *("background", "conversation", "previousresponseid"),  # each makes the provider store the conversation
}
# Servers and proxies look for limits in these objects too.
NESTED = {"options", "extrabody", "generationconfig", "google"}


def validate_agent(agent: Agent, config: Config, endpoint_of: Callable[[str], Endpoint]) -> None:
    """Raises SetupError."""
    for model in models_of(agent):
        endpoint = endpoint_of(model.provider)
        if endpoint.is_local:
            server.require(config.folder, endpoint.settings, [model.name])
        else:
            endpoint.require()
    where = f"{config.path}: models.{agent.id}"
    _check_tools(agent, endpoint_of(agent.provider), where)
    _check_extra_body(agent.extra_body, where)


def _check_tools(agent: Agent, endpoint: Endpoint, where: str) -> None:
    api = endpoint.api(agent)
    if agent.code == "hosted" and not endpoint.has_hosted_tools(agent):
        raise SetupError(
            f'{where}.code: hosted tools need OpenAI or Azure with "api": "responses", but this '
            f'agent uses "{agent.provider}" with "{api}". Change that, or remove the setting.'
        )
    calls_tools = agent.tools or agent.code or agent.retrieval is True or agent.web_search or agent.image_generation
    if calls_tools and not ADAPTERS[api].takes_tools:
        raise SetupError(
            f'{where}: "api": "{api}" cannot call tools. Use "chat", or remove "tools", "code", "retrieval", '
            '"webSearch" and "imageGeneration".'
        )


def _check_extra_body(extra_body: Json, where: str) -> None:
    if path := next(_forbidden(extra_body, LIMITS | OWN_FIELDS), None):
        raise SetupError(
            f'{where}.extraBody: "{path}" cannot be set here. Parlour sets the model, the conversation, "store" and '
            'the limits itself. Remove it. To allow longer answers, set "responseTokens".'
        )


def _forbidden(fields: Json, names: set[str]) -> Iterator[str]:
    for name, value in fields.items():
        plain_name = name.strip().casefold().replace("_", "")
        if plain_name in names:
            yield name
        elif plain_name in NESTED and isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _forbidden(value, LIMITS))
