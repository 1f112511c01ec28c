"""What the operator chose, and how it is written to config.json and .env."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from parlour.cli import credentials
from parlour.config import Config, ProviderSettings, read_text, starter
from parlour.errors import SetupError
from parlour.messages import Json


@dataclass
class Choice:
    """A provider and a model. Nothing is written before `save`."""

    provider: str
    model: str = ""
    entry: Json = field(default_factory=dict)
    """For `providers` in config.json, if the provider needs declaring."""
    variables: dict[str, str] = field(default_factory=dict)
    """For .env."""

    def set_variable(self, name: str, value: str) -> None:
        """This process uses it at once."""
        self.variables[name] = value
        os.environ[name] = value

    def applied_to(self, config: Config) -> Config:
        """The config with this provider declared."""
        if not self.entry:
            return config
        providers = config.file.providers | {self.provider: ProviderSettings.model_validate(self.entry)}
        return replace(config, file=config.file.model_copy(update={"providers": providers}))

    def save(self, path: Path) -> None:
        """A config that exists keeps all of its other settings. Where there is none, the starter's is used."""
        is_new = not path.exists()
        content = json.loads(read_text(starter.folder() / "config.json" if is_new else path))
        content.setdefault("defaults", {}).update(provider=self.provider, model=self.model)
        if self.entry:
            content.setdefault("providers", {})[self.provider] = self.entry
        if is_new:
            for target, source in starter.prompts().items():
                starter.copy(source, path.parent / target)
        for name, value in self.variables.items():
            credentials.save(name, value)
        _replace(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def _replace(path: Path, text: str) -> None:
    """A failure leaves the old file whole."""
    target = path.resolve()
    draft = target.with_name(f"{target.name}.new")
    try:
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}. Try another folder.") from None
