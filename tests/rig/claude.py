"""Anthropic's Messages API as the scripted model speaks it: its rules for a request, its stream and its cache.

The cache follows Anthropic's guide to prompt caching. OpenRouter passes the same marks on for Claude.
"""

import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from .world import Json

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1100
MAX_MARKS = 4
LOOKBACK_BLOCKS = 20
CACHE_SECONDS = 300
READ_PRICE = 0.1  # of the usual price of input
WRITE_PRICE = 1.25
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


def shortest_cached_prefix(model: str) -> int:
    name = model.replace(".", "-")
    return 4096 if any(family in name for family in ("haiku-4-5", "opus-4-5", "opus-4-6")) else 1024


def parts_of(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def blocks_of(body: Json) -> list[tuple[str, Json]]:
    """Each block of a request with its role, in the order of the cache: tools, system, messages."""
    blocks = [("tools", tool) for tool in body.get("tools", ())]
    blocks += [("system", part) for part in parts_of(body.get("system"))]
    for message in body["messages"]:
        blocks += [(message["role"], part) for part in parts_of(message["content"]) + message.get("tool_calls", [])]
    return blocks


@dataclass
class MarkedCache:
    """A cache that stores a prompt only up to the blocks that a request marks."""

    _expiry: dict[bytes, float] = field(default_factory=dict)

    def use(self, body: Json, tokens: int) -> tuple[int, int]:
        """How many of the request's tokens are read from the cache, and how many are written to it."""
        prefixes, marks = _prefixes(body, tokens)
        now = time.monotonic()
        reachable = {index for mark in marks for index in range(max(0, mark - LOOKBACK_BLOCKS + 1), mark + 1)}
        hits = [index for index in sorted(reachable) if self._expiry.get(prefixes[index][0], 0) > now]
        stored = hits[-1:] + [mark for mark in marks if prefixes[mark][1] >= shortest_cached_prefix(body["model"])]
        for index in stored:
            self._expiry[prefixes[index][0]] = now + CACHE_SECONDS
        read = prefixes[hits[-1]][1] if hits else 0
        return read, max((prefixes[index][1] for index in stored), default=0) - read


def _prefixes(body: Json, tokens: int) -> tuple[list[tuple[bytes, int]], list[int]]:
    """For each block, a digest and the tokens of the prompt up to it. Also the indexes of the marked blocks."""
    digest = hashlib.sha256(body["model"].encode())
    # A change to these settings loses the cached messages, but not the tools and the system prompt.
    settings = json.dumps([body.get("tool_choice"), body.get("thinking")])
    prefixes = []
    marks = []
    size = 0
    for index, (role, block) in enumerate(blocks_of(body)):
        text = json.dumps({name: value for name, value in block.items() if name != "cache_control"})
        digest.update(f"{role}{text}{'' if role in ('tools', 'system') else settings}".encode())
        size += IMAGE_TOKENS * CHARS_PER_TOKEN if "image" in block.get("type", "") else len(block.get("text", text))
        prefixes.append((digest.digest(), size))
        if "cache_control" in block:
            marks.append(index)
    return [(prefix, tokens * length // size) for prefix, length in prefixes], marks


def problem_with(body: Json) -> str | None:
    """Why Anthropic would refuse the request."""
    return next(_problems(body), None)


def _problems(body: Json) -> Iterator[str]:
    blocks = [block for _role, block in blocks_of(body)]
    thinking = body.get("thinking", {})
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    for name in body.keys() & {"store", "stream_options", "reasoning_effort", "max_completion_tokens", "stop"}:
        yield f"{name}: Extra inputs are not permitted"
    if body.get("temperature", 0) > 1:
        yield "temperature: range: 0..1"
    if thinking.get("type") == "enabled" and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`"
    if sum("cache_control" in block for block in blocks) > MAX_MARKS:
        yield "A maximum of 4 blocks with cache_control may be provided."
    if any(block.get("type") == "text" and not block["text"].strip() for block in blocks):
        yield "messages: text content blocks must contain non-whitespace text"
    if any(block.get("type") == "thinking" and block["signature"] != signature(block["thinking"]) for block in blocks):
        yield "messages.1.content.0: Invalid `signature` in `thinking` block"
    unanswered: set[str] = set()
    for message in body["messages"]:
        parts = parts_of(message["content"])
        if message["role"] not in ("user", "assistant") or not parts:
            yield "messages: each needs the role user or assistant, and content"
        if unanswered != {part["tool_use_id"] for part in parts if part["type"] == "tool_result"}:
            yield "messages: `tool_use` ids were found without `tool_result` blocks immediately after"
        unanswered = {part["id"] for part in parts if part["type"] == "tool_use"}


def signature(thought: str) -> str:
    return hashlib.sha256(thought.encode()).hexdigest()


def block_events(index: int, start: Json, deltas: list[Json]) -> Iterator[Json]:
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def thinking_events(index: int, thought: str) -> Iterator[Json]:
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in (thought[:3], thought[3:])]
    deltas.append({"type": "signature_delta", "signature": signature(thought)})
    return block_events(index, {"type": "thinking", "thinking": "", "signature": ""}, deltas)


def tool_events(index: int, call_id: str, name: str, arguments: str) -> Iterator[Json]:
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", arguments[:3], arguments[3:])]
    return block_events(index, {"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas)
