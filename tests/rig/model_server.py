"""A scripted model on loopback that speaks each API of Parlour's, with embeddings and transcription."""

import asyncio
import itertools
import json
import re
import time
import zlib
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from aiohttp import web

from . import claude
from .claude import CHARS_PER_TOKEN
from .world import Json

CACHE_MINIMUM, CACHE_STEP = 1024, 128  # tokens; OpenAI's automatic prefix cache
HEADING = r"\(For your information only: the time is .*\)"
SURROUNDINGS = re.compile(rf"{HEADING}\n\n|(\n\n|^)({HEADING}$|Where you are: on Discord(.+\n)+.+)")
DIMENSIONS = 64


@dataclass
class Reply:
    """What the model does in answer to one call."""

    pieces: list[str] = field(default_factory=lambda: ["ok"])
    first_token_after: float = 0.0
    tokens_per_second: float = 1e9
    tool_calls: list[tuple[str, Json]] = field(default_factory=list)
    finish_reason: str = "stop"
    error: tuple[int, Json] | None = None  # (HTTP status, the body's "error")
    hang_up: bool = False  # drop the connection after the last piece
    raw_deltas: list[Json] = field(default_factory=list)  # Chat Completions deltas, sent as they are
    stall: bool = False  # fall silent after the last piece, until the client leaves
    gate: asyncio.Event | None = None  # the last piece waits for it
    raw: list[bytes | Json] | None = None  # the whole body, in place of the above: bytes as they are, dicts as events
    status: int = 200  # of `raw`
    headers: dict[str, str] = field(default_factory=dict)
    items: list[Json] = field(default_factory=list)  # Responses output ahead of the text: reasoning, hosted calls
    annotations: list[Json] = field(default_factory=list)  # on the text of a Responses message
    thought: str = ""  # a signed block of thinking ahead of the text, in Messages

    def due(self, index: int) -> float:
        """Seconds from the request's arrival until piece `index` is generated."""
        return self.first_token_after + index / self.tokens_per_second


@dataclass
class Call:
    """One request that the model received."""

    api: str
    body: Json
    headers: dict[str, str]
    arrived_at: float = field(default_factory=time.monotonic)
    cached_tokens: int = 0
    completed: bool = False
    path: str = ""
    transport: asyncio.Transport | None = None  # the same for calls that share a connection
    written_tokens: int = 0  # to a cache that stores only what is marked

    @property
    def disconnected(self) -> bool:
        return self.transport is None or self.transport.is_closing()

    @property
    def images(self) -> list[str]:
        """The URL of every image sent, whichever API carried it."""
        items = self.body.get("messages") or self.body.get("input") or []
        contents = [item["content"] for item in items if "content" in item and isinstance(item["content"], list)]
        parts = [part for content in contents for part in content]
        found = [part["image_url"] for part in parts if "image_url" in part]
        found += ["data:{media_type};base64,{data}".format(**part["source"]) for part in parts if "source" in part]
        return [image if isinstance(image, str) else image["url"] for image in found]

    @property
    def turns(self) -> list[tuple[str, str]]:
        """`whole_turns` without the place, and without each question's time and speaker."""
        return [(role, SURROUNDINGS.sub("", text)) for role, text in self.whole_turns]

    @property
    def whole_turns(self) -> list[tuple[str, str]]:
        """(role, text) of everything sent, whichever API carried it."""
        if self.api == "completions":
            return [("user", self.body["prompt"])]
        if self.api == "messages":
            blocks = [(role, block) for role, block in claude.blocks_of(self.body) if role != "tools"]
            return [
                ("tool", block["content"]) if block["type"] == "tool_result" else (role, block.get("text", ""))
                for role, block in blocks
                if block["type"] in ("text", "tool_use", "tool_result")
            ]
        items = self.body.get("messages") or self.body.get("input") or []
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        instructions = [("system", self.body["instructions"])] if self.body.get("instructions") else []
        return instructions + [_role_and_text(item) for item in items]

    @property
    def prompt(self) -> str:
        return json.dumps(self.body.get("tools", "")) + "".join(f"\n{role}: {text}" for role, text in self.whole_turns)

    @property
    def last_user_text(self) -> str:
        return next((text for role, text in reversed(self.turns) if role == "user"), "")

    @property
    def asks_for_summary(self) -> bool:
        return "Write a summary of this conversation" in self.last_user_text

    @property
    def input_tokens(self) -> int:
        return len(self.prompt) // CHARS_PER_TOKEN

    @property
    def billed_tokens(self) -> float:
        """The input at Anthropic's prices for the cache, in tokens of the usual price."""
        plain = self.input_tokens - self.cached_tokens - self.written_tokens
        return plain + self.cached_tokens * claude.READ_PRICE + self.written_tokens * claude.WRITE_PRICE


