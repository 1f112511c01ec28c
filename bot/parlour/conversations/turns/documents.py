"""Lets the model search its agent's documents, and those attached to the conversation."""

from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.retrieval import Library
from parlour.storage import conversations
from parlour.tools import ToolContext


class Documents(Feature):
    """Offers the tool `search_documents`."""

    def __init__(self, library: Library) -> None:
        self._library = library

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        libraries = []
        if request.agent.retrieval:
            libraries.append(request.agent.library)
        if request.conversation and request.conversation.has_documents:
            libraries.append(conversations.library(request.conversation.id))
        if not libraries:
            return None
        return Contribution(tools=[self._library.tool(libraries, request.meter)])
