"""Reads the list of models that a provider publishes. Each provider adds fields of its own to OpenAI's format."""

import re
from dataclasses import dataclass
from datetime import date

import orjson

from parlour.messages import Json
from parlour.providers.learning.context_size import LISTED_FIELDS

# Most lists do not say what a model is for, but these words in a name do.
NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|transcribe|tts|realtime|audio|-live|moderation|guard|image|imagine|dall-e|sora|veo|ocr"
)


@dataclass(frozen=True)
class ListedModel:
    """What a provider's list says about one model. None means that it does not say."""

    name: str
    aliases: tuple[str, ...]
    created: int
    ends: date | None
    takes_tools: bool | None
    context_tokens: int | None
    seems_for_chat: bool
    is_from_ollama: bool


def read(listing: bytes) -> list[ListedModel]:
    """Raises one of `failures.MALFORMED` if this is no list of models."""
    content = orjson.loads(listing)
    entries = content if isinstance(content, list) else content["data"]
    return [_model(entry) for entry in entries or ()]  # an Ollama with no models sends null


def by_name(models: list[ListedModel]) -> dict[str, ListedModel]:
    """Under every name that a request may use."""
    aliases = {alias: model for model in models for alias in model.aliases}
    return aliases | {model.name: model for model in models}


def unlisted(name: str) -> ListedModel:
    """A model about which the list says nothing."""
    return _model({"id": name})


def _model(entry: Json) -> ListedModel:
    name = entry["id"].removeprefix("models/").removesuffix(":latest")  # Gemini and Ollama add these
    aliases = [entry["id"], *(entry.get("aliases") or ())]
    if name.startswith("claude-"):
        aliases.append(re.sub(r"-[0-9]{8}$", "", name))
    sizes = [entry[field] for field in LISTED_FIELDS if isinstance(entry.get(field), int)]
    return ListedModel(
        name=name,
        aliases=tuple(aliases),
        created=entry["created"] if isinstance(entry.get("created"), int) else 0,
        ends=_last_day(entry),
        takes_tools=_takes_tools(entry),
        context_tokens=next(filter(None, sizes), None),
        seems_for_chat=not NOT_FOR_CHAT.search(name.lower()),
        is_from_ollama=entry.get("owned_by") == "library",
    )


def _last_day(entry: Json) -> date | None:
    day = entry.get("shutdown_date") or entry.get("expiration_date")
    return date.fromisoformat(day[:10]) if isinstance(day, str) else None


def _takes_tools(entry: Json) -> bool | None:
    if parameters := entry.get("supported_parameters"):  # OpenRouter
        return "tools" in parameters
    capabilities = entry.get("capabilities")
    if isinstance(capabilities, dict) and "function_calling" in capabilities:  # Mistral
        return bool(capabilities["function_calling"])
    return None
