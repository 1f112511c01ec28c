"""Explains to an admin that a member's daily budget is too small to be of use."""

from collections.abc import Iterable

from parlour.config import Agent
from parlour.engine.metering import INPUT_HEADROOM, SHORTEST_ANSWER
from parlour.engine.prompt import Material, build_prompt
from parlour.i18n import _
from parlour.messages import Message
from parlour.providers import Model, Providers, Request

SHORT_QUESTION = Message("user", "?", tokens=100)  # with room for the date and the place


def why_too_small(tokens: int | None, agents: Iterable[Agent], providers: Providers) -> str | None:
    """Why a daily budget of `tokens` cannot pay for one answer from some of the agents, or None if it can.

    A budget of 0 is taken to be meant.
    """
    if not tokens:
        return None
    needs = {agent.id: _least_tokens(agent, providers) for agent in agents}
    too_dear = sorted(name for name, need in needs.items() if need > tokens)
    if not too_dear:
        return None
    return _(
        "{tokens:,} tokens a day cannot pay for one answer from {agents}. The prompt, a short question, any "
        "reasoning and a short answer need about {need:,} tokens.",
        tokens=tokens,
        agents=", ".join(too_dear),
        need=max(needs.values()),
    )


def _least_tokens(agent: Agent, providers: Providers) -> int:
    prompt = build_prompt(Material(agent, [SHORT_QUESTION]), agent.conversation_max_tokens)
    request = Request(agent, Model(agent.provider, agent.model), prompt.messages, instructions=prompt.instructions)
    most = providers.most(request, round(prompt.tokens * INPUT_HEADROOM))
    return most.tokens - max(agent.response_tokens - SHORTEST_ANSWER, 0)
