"""What the operator lets a server's agents have. It is applied whenever one is loaded, since the config can change."""

from collections.abc import Collection
from typing import Any

from parlour.config import Agent, Config
from parlour.config.agents import FOR_ADMINS, OPERATOR_ONLY
from parlour.config.declaring import OperatorOnly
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
        self.models: list[str] = list(dict.fromkeys(self._admins.models or [self.defaults.model]))
        self.default_model = self.defaults.model if self.defaults.model in self.models else self.models[0]
        self.tools: list[str] = list(dict.fromkeys(self._admins.tools))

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
        if definition.model not in self.models:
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
        """Settings that were not changed pass, so that a tighter config does not stand in the way of other edits."""
        for name, reason in self.objections(definition).items():
            if name in changed or (name == "prompt" and "chat_description" in changed):
                raise InputError(reason)

    def agent(self, definition: Definition, guild_id: int, library: str) -> Agent:
        """Of `defaults`, it takes only the settings that are declared as inherited."""
        own = {name: value for name, value in self.fit(definition) if value is not None}
        model = own.setdefault("model", self.default_model)
        identity = {
            "id": own.pop("name"),
            "server_data": own.pop("user_data"),
            "guild_id": guild_id,
            "library": library,
        }
        return Agent.model_validate(self._inherited(model) | own | identity)

    @property
    def _prompt_bytes(self) -> int:
        return self.defaults.conversation_max_tokens * BYTES_PER_TOKEN

    def _inherited(self, model: str) -> dict[str, Any]:
        rules = {OperatorOnly.INHERITED, OperatorOnly.INHERITED_ON_SAME_PROVIDER}
        if model == self.defaults.model:
            rules.add(OperatorOnly.INHERITED_ON_SAME_MODEL)
        names = [name for name, rule in OPERATOR_ONLY.items() if rule in rules]
        names += [name for name, rule in FOR_ADMINS.items() if rule.inherited]
        values = {name: getattr(self.defaults, name) for name in names}
        if self.defaults.fallback_model not in self.models:
            values |= {"fallback_model": None, "fallback_provider": None}
        return values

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


def _shortened(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
