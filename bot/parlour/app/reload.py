"""What the parts that a reload builds take over from those that they replace."""

from collections import deque

from parlour.app.runtime import Runtime
from parlour.config import Config
from parlour.policy.access import Access
from parlour.policy.budgets import Budgets
from parlour.retrieval import Library


def keep_rate_counts(earlier: Access, access: Access, config: Config) -> None:
    limit = config.file.limits.messages_per_minute
    access._asked_at.update({user_id: deque(times, limit) for user_id, times in earlier._asked_at.items()})


def keep_prices(earlier: Budgets, budgets: Budgets, before: Config, config: Config) -> None:
    if (before.file.prices, before.file.providers) == (config.file.prices, config.file.providers):
        budgets.prices = earlier.prices


def keep_models(earlier: Runtime, runtime: Runtime) -> bool:
    """Hands over open connections and running local models, unless the config now wants others."""
    if _models(earlier.config) != _models(runtime.config):
        return False
    # An exchange, so that closing the earlier runtime closes the unused ones. Its turns reach theirs by its engine.
    earlier.providers, runtime.providers = runtime.providers, earlier.providers
    runtime.engine = earlier.engine
    runtime.library = Library(runtime.config, runtime.database, runtime.providers)
    return True


def _models(config: Config) -> object:
    return config.file.providers, {agent.model for agent in config.agents.values() if agent.provider == "local"}
