"""Adds tools' images to their results, and shortens results that a model's context cannot hold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from parlour.documents import read_file
from parlour.documents.excerpts import fair_shares
from parlour.engine.prompt import shortened
from parlour.errors import InputError
from parlour.messages import FRAMING_TOKENS, File, Message, estimate_tokens, paragraphs, tokens_of

MAX_IMAGES = 4  # for one round of calls
SHORTEST_RESULT = 200  # tokens
NOT_SHOWN = "[You are not shown {name}.]"


async def with_images(result: Message, files: Sequence[File]) -> Message:
    """The result with the images of its round, scaled like a member's. Those that do not go are named."""
    images: list[File] = []
    notes = []
    for file in files:
        scaled: list[File] = []
        if len(images) < MAX_IMAGES:
            with suppress(InputError):
                scaled = (await read_file(file, draw=True)).images
        if scaled and len(images) + len(scaled) <= MAX_IMAGES:
            images += scaled
        else:
            notes.append(NOT_SHOWN.format(name=file.name))
    return replace(result, images=tuple(images), transient=paragraphs(result.transient, *notes), tokens=0)


def fitted(added: Sequence[Message], room: int) -> Sequence[Message]:
    """A turn's calls and results in about `room` tokens. Images go first. Then the longest results lose their ends."""
    if tokens_of(added) <= room:
        return added
    results = [message for message in added if message.role == "tool"]
    room -= tokens_of(added) - tokens_of(results) + FRAMING_TOKENS * len(results)
    shares = iter(fair_shares([estimate_tokens(result.content) for result in results], max(room, 0)))
    return [_cut(message, next(shares)) if message.role == "tool" else message for message in added]


def _cut(result: Message, tokens: int) -> Message:
    text = shortened(result.content, max(tokens, SHORTEST_RESULT))
    notes = [NOT_SHOWN.format(name=image.name) for image in result.images]
    return Message("tool", paragraphs(text, *notes), call_id=result.call_id)
