"""Tells a model that runs on the operator's own machines, and so is free, from one that is paid for."""

import ipaddress
import re

from parlour.providers.endpoints import Endpoint

PRIVATE_SUFFIXES = (".localhost", ".local", ".localdomain", ".lan", ".internal", ".home.arpa", ".svc", ".ts.net")

# A server that offers one of these names is a proxy: nobody can download these models.
SOLD_ONLY = re.compile(
    r"(gpt-([3-9]|image|transcribe|realtime|audio)|chatgpt|codex|o[1-9]($|-)|dall-e|text-embedding-(\d|ada)|whisper-1$"
    r"|claude|gemini|imagen|grok|sonar|voyage|qwen[\d.]*-(max|plus|turbo|flash)"
    r"|deepseek-(chat|reasoner|v[\d.]+-(pro|flash))$|.*-latest$)"
)
PASSED_ON = re.compile(r"ft:|(openrouter|azure|azure_ai|bedrock|vertex_ai|groq|together_ai|fireworks_ai)/|.*[:-]cloud$")
DOWNLOADED = re.compile(r":|gguf")  # Ollama's tags, and llama.cpp's files


def is_self_hosted(endpoint: Endpoint, model: str) -> bool:
    if endpoint.is_local:
        return True
    is_azure = endpoint.name == "azureai" or endpoint.on_azure
    return _is_private(endpoint.host) and not is_azure and not _names_a_paid_model(model.lower())


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        is_one_word = host != "" and "." not in host  # `localhost`, or the name of a container
        return is_one_word or host.endswith(PRIVATE_SUFFIXES)


def _names_a_paid_model(name: str) -> bool:
    if PASSED_ON.match(name):
        return True
    return not DOWNLOADED.search(name) and bool(SOLD_ONLY.match(name.rpartition("/")[2]))