def _role_and_text(item: Json) -> tuple[str, str]:
    role = "tool" if item.get("type") == "function_call_output" else item.get("role", "assistant")
    content = item.get("content") or item.get("output") or ""
    return role, content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def bag_of_words(text: str) -> list[float]:
    """A vector that is near those of texts with the same words."""
    vector = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return vector


class ModelServer:
    """Answers each call with what `script` returns for it, and keeps the calls."""

    def __init__(self) -> None:
        self.script: Callable[[Call], Reply] = lambda call: Reply()
        self.simulate_cache = False
        self._marked_cache = claude.MarkedCache()
        self.calls: list[Call] = []
        self.other_calls: list[Call] = []  # those that generate no answer; their `api` is a key of `errors`
        self.errors: dict[str, tuple[int, Json]] = {}  # by "models", "embeddings", "transcriptions" or "containers"
        self.models: list[Json] = [{"id": "rig-model", "object": "model", "created": 0, "owned_by": "rig"}]
        self.embed: Callable[[str], list[float]] = bag_of_words
        self.transcript = "Hello from a voice message."
        self.container_files: dict[str, bytes] = {}  # by file id
        self.ollama_context = 0  # when set, it has Ollama's own routes, and loads each model with this context
        self._loaded: set[str] = set()

    def app(self) -> web.Application:
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/{base:.*}v1/{api:chat/completions|responses|completions|messages}", self._generate)
        app.router.add_get("/{base:.*}v1/models", self._models)
        app.router.add_post("/{base:.*}v1/embeddings", self._embeddings)
        app.router.add_post("/{base:.*}v1/audio/transcriptions", self._transcriptions)
        app.router.add_get("/{base:.*}v1/containers/{container}/files/{file}/content", self._container_file)
        app.router.add_get("/api/ps", self._loaded_models)
        app.router.add_post("/api/generate", self._load_model)
        app.router.add_post("/api/show", self._show_model)
        return app

    async def _loaded_models(self, request: web.Request) -> web.Response:
        self.other_calls.append(_call("ollama", request, {}))
        models = [{"name": f"{name}:latest", "context_length": self.ollama_context} for name in self._loaded]
        return web.json_response({"models": models}, status=200 if self.ollama_context else 404)

    async def _show_model(self, request: web.Request) -> web.Response:
        if not self.ollama_context:
            raise web.HTTPNotFound
        return web.json_response({"capabilities": ["completion", "tools"]})

    async def _load_model(self, request: web.Request) -> web.Response:
        self.other_calls.append(_call("ollama", request, await request.json()))
        self._loaded.add(self.other_calls[-1].body["model"])
        return web.json_response({"done": True, "done_reason": "load"})

    def _refusal(self, api: str, request: web.Request, body: Json) -> web.Response | None:
        """Records a call that generates no answer, and gives the error that is scripted for it, if any."""
        self.other_calls.append(_call(api, request, body))
        return _error(*self.errors[api]) if api in self.errors else None

    async def _models(self, request: web.Request) -> web.Response:
        return self._refusal("models", request, {}) or web.json_response({"object": "list", "data": self.models})

    async def _embeddings(self, request: web.Request) -> web.Response:
        body = await request.json()
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        tokens = sum(map(len, texts)) // CHARS_PER_TOKEN
        return self._refusal("embeddings", request, body) or web.json_response({
            "object": "list", "model": body["model"], "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
            "data": [{"object": "embedding", "index": n, "embedding": self.embed(t)} for n, t in enumerate(texts)],
        })  # fmt: skip

    async def _transcriptions(self, request: web.Request) -> web.Response:
        form = await request.post()
        with form["file"].file as audio:
            body = {"model": form["model"], "name": form["file"].filename, "data": audio.read()}
        return self._refusal("transcriptions", request, body) or web.json_response({"text": self.transcript})

    async def _container_file(self, request: web.Request) -> web.Response:
        data = self.container_files.get(request.match_info["file"])
        found = _error(404, {"message": "Container is expired."}) if data is None else web.Response(body=data)
        return self._refusal("containers", request, dict(request.match_info)) or found

    def _cached_tokens(self, call: Call) -> int:
        prompt = call.prompt
        recent = [earlier.prompt for earlier in self.calls[-4:]]
        lengths = range(1, len(prompt) + 1)
        shared = bisect_left(lengths, True, key=lambda n: not any(text.startswith(prompt[:n]) for text in recent))
        tokens = shared // CHARS_PER_TOKEN // CACHE_STEP * CACHE_STEP
        return tokens if tokens >= CACHE_MINIMUM else 0

    async def _generate(self, request: web.Request) -> web.StreamResponse:
        call = _call(request.match_info["api"].split("/")[0], request, await request.json())
        if self.simulate_cache and (call.api == "messages" or "claude" in call.body["model"]):
            call.cached_tokens, call.written_tokens = self._marked_cache.use(call.body, call.input_tokens)
        elif self.simulate_cache:
            call.cached_tokens = self._cached_tokens(call)
        self.calls.append(call)
        if call.api == "messages" and (problem := claude.problem_with(call.body)):
            return _error(400, {"type": "invalid_request_error", "message": problem})
        reply = self.script(call)
        if reply.error:
            return _error(*reply.error, reply.headers)
        if not call.body.get("stream"):
            await asyncio.sleep(reply.due(len(reply.pieces) - 1))
            call.completed = True
            return web.json_response(_response(call, reply) if call.api == "responses" else _completion(call, reply))

        stream = web.StreamResponse(status=reply.status, headers={"Content-Type": "text/event-stream"} | reply.headers)
        scripted = {"responses": _response_events, "messages": _message_events}.get(call.api, _completion_chunks)
        try:
            await stream.prepare(request)
            async for event in scripted(call, reply) if reply.raw is None else _paced(call, reply, reply.raw):
                await stream.write(event if isinstance(event, bytes) else _encoded(event))
            while reply.stall and not call.disconnected:
                await asyncio.sleep(0.01)
            if (reply.hang_up or reply.stall) and call.transport:
                call.transport.close()
                return stream
            call.completed = True
            if call.api in ("chat", "completions") and reply.raw is None:
                await stream.write(b"data: [DONE]\n\n")
        except ConnectionError:
            pass  # the client stopped the generation
        return stream


