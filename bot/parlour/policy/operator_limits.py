"""What the operator lets a server's agents have. It is applied whenever one is loaded, since the config can change."""

from collections.abc import Collection
from typing import Any

from parlour.config import Agent, Config
from parlour.config.agents import FOR_ADMINS
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import BYTES_PER_TOKEN
from parlour.policy.agent_definition import Definition, quoted

NAMED_TOOLS = 3  # in one objection


class OperatorLimits:
    """Fits an admin's definition to the operator's config, and makes an agent of it."""

    def __init__(self, config: Config) -> None:
        self.defaults = config.file.defaults
        self._admins = config.file.admins
        self.models = {self.model_label(agent): agent for agent in config.file.admin_agents}
        """A blank agent for each model on offer, by the label that admins see and definitions store."""
        self._default_agent = self.models.get(self.defaults.model) or next(iter(self.models.values()))
        self.tools: list[str] = list(dict.fromkeys(self._admins.tools))

    def model_label(self, agent: Agent) -> str:
        if agent.provider == self.defaults.provider:
            return agent.model
        return _with_provider(agent)

    def offers(self, switch: str) -> bool:
        """Whether admins may switch this setting on."""
        return FOR_ADMINS[switch].offered is None or bool(getattr(self._admins, switch))

    def fit(self, definition: Definition) -> Definition:
        """As much of it as is allowed."""
        # The prompt is sent whole whatever the window, so a longer one would be a way around the limit.
        scenario = _shortened(definition.chat_description, self._prompt_bytes)
        allowed: dict[str, Any] = {
            "prompt": _shortened(definition.prompt, self._prompt_bytes - len(scenario.encode())),
            "chat_description": scenario,
            "tools": tuple(name for name in definition.tools if name in self.tools),
        }
        if not self._blank_agent(definition.model):
            allowed["model"] = None
        for name, rule in FOR_ADMINS.items():
            wish = getattr(definition, name)
            if wish and rule.too_high:
                allowed[name] = min(wish, getattr(self.defaults, name))
            if not self.offers(name):
                allowed[name] = False
        return definition.model_copy(update=allowed)

    def objections(self, definition: Definition) -> dict[str, str]:
        """Why each setting that `fit` would change is not allowed."""
        return {name: self._objection(definition, name) for name in definition.differences(self.fit(definition))}

    def check(self, definition: Definition, changed: Collection[str]) -> None:
        """Settings that were not changed pass, so that a tighter config does not block other edits."""
        for name, reason in self.objections(definition).items():
            if name in changed or (name == "prompt" and "chat_description" in changed):
                raise InputError(reason)

    def agent(self, definition: Definition, guild_id: int, library: str) -> Agent:
        """Of `defaults`, it takes only the settings that are declared as inherited."""
        own = {name: value for name, value in self.fit(definition) if value is not None}
        blank = self._blank_agent(own.pop("model", None)) or self._default_agent
        identity = {
            "id": own.pop("name"),
            "server_data": own.pop("user_data"),
            "guild_id": guild_id,
            "library": library,
        }
        return Agent.model_validate(dict(blank) | own | identity)

    @property
    def _prompt_bytes(self) -> int:
        return self.defaults.conversation_max_tokens * BYTES_PER_TOKEN

    def _blank_agent(self, label: str | None) -> Agent | None:
        """A stored label still finds its model after the operator has changed the default provider."""
        if label in self.models:
            return self.models[label]
        return next((agent for agent in self.models.values() if label in (_with_provider(agent), agent.model)), None)

    def _objection(self, definition: Definition, name: str) -> str:
        if name in ("prompt", "chat_description"):
            return _(
                "The operator allows a prompt and scenario of about {limit:,} English characters together.",
                limit=self._prompt_bytes,
            )
        if name == "model":
            return _("The operator does not allow the model {model}.", model=quoted(definition.model))
        if name == "tools":
            refused = [quoted(tool) for tool in definition.tools if tool not in self.tools]
            if len(refused) > NAMED_TOOLS:
                refused[NAMED_TOOLS:] = ["…"]
            return _("The operator does not allow these tools: {tools}.", tools=", ".join(refused))
        rule = FOR_ADMINS[name]
        if rule.too_high:
            return _(rule.too_high, limit=getattr(self.defaults, name))
        if name == "code":
            return _("The operator does not allow running code.")
        return _("The operator does not allow this: {setting}.", setting=_(rule.title))


def _with_provider(agent: Agent) -> str:
    return f"{agent.model} ({agent.provider})"


def _shortened(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
