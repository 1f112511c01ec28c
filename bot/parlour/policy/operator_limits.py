"""What the operator lets a server's agents have. It is applied whenever one is loaded, since the config can change."""

from collections.abc import Collection

from parlour.config import Agent, Config
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import BYTES_PER_TOKEN
from parlour.policy.agent_definition import Definition, quoted


class OperatorLimits:
    def __init__(self, config: Config) -> None:
        self.defaults, admins = config.file.defaults, config.file.admins
        self.models = list(dict.fromkeys(admins.models or [self.defaults.model]))
        self.default_model = self.defaults.model if self.defaults.model in self.models else self.models[0]
        self.tools = list(dict.fromkeys(admins.tools))
        self.code = admins.code

    def fit(self, definition: Definition) -> Definition:
        """As much of it as is allowed."""
        window, answer = self.defaults.conversation_max_tokens, self.defaults.response_tokens
        # The prompt is sent whole whatever the window, so a longer one would be a way around the limit.
        scenario = _within(definition.chat_description, window * BYTES_PER_TOKEN)
        allowed = {
            "prompt": _within(definition.prompt, window * BYTES_PER_TOKEN - len(scenario.encode())),
            "chat_description": scenario,
            "model": definition.model if definition.model in self.models else None,
            "conversation_max_tokens": _at_most(definition.conversation_max_tokens, window),
            "response_tokens": _at_most(definition.response_tokens, answer),
            "tools": tuple(name for name in definition.tools if name in self.tools),
            "code": definition.code and self.code,
        }
        return definition.model_copy(update=allowed)

    def objections(self, definition: Definition) -> dict[str, str]:
        """Why each setting that `fit` would change is not allowed."""
        defaults, tools = self.defaults, [quoted(name) for name in definition.tools if name not in self.tools]
        too_long = _(
            "The operator allows a prompt and scenario of about {limit:,} English characters together.",
            limit=defaults.conversation_max_tokens * BYTES_PER_TOKEN,
        )
        reasons = {
            "prompt": too_long,
            "chat_description": too_long,
            "model": _("The operator does not allow the model {model}.", model=quoted(definition.model or "")),
            "conversation_max_tokens": _(
                "The operator allows at most {limit:,} conversation tokens.", limit=defaults.conversation_max_tokens
            ),
            "response_tokens": _(
                "The operator allows at most {limit:,} answer tokens.", limit=defaults.response_tokens
            ),
            "tools": _(
                "The operator does not allow these tools: {tools}.", tools=", ".join(tools[:3]) + "…" * (len(tools) > 3)
            ),
            "code": _("The operator does not allow running code."),
        }
        return {name: reasons[name] for name in definition.differences(self.fit(definition))}

    def check(self, definition: Definition, changed: Collection[str]) -> None:
        """Settings that were not changed pass, so that a tighter config does not stand in the way of other edits."""
        for name, reason in self.objections(definition).items():
            if name in changed or (name == "prompt" and "chat_description" in changed):
                raise InputError(reason)

    def agent(self, definition: Definition, guild_id: int, library: str) -> Agent:
        """Of `defaults`, it takes only what is named here: never userData, documents, tools or a scenario."""
        defaults, own = self.defaults, {name: value for name, value in self.fit(definition) if value is not None}
        model = own.setdefault("model", self.default_model)
        inherited = {
            "provider": defaults.provider,
            "api": defaults.api,
            "fallback_model": defaults.fallback_model if defaults.fallback_model in self.models else None,
            "reasoning_effort": defaults.reasoning_effort if model == defaults.model else None,
            "temperature": defaults.temperature,
            "conversation_max_tokens": defaults.conversation_max_tokens,
            "response_tokens": defaults.response_tokens,
            "idle_hours": defaults.idle_hours,
            "max_tool_rounds": defaults.max_tool_rounds,
        }
        identity = {
            "id": own.pop("name"),
            "server_data": own.pop("user_data"),
            "guild_id": guild_id,
            "library": library,
        }
        return Agent.model_validate(inherited | own | identity)


def _within(text: str, size: int) -> str:
    return text if len(text.encode()) <= size else text.encode()[:size].decode(errors="ignore")


def _at_most(wish: int | None, limit: int) -> int | None:
    return wish and min(wish, limit)
