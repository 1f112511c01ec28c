"""The providers that need no declaring, and an entry of `providers`."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, SecretStr

from parlour.config.base import FilePath, Name, Strict

Api = Literal["responses", "chat", "completions", "messages"]


@dataclass(frozen=True)
class Preset:
    """What Parlour knows about a provider without being told."""

    title: str = ""
    url: str = ""
    key_variable: str | None = None
    key_page: str = ""
    """Where an operator gets a key."""
    url_variable: str | None = None
    """The environment variable that gives another address."""
    api: Api | None = None


PRESETS = {
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "https://platform.openai.com/api-keys",
        url_variable="OPENAI_BASE_URL",
    ),
    "anthropic": Preset(
        "Anthropic (Claude)",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "https://platform.claude.com/settings/keys",
        api="messages",
    ),
    "gemini": Preset(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "https://aistudio.google.com/apikey",
    ),
    "openrouter": Preset(
        "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "https://openrouter.ai/settings/keys"
    ),
    "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", url_variable="OLLAMA_HOST"),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "https://console.groq.com/keys"),
    "mistral": Preset("Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "https://console.mistral.ai/api-keys"),
    "deepseek": Preset(
        "DeepSeek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "https://platform.deepseek.com/api_keys"
    ),
    "xai": Preset("xAI (Grok)", "https://api.x.ai/v1", "XAI_API_KEY", "https://console.x.ai"),
    "azureai": Preset(
        "Azure OpenAI",
        key_variable="AZURE_OPENAI_API_KEY",
        key_page="https://ai.azure.com",
        url_variable="AZURE_OPENAI_ENDPOINT",
    ),
}


class ProviderSettings(Strict):
    """An entry of `providers` in config.json."""

    base_url: Name | None = Field(default=None, description="The address, which usually ends in `/v1`.")
    api: Api | None = Field(
        default=None, description="`responses`, `chat`, `completions` or `messages`. See [APIs](providers.md#apis)."
    )
    key_env: Name | None = Field(default=None, description="The environment variable that holds the key.")
    timeout_seconds: float = Field(
        default=60,
        gt=0,
        description="How long the server may be silent. Unset, it is 300 for reasoning, hosted tools and `local`.",
    )
    transcription_model: Name | None = Field(
        default=None, description="Transcribes voice messages of up to 25 MB. On OpenAI's host it is `gpt-transcribe`."
    )
    context_tokens: int = Field(default=8192, ge=256, description="`local` only: the size of the context.")
    chat_template: FilePath | None = Field(
        default=None, description="`local` only: a Jinja file, in place of the model's own template."
    )


class KeyedProvider(ProviderSettings):
    """A provider whose key a program hands over. config.json cannot hold one."""

    key: SecretStr | None = None
