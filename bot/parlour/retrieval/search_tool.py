"""The tool `search_documents`."""

from collections.abc import Awaitable, Callable, Mapping

from parlour.errors import ToolError
from parlour.messages import Json, ToolSpec
from parlour.retrieval.citing import Address, numbered
from parlour.storage.search.passages import Passage
from parlour.tools import Tool, ToolContext

RECORDED_RESULT = "(Passages are shown only in the turn that found them. Search again if you need them later.)"
"""What a conversation keeps of a search. A copy of the passages would outlive their document."""

SPEC = ToolSpec(
    "search_documents",
    "Search the documents that you have been given, and get the five best passages. Use the words and the language "
    "that the documents are likely to use. If the passages do not answer the question, try other words.",
    {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "A question, or a few keywords."}},
        "required": ["query"],
        "additionalProperties": False,
    },
)


def search_tool(search: Callable[[str], Awaitable[list[Passage]]], addresses: Mapping[str, Address] | None) -> Tool:
    async def invoke(arguments: Json, ctx: ToolContext) -> str:
        query = arguments.get("query")
        if not isinstance(query, str):
            raise ToolError('Give "query", as a string.')
        if found := await search(query):
            return numbered(found, ctx, addresses)
        return "Nothing matches."

    return Tool(SPEC, invoke, repeatable=True, recorded_as=RECORDED_RESULT)
