"""The questions that a terminal asks on the first `parlour run`."""

from parlour.config import config_path, load_config
from parlour.config.agents import DEFAULT_MODEL
from parlour.providers import Providers


def is_due() -> bool:
    """Whether no model was chosen yet: there is no config, or it has the starter's model and no key for it."""
    if not config_path().exists():
        return True
    config = load_config()
    defaults = config.file.defaults
    if (defaults.provider, defaults.model) != ("openai", DEFAULT_MODEL):
        return False
    if any(entry.model_fields_set & {"provider", "model"} for entry in config.file.models.values()):
        return False
    return bool(Providers(config).key_variable("openai"))
