"""Reads .env, config.json and the prompt files, and says exactly what is wrong with them."""

import io
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from dotenv.parser import parse_stream
from pydantic import BaseModel, ValidationError

from parlour.config.agents import Agent, AgentEntry, AgentSettings, is_web_address
from parlour.config.base import nearest
from parlour.config.providers import PRESETS
from parlour.config.schema import ConfigFile
from parlour.errors import InputError, NotFoundError, SetupError
from parlour.text import decode_text

BUILT_IN_PROVIDERS = (*PRESETS, "local")
MAX_FILE_BYTES = 4 << 20

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Config:
    """A loaded config.json, with its agents ready to run."""

    path: Path
    file: ConfigFile = field(default_factory=ConfigFile)
    agents: dict[str, Agent] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """What every path in the file is relative to."""
        return self.path.parent

    @property
    def default_agent(self) -> Agent:
        return self.agent(self.file.defaults.agent or next(iter(self.agents), ""))

    @property
    def agents_that_must_run(self) -> list[Agent]:
        """The operator's agents, and a blank one for each model of a named provider that admins are offered."""
        return [*self.agents.values(), *self.file.admin_agents_with_own_provider]

    @property
    def log_path(self) -> Path | None:
        path = self.file.log_path or self.file.defaults.log_path
        return path and self.folder / path

    @property
    def database_url(self) -> str:
        return os.environ.get("DATABASE_URL", "").strip() or f"sqlite:///{self.folder / 'storage' / 'parlour.db'}"

    def local(self, path: Path) -> Path:
        """Where a path in the file leads, with whichever slashes it was written."""
        return self.folder / str(path).strip().replace("\\", "/")

    def agent(self, name: str) -> Agent:
        if name not in self.agents:
            raise NotFoundError(f'{self.path} has no agent "{name}".{suggestion(name, self.agents)}')
        return self.agents[name]

    def new_agent(self, **settings: Any) -> Agent:
        """An agent that inherits from `defaults` whatever it does not set."""
        inherited = {name: getattr(self.file.defaults, name) for name in AgentSettings.model_fields}
        return Agent(**inherited | settings)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name. Empty unless one is really near."""
    meant = nearest(name, known)
    return f' Did you mean "{meant}"?' if meant else ""


def read_text(path: Path) -> str:
    """A file's text, in whichever encoding and with whichever line ends it was saved."""
    not_text = SetupError(f'{path} is not text. Save it again as plain text, with the encoding "UTF-8".')
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SetupError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB. Shorten it.")
        text = decode_text(path.read_bytes())
    except FileNotFoundError:
        raise SetupError(f"{path} does not exist. Create it, or correct the path.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError:
        raise not_text from None
    if "\0" in text:  # no environment variable or PostgreSQL column can hold one
        raise not_text
    return text.replace("\r\n", "\n").replace("\r", "\n")


def config_path() -> Path:
    path = os.environ.get("CONFIG_PATH", "").strip() or "config.json"
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's own raises for an unknown user)


def env_files() -> list[Path]:
    """Where .env may be: in the current folder, and beside the config."""
    return [Path(".env").absolute(), config_path().parent / ".env"]


def load_environment() -> None:
    """A variable that is already set wins."""
    for index in range(len(env_files())):  # the first file may set CONFIG_PATH, and so move the second
        if (path := env_files()[index]).is_file():
            for name, value in _variables(path).items():
                os.environ.setdefault(name, value)


def exported_variables() -> set[str]:
    """The variables whose value is not from a .env, so that a change to .env would not reach them."""
    stored = [item for path in env_files() if path.is_file() for item in _variables(path).items()]
    return {name for name, value in os.environ.items() if value.strip() and (name, value) not in stored}


def _variables(path: Path) -> dict[str, str]:
    """`load_dotenv` would skip a faulty line, and so start the bot without, say, its DATABASE_URL."""
    found: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(read_text(path))):
        is_stray = entry.key and entry.value is None and not entry.key.isidentifier()  # such as a key on its own line
        if entry.error or is_stray or "=" in (entry.key or ""):
            text = entry.original.string  # it begins with the blank lines above it
            line = entry.original.line + text.removesuffix(text.lstrip()).count("\n")
            raise SetupError(f"{path}: line {line} is not NAME=value. Close its quotes, or put # before a comment.")
        if entry.key and entry.value is not None:
            found[entry.key] = entry.value or found.get(entry.key, "")  # the starter's blank line may follow
    return found


