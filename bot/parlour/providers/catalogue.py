"""Judges a model's name by the list that its provider publishes."""

from datetime import date, timedelta

import orjson

from parlour.config.agents import DEFAULT_MODEL
from parlour.config.loading import suggestion
from parlour.providers.endpoints import Endpoint
from parlour.providers.failures import Cause, Failure

NOTICE = timedelta(days=120)


def shutdown_dates(listing: bytes) -> dict[str, date | None]:
    """By the name that a request would use: Gemini lists `models/name`, and Ollama `name:latest`."""
    dates = {}
    for model in orjson.loads(listing)["data"]:
        ends = date.fromisoformat(model["shutdown_date"][:10]) if model.get("shutdown_date") else None
        dates[model["id"]] = dates[model["id"].removeprefix("models/").removesuffix(":latest")] = ends
    return dates


def review(endpoint: Endpoint, model: str, listed: dict[str, date | None]) -> str | None:
    """A warning, or None. Raises Failure when the model is sure not to answer."""
    if endpoint.is_local or endpoint.name == "azureai" or endpoint.on_azure:
        return None  # the list has no file names, and no names of deployments
    if model not in listed:
        if endpoint.on_openai:
            raise Failure(Cause.MODEL)
        # Many servers answer to names that they do not list.
        return f'{endpoint.host} does not list the model "{model}".{suggestion(model, listed)}'
    ends = listed[model]
    if ends and ends <= date.today():
        raise Failure(Cause.RETIRED)
    if ends and ends <= date.today() + NOTICE:
        return f'The model "{model}" shuts down on {ends}. Change it before then, for example to "{DEFAULT_MODEL}".'
    return None
