"""What a model has shown about itself, and how that changes the requests to it.

Every member of every server shares what is kept here. So each lesson is logged, and is forgotten after an hour.
"""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from parlour.config.agents import DEFAULT_MODEL
from parlour.providers.request import Model, Request

LESSON_SECONDS = 3600
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
REASONING_TOKENS = dict(zip(EFFORTS, (0, 1024, 2048, 4096, 16_384, 32_768, 32_768), strict=True))
REASONS_BY_DEFAULT = re.compile(
    r"(.+/)?(gpt-(5\.[5-9]|[6-9]|oss)|claude-[a-z]+-[5-9]|gemini-(2\.5|[3-9])(?!.*lite)|deepseek-(r1|reasoner|v[4-9]))"
)

log = logging.getLogger(__name__)


class Topic(StrEnum):
    """What a lesson is about. The value is what the log says."""

    REFUSES = "refuses"
    DEMANDS = "demands"
    CAP_NAME = "calls its limit on output"
    MOST_OUTPUT = "limits its output to"
    EFFORT = "takes another effort"
    CONTEXT = "has a context of"


@dataclass(frozen=True, slots=True)
class Lesson:
    """One fact about a model."""

    topic: Topic
    subject: str = ""
    """A part of the request, or the settings under which the fact holds."""
    value: Any = True

    def __str__(self) -> str:
        if self.value is True:
            return f"{self.topic} {self.subject}"
        return f"{self.topic} {self.subject}".strip() + f": {self.value}"


@dataclass
class ModelMemory:
    """The lessons about one model that all calls share."""

    model: Model
    warn: Callable[[str], None]
    """Tells the operator."""
    reasons: bool = False
    """It has been seen to reason. This only gives it more room to write, so it does not expire."""
    starts_in_thought: dict[str, bool] = field(default_factory=dict)
    """By an agent's settings. The first answer that shows otherwise corrects it, so it does not expire."""
    is_on_ollama: bool = False
    _lessons: dict[tuple[Topic, str], tuple[Lesson, float]] = field(default_factory=dict)
    _warnings: set[str] = field(default_factory=set)

    def keep(self, lesson: Lesson) -> None:
        if lesson not in self.lessons():
            log.info('For the next hour: the model "%s" at "%s" %s.', self.model.name, self.model.provider, lesson)
        self._lessons[lesson.topic, lesson.subject] = (lesson, time.monotonic() + LESSON_SECONDS)

    def forget(self, *topics: Topic) -> None:
        self._lessons = {key: kept for key, kept in self._lessons.items() if key[0] not in topics}

    def lessons(self) -> list[Lesson]:
        now = time.monotonic()
        return [lesson for lesson, expires_at in self._lessons.values() if now < expires_at]

    def warn_once(self, fact: str) -> None:
        """`fact` continues a sentence that starts with the model's name."""
        if fact not in self._warnings:
            self._warnings.add(fact)
            self.warn(f'The model "{self.model.name}" at "{self.model.provider}" {fact}')


class Quirks:
    """What one call believes about its model: the shared lessons, and those that it is trying out."""

    def __init__(self, memory: ModelMemory) -> None:
        self.memory = memory
        self._values = {(lesson.topic, lesson.subject): lesson.value for lesson in memory.lessons()}

    def assume(self, lesson: Lesson) -> None:
        self._values[lesson.topic, lesson.subject] = lesson.value

    def get(self, topic: Topic, subject: str = "", default: Any = None) -> Any:
        return self._values.get((topic, subject), default)

    def refuses(self, part: str) -> bool:
        return (Topic.REFUSES, part) in self._values

    def demands(self, part: str) -> bool:
        return (Topic.DEMANDS, part) in self._values

    def effort(self, request: Request) -> str | None:
        asked = request.agent.reasoning_effort
        if not asked and request.model.name.startswith(DEFAULT_MODEL):
            asked = "none"
        effort: str | None = self.get(Topic.EFFORT, effort_subject(request), asked)
        return effort

    def sampling(self, request: Request) -> dict[str, float]:
        """The agent's temperature and top_p, unless the model refuses them."""
        wanted = {"temperature": request.agent.temperature, "top_p": request.agent.top_p}
        return {
            name: value
            for name, value in wanted.items()
            if value is not None and not self.refuses(self.sampling_subject(name, request))
        }

    def sampling_subject(self, name: str, request: Request) -> str:
        """A refusal may depend on the other settings, and one agent's must not change another agent's requests."""
        agent = request.agent
        return f"{name} (at temperature {agent.temperature}, top_p {agent.top_p}, effort {self.effort(request)})"

    def reasoning_tokens(self, request: Request) -> int:
        """Output limits count reasoning, so without an allowance a model could think and never answer."""
        effort = self.effort(request)
        if effort is None and not (self.memory.reasons or REASONS_BY_DEFAULT.match(request.model.name)):
            return 0
        return REASONING_TOKENS.get(effort or "medium", REASONING_TOKENS["medium"])

    def output_tokens(self, request: Request) -> int:
        """The limit on output. The allowance for reasoning takes at most half of a small context."""
        answer_tokens = request.agent.response_tokens
        tokens = answer_tokens + self.reasoning_tokens(request)
        if context := self.get(Topic.CONTEXT):
            tokens = min(tokens, max(answer_tokens, context // 2))
        return int(min(tokens, self.get(Topic.MOST_OUTPUT, default=tokens)))


def effort_subject(request: Request) -> str:
    """Some models refuse an effort only together with tools."""
    tools = "with" if request.tools else "without"
    return f"(asked for {request.agent.reasoning_effort}, {tools} tools)"
