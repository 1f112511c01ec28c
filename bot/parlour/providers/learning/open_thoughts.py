"""Remembers which models begin inside a thought, because their server's template has written `<think>` for them.

Only the closing tag shows that the text so far was reasoning. So the text of such a model is held back until then.
"""

import re

from parlour.providers.answer_text.markup import LONE_CLOSE
from parlour.providers.learning.quirks import ModelMemory
from parlour.providers.request import Request

KNOWN_MODELS = re.compile(r"deepseek-r1|qwq|qwen3.*thinking", re.IGNORECASE)
WARNING = "writes its reasoning into its answers, where some of it may be seen. Turn on the server's reasoning parser."


def is_expected(request: Request, memory: ModelMemory) -> bool:
    learnt = memory.starts_in_thought.get(_settings(request)) if memory.starts_in_thought else None
    if learnt is None:
        return bool(KNOWN_MODELS.search(request.model.name))
    return learnt


def learn(request: Request, memory: ModelMemory, started_in_thought: bool) -> None:
    """A tag that the request itself holds proves nothing, since a member can have the model repeat it."""
    if started_in_thought:
        texts = [request.instructions, *(message.content for message in request.messages)]
        if any(LONE_CLOSE in text for text in texts):
            return
        memory.warn_once(WARNING)
    memory.starts_in_thought[_settings(request)] = started_in_thought


def _settings(request: Request) -> str:
    """These switch reasoning on and off, and one agent's must not delay another agent's answers."""
    return f"{request.agent.reasoning_effort} {request.agent.extra_body}"
