"""Where each provider is and which key is its own, from the config and the environment."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from parlour.config import Agent, Api, Config, ProviderSettings
from parlour.config.providers import KeyedProvider
from parlour.errors import SetupError

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_HOSTS = re.compile(r"(.+\.)?api\.openai\.com")
AZURE_HOSTS = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)")
KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "azureai": "AZURE_OPENAI_API_KEY"}
URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "azureai": "AZURE_OPENAI_ENDPOINT"}
PATIENT_SECONDS = 300


@dataclass(frozen=True)
class Endpoint:
    name: str
    settings: ProviderSettings
    url: str
    key: str = field(repr=False)
    key_variable: str | None

    @cached_property
    def host(self) -> str:
        """Empty when the address is missing or unusable."""
        try:
            parts = urlsplit(self.url)
            return parts.hostname or "" if parts.scheme in ("http", "https") and parts.port != 0 else ""
        except ValueError:
            return ""

    @property
    def is_local(self) -> bool:
        """Parlour runs the server itself. With a `baseUrl`, "local" is a name like any other."""
        return self.name == "local" and not self.settings.base_url

    @property
    def on_openai(self) -> bool:
        return bool(OPENAI_HOSTS.fullmatch(self.host))

    @property
    def on_azure(self) -> bool:
        return bool(AZURE_HOSTS.fullmatch(self.host))

    @property
    def is_official(self) -> bool:
        return self.on_openai or self.on_azure

    @property
    def may_reach_openai(self) -> bool:
        """OpenAI's or Azure's service, directly or through what may be a proxy."""
        return self.name in KEY_VARIABLES or self.is_official

    @property
    def missing_variable(self) -> str | None:
        return None if self.key else self.key_variable

    def api(self, agent: Agent) -> Api:
        return agent.api or self.settings.api or ("responses" if self.is_official else "chat")

    def timeout(self, *, slow: bool = False) -> float:
        """How long the server may be silent. Work that is known to be slow gets longer, unless the operator chose."""
        if (slow or self.is_local) and "timeout_seconds" not in self.settings.model_fields_set:
            return PATIENT_SECONDS
        return self.settings.timeout_seconds

    def require(self) -> None:
        """Raises SetupError unless there is a usable address, and a key if one is needed."""
        variable = None if self.settings.base_url else URL_VARIABLES.get(self.name)
        place = f"{variable} in .env" if variable else f"providers.{self.name}.baseUrl in config.json"
        if not self.host:
            raise SetupError(f'The provider "{self.name}" needs an address such as https://host/v1. Set {place}.')
        if self.missing_variable:
            hint = "" if self.is_official else f" Any text will do if {self.host} asks for no key."
            raise SetupError(f'The provider "{self.name}" needs a key. Set {self.key_variable} in .env.{hint}')
        if not (self.key.isascii() and self.key.isprintable()):
            name = self.key_variable or f'The key of the provider "{self.name}"'
            raise SetupError(f"{name} holds a character that no key has. Copy the key again.")


def resolve(config: Config, overrides: Mapping[str, KeyedProvider], name: str) -> Endpoint:
    settings, override = config.file.providers.get(name) or ProviderSettings.model_construct(), overrides.get(name)
    if override:
        settings = settings.model_copy(update=override.model_dump(exclude={"key"}, exclude_defaults=True))
    variable = settings.key_env or KEY_VARIABLES.get(name)
    given = override.key.get_secret_value().strip() if override and override.key else ""
    return Endpoint(name, settings, _url(name, settings), given or _environment(variable), variable)


def _url(name: str, settings: ProviderSettings) -> str:
    url = (settings.base_url or _environment(URL_VARIABLES.get(name))).rstrip("/")
    if name == "azureai" and url:
        # The portal shows the resource's address both bare and with the path of a deployment.
        return re.sub(r"(?<!/)/openai(/.*)?$", "", url) + "/openai/v1"
    return url or (OPENAI_URL if name == "openai" else "")


def _environment(variable: str | None) -> str:
    return os.environ.get(variable, "").strip() if variable else ""