def _call(api: str, request: web.Request, body: Json) -> Call:
    return Call(api, body, dict(request.headers), path=request.path, transport=request.transport)


def _error(status: int, error: Json, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": error}, status=status, headers=headers)


def _encoded(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


async def _paced(call: Call, reply: Reply, pieces: list) -> AsyncIterator:
    for index, piece in enumerate(pieces):
        await asyncio.sleep(max(call.arrived_at + reply.due(index) - time.monotonic(), 0))
        if reply.gate and index == len(reply.pieces) - 1:
            await reply.gate.wait()
        yield piece


def _envelope(call: Call, kind: str) -> Json:
    kind = kind if call.api == "chat" else "text_completion"
    return {"id": f"chatcmpl-{id(call)}", "object": kind, "created": 1, "model": call.body["model"]}


def _usage(call: Call, reply: Reply) -> Json:
    return {"prompt_tokens": call.input_tokens, "completion_tokens": len(reply.pieces),
            "total_tokens": call.input_tokens + len(reply.pieces),
            "prompt_tokens_details": {"cached_tokens": call.cached_tokens,
                                      "cache_write_tokens": call.written_tokens}}  # fmt: skip


def _tool_calls(call: Call, reply: Reply) -> list[Json]:
    return [{"index": n, "id": f"call_{id(call)}_{n}", "type": "function",
             "function": {"name": name, "arguments": json.dumps(arguments)}}
            for n, (name, arguments) in enumerate(reply.tool_calls)]  # fmt: skip


def _completion(call: Call, reply: Reply) -> Json:
    text = "".join(reply.pieces)
    message = {"role": "assistant", "content": text, "tool_calls": _tool_calls(call, reply) or None}
    choice = {"index": 0, "finish_reason": "tool_calls" if reply.tool_calls else reply.finish_reason}
    choice |= {"message": message} if call.api == "chat" else {"text": text}
    return _envelope(call, "chat.completion") | {"choices": [choice], "usage": _usage(call, reply)}


async def _completion_chunks(call: Call, reply: Reply) -> AsyncIterator[Json]:
    envelope = _envelope(call, "chat.completion.chunk")

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        payload = {"delta": delta} if call.api == "chat" else {"text": delta.get("content", "")}
        return envelope | {"choices": [{"index": 0, "finish_reason": finish_reason} | payload]}

    yield chunk({"role": "assistant", "content": ""})
    async for piece in _paced(call, reply, reply.pieces):
        yield chunk({"content": piece})
    for delta in reply.raw_deltas + [{"tool_calls": [tool_call]} for tool_call in _tool_calls(call, reply)]:
        yield chunk(delta)
    if reply.hang_up or reply.stall:
        return
    yield chunk({}, "tool_calls" if reply.tool_calls else reply.finish_reason)
    if (call.body.get("stream_options") or {}).get("include_usage"):
        yield envelope | {"choices": [], "usage": _usage(call, reply)}


def _response(call: Call, reply: Reply) -> Json:
    content = [{"type": "output_text", "text": "".join(reply.pieces), "annotations": reply.annotations}]
    output: list[Json] = [
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    ]
    output = reply.items + output * bool(reply.pieces)
    output += [
        {"type": "function_call", "id": f"fc_{c['index']}", "call_id": c["id"], "status": "completed"} | c["function"]
        for c in _tool_calls(call, reply)
    ]
    cut_short = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish_reason)
    return {
        "id": f"resp_{id(call)}", "object": "response", "created_at": 1, "model": call.body["model"], "output": output,
        "status": "incomplete" if cut_short else "completed", "error": None,
        "incomplete_details": {"reason": cut_short} if cut_short else None,
        "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
        "usage": {"input_tokens": call.input_tokens, "output_tokens": len(reply.pieces),
                  "total_tokens": call.input_tokens + len(reply.pieces),
                  "input_tokens_details": {"cached_tokens": call.cached_tokens},
                  "output_tokens_details": {"reasoning_tokens": 0}},
    }  # fmt: skip


async def _response_events(call: Call, reply: Reply) -> AsyncIterator[Json]:
    final, sequence = _response(call, reply), iter(range(10**9))

    def event(kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(sequence), **fields}

    yield event("created", response=final | {"status": "in_progress", "output": [], "usage": None})
    for index, item in enumerate(final["output"]):
        at = {"item_id": item["id"], "output_index": index}
        if item["type"] == "message":
            part = item["content"][0]
            yield event("output_item.added", output_index=index, item=item | {"status": "in_progress", "content": []})
            yield event("content_part.added", **at, content_index=0, part=part | {"text": ""})
            async for piece in _paced(call, reply, reply.pieces):
                yield event("output_text.delta", **at, content_index=0, delta=piece, logprobs=[])
            if reply.hang_up or reply.stall:
                return
            yield event("output_text.done", **at, content_index=0, text=part["text"], logprobs=[])
            yield event("content_part.done", **at, content_index=0, part=part)
        elif item["type"] != "function_call":
            yield event("output_item.added", output_index=index, item={"type": item["type"], "id": item["id"]})
        else:
            yield event("output_item.added", output_index=index, item=item | {"status": "in_progress", "arguments": ""})
            yield event("function_call_arguments.delta", **at, delta=item["arguments"])
            yield event("function_call_arguments.done", **at, name=item["name"], arguments=item["arguments"])
        yield event("output_item.done", output_index=index, item=item)
    yield event(final["status"], response=final)


async def _message_events(call: Call, reply: Reply) -> AsyncIterator[Json]:
    usage = {
        "input_tokens": call.input_tokens - call.cached_tokens - call.written_tokens,
        "cache_read_input_tokens": call.cached_tokens,
        "cache_creation_input_tokens": call.written_tokens,
        "output_tokens": 1,
    }
    yield {"type": "message_start", "message": {"role": "assistant", "model": call.body["model"], "usage": usage}}
    yield {"type": "ping"}
    indexes = itertools.count()
    if reply.thought:
        for event in claude.thinking_events(next(indexes), reply.thought):
            yield event
    if reply.pieces:
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces]
        start, *middle, stop = claude.block_events(next(indexes), {"type": "text", "text": ""}, deltas)
        yield start
        async for event in _paced(call, reply, middle):
            yield event
        yield stop
    if reply.hang_up or reply.stall:
        return
    for tool_call in _tool_calls(call, reply):
        for event in claude.tool_events(next(indexes), tool_call["id"], **tool_call["function"]):
            yield event
    reason = "tool_use" if reply.tool_calls else claude.STOP_REASONS[reply.finish_reason]
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": len(reply.pieces)}}
    yield {"type": "message_stop"}
