"""How much of a request attached files can have, and which of them it already holds."""

from collections.abc import Sequence

from parlour.config import Agent
from parlour.engine import window
from parlour.engine.estimating import billable_tokens
from parlour.messages import File, Message, estimate_tokens, tokens_of
from parlour.providers import Model, Providers, Request

OTHER_INSTRUCTIONS_SHARE = 0.15  # of the window, for tools, notes and a summary, whose size is not known yet


async def window_tokens(providers: Providers, agent: Agent) -> int:
    """What the agent's prompt leaves of its window, or of the model's context if that is smaller."""
    tokens = agent.conversation_max_tokens
    request = Request(agent, Model.of(agent), [])
    limit = await providers.context(agent, request.model).prompt_limit(request, tokens)
    return max(0, min(tokens, limit or tokens) - estimate_tokens(agent.prompt))


def tokens_in_context(providers: Providers, agent: Agent, sample: str) -> int | None:
    """How much of such text fits the model's context, if that is known. Numbers take four times the room of prose."""
    request = Request(agent, Model.of(agent), [])
    limit = providers.context(agent, request.model).known_limit(request)
    if not (limit and sample):
        return None
    return limit * estimate_tokens(sample) // billable_tokens(sample)


def usable_tokens(room: int) -> int:
    return int(room * (1 - OTHER_INSTRUCTIONS_SHARE))


def surely_sent(
    history: Sequence[Message], before: int, room: int, count: int | None, extra: int = 0
) -> Sequence[Message]:
    """The end of `history` that the next request holds, wherever exactly its window starts.

    This only foresees the window, which `window.start` chooses. `extra` tokens go with the question.
    """
    room = usable_tokens(room)
    if before + tokens_of(history) + extra > room:
        room = room // 2 - extra  # a full window drops half of itself at once
    start = newest = window.newest_turn(history)
    oldest = 0 if count is None else max(0, newest - count)
    room -= tokens_of(history[newest:])
    while start > oldest and history[start - 1].tokens <= room:
        start -= 1
        room -= history[start].tokens
    while start < newest and history[start].role != "user":
        start += 1
    return history[start:]


def image_mark(image: File) -> str:
    """Tells the model which part of a document an image shows. A photo that was sent by itself has none."""
    return f"[Attached as an image: {image.name}]"
