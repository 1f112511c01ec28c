"""An entry of `providers`."""

from typing import Literal

from pydantic import (
    Field,
    SecretStr,
)

from parlour.config.base import FilePath, Name, Strict

Api = Literal["responses", "chat", "completions"]


class ProviderSettings(Strict):
    base_url: Name | None = None
    api: Api | None = None
    key_env: Name | None = None
    timeout_seconds: float = Field(default=60, gt=0)
    transcription_model: Name | None = None
    context_tokens: int = Field(default=8192, ge=256)  # `local` only
    chat_template: FilePath | None = None  # `local` only


class KeyedProvider(ProviderSettings):
    """A provider whose key a program hands over. config.json cannot hold one."""

    key: SecretStr | None = None
