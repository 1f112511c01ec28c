"""Asks a server what its model can do, where the server would drop the rest of a request and say nothing."""

from contextlib import suppress
from typing import TYPE_CHECKING

import orjson

from parlour.providers.faults.failures import MALFORMED, Failure
from parlour.providers.learning import refusals
from parlour.providers.learning.quirks import Lesson, ModelMemory, Topic
from parlour.providers.request import Request

if TYPE_CHECKING:
    from parlour.providers.connection import Connection


async def missing_ability(request: Request, memory: ModelMemory, connection: "Connection") -> Lesson | None:
    """What the request needs and the model lacks. Only servers that an operator runs are asked."""
    root = connection.endpoint.url.removesuffix("/v1")
    with suppress(Failure, *MALFORMED):
        if memory.is_on_ollama and any(message.images for message in request.messages):
            details = orjson.loads(await connection.post(f"{root}/api/show", {"model": request.model.name}))
            if "vision" not in details["capabilities"]:
                return Lesson(Topic.REFUSES, refusals.IMAGES)
        if connection.endpoint.is_local and request.tools:
            properties = orjson.loads(await connection.get(f"{root}/props"))
            if not properties["chat_template_caps"]["supports_tools"]:
                return Lesson(Topic.REFUSES, refusals.TOOLS)
    return None
