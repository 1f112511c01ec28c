"""Keeps the documents that were attached to a conversation within the model's reach."""

from collections.abc import Sequence

from parlour.conversations.attachments.attached_files import AttachedFiles
from parlour.conversations.attachments.file_budget import surely_sent, usable_tokens, window_tokens
from parlour.conversations.attachments.recordings import name_as_sent
from parlour.conversations.document_search import addresses_for, libraries_for
from parlour.conversations.turns.request import Contribution, Feature, TurnRequest
from parlour.documents.excerpts import end_mark, fair_shares
from parlour.engine import Briefing
from parlour.errors import ToolError
from parlour.i18n import _
from parlour.links import is_link
from parlour.messages import Json, Message, ToolSpec, estimate_tokens, paragraphs, tokens_of
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.retrieval.citing import numbered
from parlour.retrieval.query import Query
from parlour.retrieval.search_tool import search_tool
from parlour.storage import Database
from parlour.storage.files import AttachedDocument
from parlour.storage.messages import Stored
from parlour.storage.search.passages import Passage
from parlour.tools import Tool, ToolContext

ADDED_SHARE = 0.25  # of the window, for what goes with one question
PART_TOKENS = 4000
OPENING_TOKENS = 100
MAX_LISTED = 20

READ_ATTACHMENT = ToolSpec(
    "read_attachment",
    "Read a file that was attached to this conversation, one part at a time. The result says how many parts it has.",
    {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The file's name."},
            "part": {"type": "integer", "description": "1 for the start of the file."},
        },
        "required": ["name", "part"],
        "additionalProperties": False,
    },
)


class Attachments(Feature):
    """Sends what a question needs of the files that its window does not hold whole, and offers `read_attachment`."""

    def __init__(self, database: Database, libraries: Libraries, providers: Providers) -> None:
        self._database = database
        self._libraries = libraries
        self._providers = providers

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        if not (request.conversation and request.history):
            return None
        question = request.history[-1]
        if not isinstance(question, Stored):
            return None
        attached = AttachedFiles(self._database, self._libraries, request.conversation.id, request.meter)
        await attached.load(question.id)
        if not attached.documents:
            return None
        ctx.has_web_content |= any(is_link(document.name) for document in attached.documents)
        room = await window_tokens(self._providers, request.agent)
        count = request.agent.context_count
        are_all_in_view = not _unseen(attached, surely_sent(request.history, request.tokens_before, room, count))
        if not (
            are_all_in_view and attached.can_skim_all
        ):  # indexing delays the answer, so it waits until it is needed
            await attached.update_index(question.id)
        tools = [_read_tool(attached, max(1, min(PART_TOKENS, int(room * ADDED_SHARE))))]
        if attached.unindexed:  # the usual tool would not find these
            others = libraries_for(request)
            tools.append(search_tool(lambda text: attached.search(Query(text), others), addresses_for(request)))
        if are_all_in_view:
            return Contribution(tools=tools)
        sent = surely_sent(request.history, request.tokens_before, room, count, int(room * ADDED_SHARE))
        text, notices = await _reminder(attached, request.history, sent, room, ctx)
        return Contribution(Briefing(for_question=text), tools, notices)


def _unseen(attached: AttachedFiles, sent: Sequence[Message]) -> list[AttachedDocument]:
    in_view = "".join(message.context for message in sent)
    return [document for document in attached.documents if end_mark(document.name) not in in_view][-MAX_LISTED:]


async def _reminder(
    attached: AttachedFiles, history: Sequence[Message], sent: Sequence[Message], room: int, ctx: ToolContext
) -> tuple[str, list[str]]:
    """For each file that is not in view: its name, its start, and the passages that fit the question.

    With that come notices for the member, about the files that the question needs and gets only in part.
    """
    in_view = "".join(message.context for message in sent)
    unseen = _unseen(attached, sent)
    question = history[-1]
    tokens = int(room * ADDED_SHARE)
    found = await attached.search(_query(history))
    found = [passage for passage in found if passage.text.strip() not in in_view]
    sent_ids = {message.id for message in sent if isinstance(message, Stored)}
    gone = [document for document in unseen if document.question_id not in sent_ids]
    wanted = [_wanted_tokens(document, question, attached.documents) for document in gone]
    free = max(tokens, usable_tokens(room) - tokens_of(sent))
    sizes = fair_shares(wanted, free if sum(wanted) <= free else free - tokens // 2)
    starts = await attached.starts(gone, sizes)
    tokens = min(tokens, free - sum(map(estimate_tokens, starts)))
    found = _fitting([passage for passage in found if not any(passage.text.strip() in text for text in starts)], tokens)
    names = ", ".join(document.name for document in unseen)
    text = paragraphs(
        f"[These files were attached to this conversation, and you may not have all of their text: {names}. "
        "If you can call tools, read_attachment and search_documents give more. "
        "Do not guess at what you have not seen.]",
        *starts,
        numbered(found, ctx) if found else "",
    )
    matched = {passage.file for passage in found}
    notices = [
        _("Only part of {name} goes with this question.", name=document.name)
        for document, wish, size in zip(gone, wanted, sizes, strict=True)
        if size < document.text_tokens and (wish == document.text_tokens or document.name in matched)
    ]
    return text, notices


def _wanted_tokens(document: AttachedDocument, question: Message, documents: Sequence[AttachedDocument]) -> int:
    """Someone who names an earlier file, or sends another, is likely to want the two compared."""
    brings_file = isinstance(question, Stored) and any(each.question_id == question.id for each in documents)
    if brings_file or name_as_sent(document.name).casefold() in question.text.casefold():
        return document.text_tokens
    return min(document.text_tokens, OPENING_TOKENS)


def _query(history: Sequence[Message]) -> Query:
    earlier = {message.role: message.text for message in history[:-1] if message.text}
    return Query(history[-1].text, earlier.get("user", ""), earlier.get("assistant", ""))


def _fitting(found: Sequence[Passage], tokens: int) -> list[Passage]:
    """The best one always goes."""
    kept: list[Passage] = []
    for passage in found:
        tokens -= estimate_tokens(passage.excerpt)
        if tokens >= 0 or not kept:
            kept.append(passage)
    return kept


def _read_tool(attached: AttachedFiles, part_tokens: int) -> Tool:
    async def invoke(arguments: Json, ctx: ToolContext) -> str:
        by_name = {document.name: document for document in attached.documents}
        document = by_name.get(str(arguments.get("name")).strip())
        if document is None:
            raise ToolError(f"There is no such file. The files are: {', '.join(by_name)}")
        parts = -(-document.text_tokens // part_tokens)
        part = str(arguments.get("part") or 1)
        if not (part.isdecimal() and 1 <= int(part[:12]) <= parts):
            raise ToolError(f'Give "part" as a number from 1 to {parts}.')
        excerpt = await attached.excerpt(document, part_tokens, (int(part) - 1) * part_tokens)
        return f"[{document.name}, part {part} of {parts}]\n{excerpt.text}"

    return Tool(READ_ATTACHMENT, invoke, repeatable=True)
