"""Finds out whether a provider can run an agent, by requests that cost nothing."""

import re
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

import orjson

from parlour.config import Agent
from parlour.config.agents import DEFAULT_MODEL
from parlour.config.loading import suggestion
from parlour.errors import Fault, ProviderError, SetupError
from parlour.messages import Json, estimate_tokens
from parlour.providers import catalogue
from parlour.providers.catalogue import ListedModel
from parlour.providers.endpoints import Endpoint
from parlour.providers.faults.failures import MALFORMED, Cause, Failure
from parlour.providers.service import Providers

NOTICE = timedelta(days=120)
NOT_THERE = (404, 405, 410, 501)
ROUTING_SUFFIX = re.compile(r":(nitro|floor|online|exacto)$")  # OpenRouter takes these after any model's name


class Checker:
    """Reads each provider's list once, however many agents use it."""

    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        self._lists: dict[str, list[ListedModel] | None] = {}

    async def models(self, provider: str) -> list[ListedModel] | None:
        """None if the provider has no list. Raises ProviderError if it refuses the key or does not answer."""
        if provider not in self._lists:
            listing = await self._listing(self._providers.endpoint(provider))
            self._lists[provider] = None
            with suppress(*MALFORMED):
                self._lists[provider] = catalogue.read(listing)
        return self._lists[provider]

    async def warnings(self, agent: Agent, provider: str, model: str) -> list[str]:
        """What may go wrong. Raises ProviderError or SetupError if the model is sure not to answer."""
        endpoint = self._providers.endpoint(provider)
        if endpoint.is_local:
            await self._providers.get(provider, "/models", model)  # starts its server
            return []
        models = await self.models(provider)
        if models is None:
            return [f"{endpoint.host} has no list of models, so nothing was checked. Its address often ends in /v1."]
        if provider == "azureai" or endpoint.on_azure:
            return []  # its list has no names of deployments

        known = catalogue.by_name(models)
        listed = known.get(model) or known.get(ROUTING_SUFFIX.sub("", model))
        if provider == "ollama" or any(each.is_from_ollama for each in models):
            listed = await self._on_ollama(endpoint, model, known)
        if not listed:
            if endpoint.on_openai:
                raise Failure(Cause.MODEL).explain(provider, model)
            # Many servers answer to names that they do not list.
            return [f'{endpoint.host} does not list the model "{model}".{suggestion(model, known)}']
        found = (_retirement(endpoint, listed), _lack_of_tools(agent, listed), _lack_of_room(agent, listed))
        return [warning for warning in found if warning]

    async def _listing(self, endpoint: Endpoint) -> bytes:
        is_paged = (endpoint.settings.api or endpoint.preset.api) == "messages"
        try:
            if endpoint.name == "openrouter" or endpoint.host == "openrouter.ai":
                await _optional(self._providers.get(endpoint.name, "/key"))  # its list is public, and takes any key
            return await _optional(self._providers.get(endpoint.name, "/models?limit=1000" if is_paged else "/models"))
        except ProviderError as error:
            if error.fault is not Fault.DOWN or (error.call and error.call.status):
                raise
            advice = "Check its address and this machine's network."
            if endpoint.name == "ollama":
                advice = "Start it with `ollama serve`, or correct its address (OLLAMA_HOST)."
            message = f'The provider "{endpoint.name}" does not answer at {endpoint.host}. {advice}'
            raise ProviderError(message, error.fault, error.call) from None

    async def _on_ollama(self, endpoint: Endpoint, model: str, known: dict[str, ListedModel]) -> ListedModel:
        """What Ollama's own API adds to its list."""
        root = endpoint.url.removesuffix("/v1")
        shown = await _optional(self._providers.post(endpoint.name, f"{root}/api/show", {"model": model}, model))
        if not (shown or model in known):
            raise SetupError(
                f'Ollama has no model "{model}".{suggestion(model, known)} To download it, run `ollama pull {model}`.'
            )
        listed = known.get(model) or catalogue.unlisted(model)
        with suppress(*MALFORMED):
            listed = _with_details(listed, orjson.loads(shown))
            # Only loading a model shows whether it fits in memory, and how much context the server gives it.
            load = {"model": model, "stream": False}
            await _optional(self._providers.post(endpoint.name, f"{root}/api/generate", load, model))
            loaded = await _optional(self._providers.get(endpoint.name, f"{root}/api/ps"))
            for entry in orjson.loads(loaded)["models"]:
                if entry["name"] in (model, *listed.aliases):
                    listed = replace(listed, context_tokens=int(entry["context_length"]))
        return listed


async def _optional(request: Awaitable[bytes]) -> bytes:
    """The response, which is empty if the server has no such thing."""
    try:
        return await request
    except ProviderError as error:
        if error.call and error.call.status in NOT_THERE:
            return b""
        raise


def _with_details(listed: ListedModel, shown: Json) -> ListedModel:
    trained = [size for name, size in (shown.get("model_info") or {}).items() if name.endswith(".context_length")]
    chosen = re.findall(r"^num_ctx\s+([0-9]+)", shown.get("parameters") or "", re.MULTILINE)
    listed = replace(listed, context_tokens=min(map(int, trained + chosen), default=None))
    if not (capabilities := shown.get("capabilities")):
        return listed
    if "completion" not in capabilities:
        raise SetupError(f'The model "{listed.name}" cannot write answers. Choose a chat model.')
    return replace(listed, takes_tools="tools" in capabilities)


def _retirement(endpoint: Endpoint, listed: ListedModel) -> str | None:
    if not listed.ends or listed.ends > date.today() + NOTICE:
        return None
    successor = f', for example to "{DEFAULT_MODEL}"' if endpoint.may_reach_openai else ""
    if listed.ends <= date.today():
        raise SetupError(f'The model "{listed.name}" was retired on {listed.ends}. Change it{successor}.')
    return f'The model "{listed.name}" shuts down on {listed.ends}. Change it before then{successor}.'


def _lack_of_tools(agent: Agent, listed: ListedModel) -> str | None:
    if listed.takes_tools is False and (agent.tools or agent.code or agent.retrieval is True):
        return (
            f'The model "{listed.name}" cannot use tools, so it answers without them. Choose a model that can, or '
            'remove the agent\'s "tools", "code" and "retrieval".'
        )
    return None


def _lack_of_room(agent: Agent, listed: ListedModel) -> str | None:
    if not (room := listed.context_tokens):
        return None
    prompt = estimate_tokens(agent.prompt + agent.chat_description)
    has = f'The model "{listed.name}" has a context of {room:,} tokens'
    if prompt >= room:
        raise SetupError(f"{has}, but the prompt alone takes about {prompt:,}. Shorten it, or choose another model.")
    if agent.conversation_max_tokens + agent.response_tokens > room:
        advice = " To give it more, start Ollama with OLLAMA_CONTEXT_LENGTH set." if listed.is_from_ollama else ""
        return f"{has}, which is less than conversationMaxTokens plus responseTokens. It forgets sooner.{advice}"
    return None
