"""Chooses which messages a request carries.

Providers bill a tenth for the start of a request that they have seen before. So the window only grows until it is
full, then drops half of itself at once. Where it starts depends only on how many tokens the branch holds, which makes
it the same after a restart, in another process and on every branch.
"""

from collections.abc import Sequence
from dataclasses import replace

from parlour.messages import Message, tokens_of

SMALLEST_CACHED_ROOM = 2048  # half of a smaller window is below what providers cache, so it slides turn by turn
KEPT_IMAGES = 5
IMAGE_STEP = 4
NO_RESULT = "The call was interrupted, and its result is unknown."


def start(history: Sequence[Message], room: int, *, before: int = 0, count: int | None = None, extra: int = 0) -> int:
    """The index of the window's first message. It holds whole turns within `room` tokens, and the newest in any case.

    `before` is the number of tokens on the branch ahead of `history`. `count` caps the earlier messages.
    `extra` is the number of tokens that go with the newest question alone.
    """
    newest = newest_turn(history)
    total = before + tokens_of(history)
    dropped = max(0, _round_up(total - room, _step(room, 0)), _round_up(total + extra - room, _step(room, extra)))
    oldest = 0 if count is None else max(0, newest - count)

    first = newest
    position = total
    for index in range(len(history) - 1, oldest - 1, -1):
        position -= history[index].tokens
        if position < dropped:
            break
        if index < first and (history[index].role == "user" or (index == 0 and not before)):
            first = index
    return first


def sendable(messages: Sequence[Message]) -> list[Message]:
    """A window as providers accept it, and without its older images."""
    newest = newest_turn(messages)
    return _paired(_with_latest_images(messages[:newest])) + _paired(messages[newest:])


def _step(room: int, extra: int) -> int:
    """How much is dropped at once.

    What goes with one question only brings a drop forward, so the window starts at the same places with or without it.
    If it is large, a whole step would leave too little of the conversation.
    """
    if room < SMALLEST_CACHED_ROOM or extra > room // 2:
        return 1
    if extra > room // 3:
        return room // 8
    return room // 2


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def is_one_turn(window: Sequence[Message]) -> bool:
    return newest_turn(window) == 0


def newest_turn(history: Sequence[Message]) -> int:
    return next((index for index in range(len(history) - 1, -1, -1) if history[index].role == "user"), 0)


def _with_latest_images(messages: Sequence[Message]) -> list[Message]:
    excess = sum([len(message.images) for message in messages]) - KEPT_IMAGES
    surplus = _round_up(excess, IMAGE_STEP)
    kept = []
    for message in messages:
        if surplus > 0 and message.images:
            count = min(surplus, len(message.images))
            message = without_images(message, count)
            surplus -= count
        kept.append(message)
    return kept


def without_images(message: Message, count: int) -> Message:
    """A note takes the place of each of its first `count` images."""
    notes = [f"[Image no longer shown: {image.name}]" for image in message.images[:count]]
    context = "\n".join(filter(None, [message.context, *notes]))
    return replace(message, context=context, images=message.images[count:], tokens=0)


def _paired(messages: Sequence[Message]) -> list[Message]:
    """Every call followed by its result, and no result without its call: providers refuse anything else."""
    paired: list[Message] = []
    unanswered: list[str] = []
    for message in messages:
        if message.role == "tool":
            if message.call_id in unanswered:
                unanswered.remove(message.call_id)
                paired.append(message)
            continue
        paired += [Message("tool", NO_RESULT, call_id=call_id) for call_id in unanswered]
        unanswered = [call.id for call in message.calls]
        paired.append(message)
    return paired + [Message("tool", NO_RESULT, call_id=call_id) for call_id in unanswered]
