"""Brings back earlier images, and does without a document's images where a model refuses them."""

import re
from dataclasses import replace

from parlour.conversations.attachments.file_budget import image_mark, surely_sent
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.documents.limits import MAX_IMAGES
from parlour.engine.window import IMAGE_STEP, KEPT_IMAGES
from parlour.errors import ProviderError
from parlour.i18n import _
from parlour.messages import Message, paragraphs
from parlour.storage import Database, files
from parlour.tools import ToolContext

PICTURE_SUFFIX = re.compile(r"\.(?:jpe?g|png|webp|gif|bmp|tiff?|hei[cf]|avif|pdf)\b", re.IGNORECASE)


class AttachedImages(Feature):
    """Only the latest few images stay in view. A question that names the file of an earlier one gets it again."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        if not (request.conversation and request.history and PICTURE_SUFFIX.search(request.history[-1].text)):
            return None
        question = request.history[-1]
        named = PICTURE_SUFFIX.sub(".", question.text).casefold()
        in_view = _names_in_view(request)
        stored = await self._database.read(files.image_names, request.conversation.id)
        wanted = [key for name, key in stored.items() if name not in in_view and _file_stem(name) in named]
        wanted = wanted[: max(0, MAX_IMAGES - len(question.images))]
        if not wanted:
            return None
        images = await self._database.read(files.read_images, wanted)
        context = paragraphs(question.context, "\n".join(map(image_mark, images)))
        question = replace(question, context=context, images=(*question.images, *images), tokens=0)
        return Contribution(history=[*request.history[:-1], question])

    def recover(self, request: TurnRequest, error: ProviderError) -> Contribution | None:
        """A model that refuses a document's scanned pages can still answer from the rest of it."""
        history = list(request.history)
        names: list[str] = []
        for index in reversed(range(len(history))):
            message = history[index]
            if message.role != "user":
                break
            if any(image_mark(image) not in message.context for image in message.images):
                return None
            names[:0] = [image.name for image in message.images]
            history[index] = _without_scans(message)
        if not names:
            return None
        reason = _("This model did not accept images, so it did not see: {names}.", names="; ".join(names))
        return Contribution(notices=[_("Left out: {reason}", reason=reason)], history=history)


def _without_scans(question: Message) -> Message:
    context = question.context
    for image in question.images:
        context = context.replace(image_mark(image), f"[Left out, because you cannot see images: {image.name}]")
    return replace(question, context=context, images=(), tokens=0)


def _file_stem(image_name: str) -> str:
    """With its dot: "lease." for "lease.pdf, page 2". A photo is stored as a JPEG, whatever its suffix was."""
    return PICTURE_SUFFIX.split(image_name)[0].casefold() + "."


def _names_in_view(request: TurnRequest) -> list[str]:
    agent = request.agent
    *earlier, question = surely_sent(
        request.history, request.tokens_before, agent.conversation_max_tokens, agent.context_count
    )
    kept = [image for message in earlier for image in message.images]
    if len(kept) > KEPT_IMAGES:
        kept = kept[-(KEPT_IMAGES - IMAGE_STEP + 1) :]
    return [image.name for image in (*kept, *question.images)]
