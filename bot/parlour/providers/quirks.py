"""What a model has shown about itself: the parameters that it refuses and the fields that it insists on."""

import re
from dataclasses import dataclass, field

from parlour.config.agents import DEFAULT_MODEL
from parlour.messages import Json
from parlour.providers.request import Request

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
REASONING_TOKENS = dict(zip(EFFORTS, (0, 1024, 2048, 4096, 16_384, 32_768, 32_768), strict=True))
REASONS_BY_DEFAULT = re.compile(r"gpt-(5\.[5-9]|[6-9])")

CAPS = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
OPTIONAL = ("stream_options", "safety_identifier", "store", "tool_choice", "stop")
THOUGHTS = ("reasoning_content", "reasoning_details", "reasoning")
REFUSAL = re.compile(r"support|unknown|unrecogni|unexpected|extra|permitted|allowed|invalid|deprecated|must be")


@dataclass
class Quirks:
    """Kept for each model, so that a refusal costs one request and not one a turn."""

    cap: str | None = None
    """Its name for the limit on output."""
    dropped: set[str] = field(default_factory=set)
    demanded: set[str] = field(default_factory=set)
    """Fields that it wants in every assistant message or call, also in those that another model wrote."""
    blind: bool = False
    reasons: bool = False
    # These two depend on more than the model, and one agent's refusal must not change another's requests.
    _efforts: dict[tuple[str | None, bool], str | None] = field(default_factory=dict)
    _refused_temperatures: set[tuple[str | None, float | None]] = field(default_factory=set)

    def effort(self, request: Request) -> str | None:
        asked = request.agent.reasoning_effort or ("none" if request.model.startswith(DEFAULT_MODEL) else None)
        return self._efforts.get(_situation(request), asked)

    def temperature(self, request: Request) -> float | None:
        temperature = request.agent.temperature
        return None if (self.effort(request), temperature) in self._refused_temperatures else temperature

    def reasoning_tokens(self, request: Request) -> int:
        """Output limits count reasoning, so without an allowance a model could think and never answer."""
        by_default = "medium" if self.reasons or REASONS_BY_DEFAULT.match(request.model) else "none"
        return REASONING_TOKENS.get(self.effort(request) or by_default, REASONING_TOKENS["medium"])

    def learn(self, words: str, request: Request, body: Json) -> None:
        """Takes the lesson, if there is one, from the words with which `body` was refused."""
        named = set(re.findall(r"\w+", words))
        if "thought_signature" in named:
            self.demanded.add("thought_signature")
        elif "reasoning_content" in named and re.search(r"passed back|missing", words):
            self.demanded.add("reasoning_content")
        elif re.search(r"encrypted.content|type 'reasoning'", words):
            self.dropped.add("encrypted_content")
        elif REFUSAL.search(words):
            self._avoid(named, words, request, body)

    def _avoid(self, named: set[str], words: str, request: Request, body: Json) -> None:
        sent = named & body.keys()
        effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
        if cap := next((name for name in CAPS if name in sent), None):
            self.cap = CAPS[cap]
        elif "temperature" in sent:
            self._refused_temperatures.add((effort, request.agent.temperature))
        elif re.search(r"reasoning.effort|support thinking", words) or "reasoning" in sent or f"'{effort}'" in words:
            self._efforts[_situation(request)] = _other_effort(effort, words)
        else:
            self.dropped |= sent.intersection(OPTIONAL) | named.intersection(THOUGHTS)


def _situation(request: Request) -> tuple[str | None, bool]:
    return request.agent.reasoning_effort, bool(request.tools)


def _other_effort(refused: str | None, words: str) -> str | None:
    """The nearest of those that the refusal offers, or None to send no effort at all."""
    offered = [effort for effort in EFFORTS if effort != refused and f"'{effort}'" in words]
    rank = EFFORTS.index(refused) if refused in EFFORTS else 0
    return min(offered, key=lambda effort: abs(EFFORTS.index(effort) - rank), default=None)
