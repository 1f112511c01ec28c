"""The models that `admins.models` offers to servers' agents."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, model_validator

from parlour.config.agents import FOR_ADMINS, OPERATOR_ONLY, Agent, Defaults
from parlour.config.base import Name, Strict
from parlour.config.declaring import OperatorOnly
from parlour.config.providers import Api
from parlour.messages import Json


class AdminModel(Strict):
    """An entry of `admins.models`. A plain name is a model of the provider in `defaults`."""

    model: Name = Field(description="The model's name at its provider.")
    provider: Name | None = Field(default=None, description="Unset, the provider of `defaults`.")
    api: Api | None = Field(default=None, description="As for an agent.")
    fallback_model: Name | None = Field(default=None, description="As for an agent.")
    fallback_provider: Name | None = Field(default=None, description="As for an agent.")
    reasoning_effort: Name | None = Field(default=None, description="As for an agent.")
    extra_body: Json = Field(default={}, description="As for an agent.")

    @model_validator(mode="wrap")
    @classmethod
    def _from_name(cls, data: Any, validate: Any) -> Any:
        if isinstance(data, str):  # never split, since names often hold a slash or a colon
            data = {"model": data}
        return validate(data)


def blank_agents(defaults: Defaults, entries: Sequence[AdminModel] | None) -> list[Agent]:
    """For each model on offer, a server's agent as it is before an admin has set anything."""
    entries = entries or [AdminModel(model=defaults.model)]
    offered = {(entry.provider or defaults.provider, entry.model) for entry in entries}
    offers_fallback = (defaults.fallback_provider or defaults.provider, defaults.fallback_model) in offered
    agents = []
    for entry in entries:
        values = _inherited(defaults, entry)
        own = entry.model_dump(exclude_unset=True, exclude={"provider"})
        if not offers_fallback or own.keys() & {"fallback_model", "fallback_provider"}:
            values |= {"fallback_model": None, "fallback_provider": None}
        agents.append(Agent.model_validate(values | own | {"id": f"{entry.model} (for admins)"}))
    return agents


def _inherited(defaults: Defaults, entry: AdminModel) -> dict[str, Any]:
    provider = entry.provider or defaults.provider
    rules = {OperatorOnly.INHERITED}
    if provider == defaults.provider:
        rules.add(OperatorOnly.INHERITED_ON_SAME_PROVIDER)
        if entry.model == defaults.model:
            rules.add(OperatorOnly.INHERITED_ON_SAME_MODEL)
    names = [name for name, rule in OPERATOR_ONLY.items() if rule in rules]
    names += [name for name, rule in FOR_ADMINS.items() if rule.inherited]
    return {name: getattr(defaults, name) for name in names} | {"provider": provider}