def parse(model: type[M], text: str, source: str) -> M:
    """JSON text as a validated model. `source` names the file in any error."""
    try:
        return model.model_validate(json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        advice = "Check commas and quotes. JSON allows no comments, and no comma after the last item."
        if "escape" in error.msg:
            advice = "Write each \\ twice, or use / in a path."
        raise SetupError(f"{source} is not valid JSON at {place}: {error.msg}. {advice}") from None
    except ValidationError as error:
        raise SetupError(f"{source}: {first_problem(error)}") from None
    except RecursionError:
        raise SetupError(f"{source} is nested too deeply.") from None
    except ValueError as error:
        raise SetupError(f"{source}: {error}") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    key = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "tuple_type":
        reason = "Input should be a list, in square brackets"
    return f"{key}: {reason}" if key else reason


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'the key "{key}" appears twice. Remove one.')
        found[key] = value
    return found


def load_config(path: Path | None = None, *, required: bool = True) -> Config:
    """With `required` off, a missing file gives the defaults and no agents."""
    path = path or config_path()
    if not path.exists():
        if required:
            raise SetupError(f"{path} does not exist. Run `parlour init` to write one, or set CONFIG_PATH.")
        return Config(path)

    config = Config(path, parse(ConfigFile, read_text(path), str(path)))
    config.agents.update({name: _agent(config, name, entry) for name, entry in config.file.models.items()})
    if required and not config.agents:
        raise SetupError(f'{path}: models: there is no agent. Add one, with an "agent_file" for its prompt.')
    if (default := config.file.defaults.agent) and default not in config.agents:
        raise SetupError(f'{path}: defaults.agent: no agent is called "{default}".{suggestion(default, config.agents)}')
    if config.file.embeddings:
        _check_provider(config, "embeddings.provider", config.file.embeddings.provider)
    if config.file.images:
        _check_provider(config, "images.provider", config.file.images.provider)
    for index, offered in enumerate(config.file.admins.models or ()):
        for key, provider in {"provider": offered.provider, "fallbackProvider": offered.fallback_provider}.items():
            if provider:
                _check_provider(config, f"admins.models.{index}.{key}", provider)
    return config


def _agent(config: Config, name: str, entry: AgentEntry) -> Agent:
    where = f"{config.path}: models.{name}"
    if entry.id not in (None, name):
        raise SetupError(f'{where}.id: "{entry.id}" differs from the key. Make them equal, or remove "id".')
    if not (entry.agent_file or entry.chat_description):
        raise SetupError(f'{where}: "agent_file" is missing. Name the file that holds the prompt.')
    try:
        prompt = read_text(config.local(entry.agent_file)).strip() if entry.agent_file else ""
    except SetupError as error:
        raise SetupError(f"{where}.agent_file: {error}") from None

    own = {key: getattr(entry, key) for key in entry.model_fields_set & AgentSettings.model_fields.keys()}
    own["user_data"] = config.file.defaults.user_data | entry.user_data
    if documents := entry.documents or config.file.defaults.documents:
        own["documents"] = config.local(documents)
        if not own["documents"].is_dir():
            raise SetupError(f"{where}.documents: {own['documents']} is not a folder. Create it, or correct the path.")
    if avatar := entry.avatar or config.file.defaults.avatar:
        own["avatar"] = _avatar(config, where, avatar)
    agent = config.new_agent(id=name, prompt=prompt, library=f"config:{name}", **own)
    _check_provider(config, f"models.{name}.provider", agent.provider)
    if agent.fallback_provider:
        _check_provider(config, f"models.{name}.fallbackProvider", agent.fallback_provider)
    return agent


def _avatar(config: Config, where: str, source: str) -> str:
    if is_web_address(source):
        return source.strip()
    path = config.local(Path(source))
    if not os.path.isfile(path):  # noqa: PTH113 (Path's own raises for a name that is too long)
        raise SetupError(f"{where}.avatar: {str(path)[:300]} is not a file. Name a picture, or give its https address.")
    return str(path)


def _check_provider(config: Config, key: str, name: str) -> None:
    known = [*BUILT_IN_PROVIDERS, *config.file.providers]
    if name not in known:
        advice = suggestion(name, known) or f" Declare it there, or use one of {', '.join(BUILT_IN_PROVIDERS)}."
        raise SetupError(f'{config.path}: {key}: "{name}" is not under "providers".{advice}')
