"""Turns the result of an MCP tool into text and images for the model, and files for the member."""

import base64
import json
import mimetypes
from pathlib import PurePosixPath
from urllib.parse import unquote

from mcp import types

from parlour.errors import ToolError
from parlour.messages import File
from parlour.tools.context import ToolContext

TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")
SHORTEST_REPEATED_FILE = 64  # shorter base64 could match ordinary text by chance


def read_result(result: types.CallToolResult, ctx: ToolContext) -> str:
    """Raises ToolError with the text if the tool reports an error."""
    parts = [_read_block(block, ctx) for block in result.content]
    if result.structured_content is not None and not _is_repeated(result.structured_content, parts):
        parts.append(_without_files(json.dumps(result.structured_content, ensure_ascii=False), result))
    text = "\n".join(parts)
    if result.is_error:
        raise ToolError(text or "The tool failed and gave no reason.")
    return text or "The tool finished and returned nothing."


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Most servers send their data twice, as the protocol advises. Some put the structured copy under one key."""
    parsed = [_parsed(text) for text in texts]
    if structured in parsed:
        return True
    if isinstance(structured, dict) and len(structured) == 1:
        key, value = next(iter(structured.items()))
        return key in ("result", "content") and (value in texts or value in parsed or value == parsed != [])
    return False


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _without_files(text: str, result: types.CallToolResult) -> str:
    """A second copy of a file, in base64, would only cost tokens."""
    for block in result.content:
        source = block.resource if isinstance(block, types.EmbeddedResource) else block
        encoded = getattr(source, "data", "") or getattr(source, "blob", "")
        if len(encoded) >= SHORTEST_REPEATED_FILE:
            text = text.replace(encoded, "(the file above)")
    return text


def _read_block(block: types.ContentBlock, ctx: ToolContext) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        details = ", ".join(filter(None, [block.description, block.mime_type]))
        link = f"{block.title or block.name}: {block.uri}"
        return f"{link} ({details})" if details else link
    audience = block.annotations and block.annotations.audience
    is_for_model = not audience or "assistant" in audience
    if not isinstance(block, types.EmbeddedResource):
        return _read_file(f"{block.type}-{len(ctx.files) + 1}", block.data, block.mime_type, ctx, is_for_model)
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"{resource.uri}:\n{resource.text}"
    name = PurePosixPath(unquote(resource.uri.partition("?")[0])).name or "file"
    return f"{resource.uri}:\n{_read_file(name, resource.blob, resource.mime_type, ctx, is_for_model)}"


def _read_file(name: str, encoded: str, media_type: str | None, ctx: ToolContext, is_for_model: bool) -> str:
    """Attaches a file. If that fails, the model is told why, and still gets the rest of the result."""
    media_type = (media_type or "").partition(";")[0].strip()
    if "." not in name:
        name += mimetypes.guess_extension(media_type) or ""
    try:
        data = base64.urlsafe_b64decode(encoded.rpartition(",")[2] + "==")  # also as a data URL, or without padding
    except ValueError:
        return f"[{name} is damaged, and could not be attached.]"
    if is_for_model and media_type.startswith("image/"):
        ctx.images_for_model.append(File(name, media_type, data))
    try:
        ctx.attach(name, data, media_type or None)
        note = f"[{name} is attached to your answer.]"
    except ToolError as error:
        note = f"[{name} could not be attached. {error}]"
    if media_type.startswith(TEXT_TYPES):
        return f"{note}\n{data.decode(errors='replace')}"
    return note
