"""The calls that are not streamed: embeddings, transcription and images. Each function makes one attempt."""

import base64
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urljoin

import orjson

from parlour.messages import File, estimate_tokens
from parlour.providers.apis.usage_fields import first_count, reported_cost
from parlour.providers.faults.failures import Cause, Failure
from parlour.usage import Charge, Usage

if TYPE_CHECKING:
    from parlour.providers.connection import Connection


async def embed(model: str, texts: list[str], connection: "Connection") -> tuple[list[list[float]], Usage]:
    answer = orjson.loads(await connection.post("/embeddings", {"model": model, "input": texts}))
    vectors = [item["embedding"] for item in sorted(answer["data"], key=lambda item: item.get("index", 0))]
    if len(vectors) != len(texts) or not all(isinstance(vector[0], int | float) for vector in vectors):
        raise Failure(Cause.GARBLED)
    reported = answer.get("usage") or {}
    tokens = first_count(reported, "prompt_tokens") or sum(map(estimate_tokens, texts))
    return vectors, Usage(input=tokens, dollars=reported_cost(reported))


async def transcribe(model: str, audio: File, charge: Charge, connection: "Connection") -> str:
    """Corrects `charge` with the length and the cost, where the server reports them."""
    answer = orjson.loads(await connection.upload("/audio/transcriptions", {"model": model}, audio))
    reported = answer.get("usage") or {}
    charge.used = replace(charge.used, dollars=reported_cost(reported))
    seconds = reported.get("seconds") or reported.get("prompt_audio_seconds") or answer.get("duration")
    if isinstance(seconds, int | float) and seconds > 0:
        charge.used = replace(charge.used, audio_seconds=seconds)
    text: str = answer["text"]
    return text.strip()


async def generate_image(model: str, prompt: str, charge: Charge, connection: "Connection") -> bytes | str:
    """The image, or its address. No format is asked for, because OpenAI's own models refuse that field."""
    body = {"model": model, "prompt": prompt, "n": 1}
    answer = orjson.loads(await connection.post("/images/generations", body, slow=True))
    charge.used = replace(charge.used, dollars=reported_cost(answer.get("usage") or {}))
    image = answer["data"][0]
    if encoded := image.get("b64_json"):
        return base64.b64decode(encoded.rpartition(",")[2])
    address: str = image["url"]
    if address.startswith("data:"):
        return base64.b64decode(address.rpartition(",")[2])
    return urljoin(connection.endpoint.url, address)
