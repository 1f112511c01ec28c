"""Where each provider is and which key is its own, from the config and the environment."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from yarl import URL

from parlour.config import Agent, Api, Config, ProviderSettings
from parlour.config.providers import PRESETS, KeyedProvider, Preset
from parlour.errors import SetupError

OPENAI_PROVIDERS = ("openai", "azureai")
OPENAI_HOSTS = re.compile(r"(.+\.)?api\.openai\.com")
AZURE_HOSTS = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)")
PRESET_HOSTS = {urlsplit(preset.url).hostname for preset in PRESETS.values() if preset.key_variable}
OLLAMA_PORT = 11434
PATIENT_SECONDS = 300
UNDECLARED = ProviderSettings.model_construct()


@dataclass(frozen=True)
class Endpoint:
    """A provider, with its address and key worked out."""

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
            is_usable = parts.scheme in ("http", "https") and parts.port != 0
        except ValueError:
            return ""
        if is_usable and parts.hostname:
            return parts.hostname
        return ""

    @property
    def authority(self) -> str:
        """Its host and port."""
        return f"{URL(self.url).host_subcomponent}:{URL(self.url).port}"

    @cached_property
    def preset(self) -> Preset:
        return _preset(self.name, self.settings)

    @property
    def is_local(self) -> bool:
        """Parlour runs the server itself. With a `baseUrl`, "local" is a name like any other."""
        return self.name == "local" and not self.settings.base_url

    @cached_property
    def on_openai(self) -> bool:
        return bool(OPENAI_HOSTS.fullmatch(self.host))

    @cached_property
    def on_azure(self) -> bool:
        return bool(AZURE_HOSTS.fullmatch(self.host))

    @property
    def is_official(self) -> bool:
        return self.on_openai or self.on_azure

    @property
    def may_reach_openai(self) -> bool:
        """OpenAI's or Azure's service, directly or through what may be a proxy."""
        return self.is_official or (self.name in OPENAI_PROVIDERS and self.host not in PRESET_HOSTS)

    @property
    def missing_variable(self) -> str | None:
        return None if self.key else self.key_variable

    def api(self, agent: Agent) -> Api:
        if chosen := agent.api or self.settings.api or self.preset.api:
            return chosen
        return "responses" if self.is_official else "chat"

    def has_hosted_tools(self, agent: Agent) -> bool:
        """Whether the provider itself searches the web, makes images and runs code for this agent."""
        return self.may_reach_openai and self.api(agent) == "responses"

    def timeout(self, *, slow: bool = False) -> float:
        """How long the server may be silent. Work that is known to be slow gets longer, unless the operator chose."""
        loads_models = self.is_local or self.name == "ollama"
        if (slow or loads_models) and "timeout_seconds" not in self.settings.model_fields_set:
            return PATIENT_SECONDS
        return self.settings.timeout_seconds

    def require(self) -> None:
        """Raises SetupError unless there is a usable address, and a key if one is needed."""
        if not self.host:
            place = f"providers.{self.name}.baseUrl in config.json"
            if self.preset.url_variable and not self.settings.base_url:
                place = f"{self.preset.url_variable} in .env"
            raise SetupError(f'The provider "{self.name}" needs an address such as https://host/v1. Set {place}.')
        if self.missing_variable:
            hint = f" Any text will do if {self.host} asks for no key."
            if self.is_official or self.url == self.preset.url:
                hint = ""
            raise SetupError(f'The provider "{self.name}" needs a key. Set {self.key_variable} in .env.{hint}')
        if not (self.key.isascii() and self.key.isprintable()):
            name = self.key_variable or f'The key of the provider "{self.name}"'
            raise SetupError(f"{name} holds a character that no key has. Copy the key again.")


def resolve(config: Config, overrides: Mapping[str, KeyedProvider], name: str) -> Endpoint:
    settings = config.file.providers.get(name) or UNDECLARED
    key = ""
    if override := overrides.get(name):
        settings = settings.model_copy(update=override.model_dump(exclude={"key"}, exclude_defaults=True))
        if override.key:
            key = override.key.get_secret_value().strip()
    preset = _preset(name, settings)
    variable = settings.key_env or preset.key_variable
    return Endpoint(name, settings, _url(name, settings, preset), key or _environment(variable), variable)


def _preset(name: str, settings: ProviderSettings) -> Preset:
    """An entry with its own address may be any server, so it must not get the key that goes with its name."""
    if settings.base_url and name not in OPENAI_PROVIDERS:
        return Preset()
    return PRESETS.get(name, Preset())


def _url(name: str, settings: ProviderSettings, preset: Preset) -> str:
    url = (settings.base_url or _environment(preset.url_variable)).rstrip("/")
    if not url:
        return preset.url
    if name == "azureai":
        # The portal shows the resource's address both bare and with the path of a deployment.
        return re.sub(r"(?<!/)/openai(/.*)?$", "", url) + "/openai/v1"
    if name == "ollama" and not settings.base_url:
        return _ollama_url(url)
    return url


def _ollama_url(address: str) -> str:
    """Reads OLLAMA_HOST as Ollama does: the scheme, the host and the port may each be left out."""
    scheme, _, rest = address.strip("\"'").rpartition("://")
    authority, slash, path = rest.partition("/")
    if authority.count(":") > 1 and not re.search(r"[\[@]", authority):
        authority = f"[{authority}]"
    if not scheme and not re.search(r":[0-9]+$", authority):
        authority += f":{OLLAMA_PORT}"
    # The server listens on "all addresses", but Windows cannot connect to that.
    authority = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:|$)", "127.0.0.1", authority)
    return f"{scheme or 'http'}://{authority}{slash}{path}".removesuffix("/v1") + "/v1"


def _environment(variable: str | None) -> str:
    return os.environ.get(variable, "").strip() if variable else ""
