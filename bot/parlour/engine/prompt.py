"""Builds what the model is told.

A provider bills less for the start of a request that it has seen before. So the parts go in the order of how often they
change: the agent's prompt, the place, the notes, the summary, the history, and last what is for this question alone.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from parlour.config import Agent
from parlour.engine import window
from parlour.messages import FRAMING_TOKENS, Message, ToolSpec, estimate_tokens, paragraphs

PLACEHOLDER = re.compile(r"\{\{ *(\w+) *\}\}")


@dataclass(frozen=True, slots=True)
class Briefing:
    """What the model is told beside its agent's prompt and the conversation."""

    place: str = ""
    notes: str = ""
    summary: str = ""
    for_question: str = ""
    """Goes with the newest question only, and is not stored."""
    placeholders: Mapping[str, str] = field(default_factory=dict)
    """What each `{{name}}` in the agent's prompt becomes, by its name in lower case."""

    def __add__(self, other: "Briefing") -> "Briefing":
        return Briefing(
            paragraphs(self.place, other.place),
            paragraphs(self.notes, other.notes),
            paragraphs(self.summary, other.summary),
            paragraphs(self.for_question, other.for_question),
            {**self.placeholders, **other.placeholders},
        )


@dataclass(frozen=True, slots=True)
class Material:
    """Everything that a turn could tell the model."""

    agent: Agent
    history: Sequence[Message]
    """It ends with the question, and holds no system message."""
    tokens_before: int = 0
    """How much of the branch comes before `history`."""
    briefing: Briefing = field(default_factory=Briefing)
    tools: Sequence[ToolSpec] = ()


@dataclass(frozen=True, slots=True)
class Prompt:
    """What one request tells the model."""

    instructions: str
    messages: list[Message]
    tokens: int
    """An estimate of the whole, with the tools."""


def build_prompt(material: Material, limit: int, *, as_script: bool = False) -> Prompt:
    """As much of the material as fits in `limit` tokens. The instructions and the newest turn always go."""
    agent = material.agent
    briefing = material.briefing
    agent_prompt = fill_in(_agent_prompt(agent, as_script), briefing.placeholders)
    instructions = paragraphs(agent_prompt, briefing.place, briefing.notes, briefing.summary)
    fixed_tokens = FRAMING_TOKENS + estimate_tokens(instructions) + _tokens_of_tools(material.tools)
    messages = window.select(
        material.history, limit - fixed_tokens, before=material.tokens_before, count=agent.context_count
    )
    newest = window.newest_turn(messages)
    if messages and (briefing.for_question or messages[newest].transient):
        messages[newest] = _with_transient(messages[newest], briefing.for_question)
    return Prompt(instructions, messages, fixed_tokens + sum([message.tokens for message in messages]))


def fill_in(text: str, placeholders: Mapping[str, str]) -> str:
    """One pass, so a value that looks like a placeholder stays as it is. So does an unknown placeholder."""
    return PLACEHOLDER.sub(lambda match: placeholders.get(match[1].lower(), match[0]), text)


def _agent_prompt(agent: Agent, as_script: bool) -> str:
    if as_script:  # the script's own labels say who speaks
        return "\n".join(filter(None, [agent.chat_description, agent.prompt]))
    roles = []
    if agent.agentname:
        roles.append(f"You are {agent.agentname}. Write only what {agent.agentname} says, without a name label.")
    if agent.username:
        roles.append(f"You are talking with {agent.username}.")
    greeting = agent.greeting and f"You have already opened the conversation with these words:\n{agent.greeting}"
    return paragraphs(agent.chat_description, agent.prompt, " ".join(roles), greeting)


def _tokens_of_tools(tools: Sequence[ToolSpec]) -> int:
    return estimate_tokens("".join(json.dumps([tool.name, tool.description, tool.parameters]) for tool in tools))


def _with_transient(question: Message, text: str) -> Message:
    """Transient text is not counted in the window, whose start must not move with it."""
    text = paragraphs(question.transient, text)
    return replace(question, transient=text, tokens=question.tokens + estimate_tokens(text))
