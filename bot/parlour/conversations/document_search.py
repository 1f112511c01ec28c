"""Lets the model search its agent's documents, and those attached to the conversation."""

from collections.abc import Sequence
from itertools import groupby

from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.engine import Briefing
from parlour.messages import Message, estimate_tokens, paragraphs
from parlour.retrieval import Libraries, Passage, Query
from parlour.retrieval.citing import Address, addresses_of, numbered
from parlour.storage import conversations
from parlour.tools import ToolContext
from parlour.tools.sources import without_citations

END_OF_PASSAGES = "(End of the passages. The user's message follows.)"


class Documents(Feature):
    """Offers the tool `search_documents`. With `"retrieval": "always"`, it also searches before the model is called."""

    def __init__(self, libraries: Libraries) -> None:
        self._libraries = libraries

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        agent = request.agent
        libraries = libraries_for(request)
        if request.conversation and request.conversation.has_documents:
            libraries.append(conversations.library(request.conversation.id))
        tools = [self._libraries.tool(libraries, request.meter, addresses_for(request))]
        if agent.retrieval != "always":
            return Contribution(tools=tools)
        return Contribution(Briefing(for_question=await self._passages_for(request, ctx)), tools)

    async def _passages_for(self, request: TurnRequest, ctx: ToolContext) -> str:
        agent = request.agent
        found = await self._libraries.search(libraries_for(request), _query(request.history), request.meter)
        if not found:
            return ""
        shown = _within(found, agent.conversation_max_tokens // 2)
        return f"{numbered(shown, ctx, addresses_for(request))}\n\n{END_OF_PASSAGES}"


def libraries_for(request: TurnRequest) -> list[str]:
    """All that the turn may search, except the conversation's own."""
    libraries = [collection.library for collection in request.collections]
    if request.agent.retrieval:
        libraries.append(request.agent.library)
    return libraries


def addresses_for(request: TurnRequest) -> dict[str, Address]:
    return {**addresses_of(request.agent), **{each.library: each.address for each in request.collections}}


def _query(history: Sequence[Message]) -> Query:
    """The newest question, with the exchange before it. Messages that were sent in a row count as one."""
    said = [message for message in history if message.role == "user" or (message.role == "assistant" and message.text)]
    runs = [list(run) for _role, run in groupby(said, lambda message: message.role)]
    if runs and runs[-1][0].role == "assistant":  # an answer that is being continued
        runs.pop()
    texts = ["\n".join(message.text for message in reversed(run)) for run in runs[-3:]]
    earlier_question, earlier_answer, question = ["", "", "", *texts][-3:]
    # The context holds what the question replies to, which says as much about it as the exchange before it.
    quoted = runs[-1][-1].context if runs else ""
    if not question.strip():
        return Query(quoted)
    return Query(question, paragraphs(earlier_question, quoted), without_citations(earlier_answer))


def _within(found: Sequence[Passage], tokens: int) -> list[Passage]:
    """The best passages that fit in so many tokens, and at least one."""
    kept = list(found)
    while len(kept) > 1 and sum(estimate_tokens(passage.excerpt) for passage in kept) > tokens:
        kept.pop()
    return kept
