"""What a model is sent of its tools' results: their images, and no more than its context holds."""

import base64
import io
import json

import pytest
from mcp import types
from PIL import Image

from parlour.engine import Briefing, Engine
from parlour.messages import File, Message, ToolSpec
from parlour.tools import Tool
from parlour.tools.mcp_results import read_result
from tests.providers.conftest import LOOKUP, in_turn, refusal, role_apis
from tests.rig.model_server import Reply

CALLS_TWICE = Reply([], tool_calls=[("lookup", {"n": 1}), ("lookup", {"n": 2})])
LONG_TEXT = "The start. " + "word " * 4500


def picture(data=None, **fields):
    if data is None:
        Image.new("RGB", (8, 8), "red").save(buffer := io.BytesIO(), "PNG")
        data = buffer.getvalue()
    return {"type": "image", "data": base64.b64encode(data).decode(), "mimeType": "image/png", **fields}


def returning(*blocks, spec=LOOKUP):
    """A tool whose first call gives these blocks, as an MCP server would."""

    async def invoke(arguments, ctx):
        if arguments["n"] != 1:
            return "Nothing more."
        return read_result(types.CallToolResult.model_validate({"content": blocks}), ctx)

    return Tool(spec, invoke)


async def turn(caller, tool, history=(), **settings):
    history = [*history, Message("user", "Look it up.")]
    return [event async for event in Engine(caller.providers).run(caller.agent(**settings), history, tools=[tool])]


def images_in(call):
    return json.dumps(call.body).count("image/jpeg")


@pytest.fixture
def ollama(model, configured):
    model.ollama_context = 4096
    return configured(providers={"ollama": {"baseUrl": model.url}}, defaults={"provider": "ollama", "model": "qwen3"})


@role_apis
async def test_a_tools_image_reaches_the_model_and_the_member_but_not_the_record(model, caller, api):
    model.script = in_turn(CALLS_TWICE, Reply(["It is red."]))
    events = await turn(caller, returning(picture()), api=api)

    assert [images_in(call) for call in model.calls] == [0, 1]
    sent = json.dumps(model.calls[1].body)
    assert sent.index("Nothing more.") < sent.index("image/jpeg")  # no message may come between two results
    assert [event.name for event in events if isinstance(event, File)] == ["image-1.png"]
    assert not any(event.images for event in events if isinstance(event, Message))


@pytest.mark.parametrize("words", ["This model does not support image input.", "Content must be a string."])
async def test_a_model_that_refuses_a_tools_image_still_answers(model, caller, words):
    replies = in_turn(CALLS_TWICE, Reply(["Here it is."]))
    model.script = lambda call: refusal(400, words) if images_in(call) else replies(call)
    assert "Here it is." in await turn(caller, returning(picture()), api="chat")
    assert "you cannot see it" in json.dumps(model.calls[-1].body)


async def test_ollama_is_not_sent_a_tools_image_that_it_would_drop(model, ollama):
    model.script = in_turn(CALLS_TWICE, Reply(["Here it is."]))
    assert "Here it is." in await turn(ollama, returning(picture()))
    assert [images_in(call) for call in model.calls] == [0, 0]


async def test_images_that_are_broken_too_many_or_for_the_user_alone_reach_only_the_member(model, caller):
    model.script = in_turn(CALLS_TWICE, Reply())
    blocks = [picture(annotations={"audience": ["user"]}), picture(b"broken"), *[picture()] * 5]
    events = await turn(caller, returning(*blocks))

    assert images_in(model.calls[1]) == 4
    assert all(f"not shown image-{number}.png" in json.dumps(model.calls[1].body) for number in (2, 7))
    assert sum(isinstance(event, File) for event in events) == 7


async def test_a_result_longer_than_ollamas_context_loses_its_end_and_is_recorded_whole(model, ollama):
    model.script = in_turn(CALLS_TWICE, Reply(["Found."]))
    events = await turn(ollama, returning({"type": "text", "text": LONG_TEXT}))

    first, second = [text for role, text in model.calls[1].turns if role == "tool"]
    assert first.startswith("The start.") and first.endswith("[The rest is left out.]") and second == "Nothing more."
    assert 1500 < model.calls[1].input_tokens < 4096 - 1500
    assert "Found." in events and LONG_TEXT in [event.text for event in events if isinstance(event, Message)]


async def test_a_result_is_shortened_when_a_server_refuses_it_without_stating_its_context(model, caller):
    replies = in_turn(CALLS_TWICE, Reply(["Found."]))
    overflow = refusal(400, "Your input exceeds the context window.", code="context_length_exceeded")
    model.script = lambda call: overflow if call.input_tokens > 2000 else replies(call)
    assert "Found." in await turn(caller, returning({"type": "text", "text": LONG_TEXT}))


async def test_a_long_result_is_shortened_before_the_short_turn_that_led_to_it(model, caller):
    replies = in_turn(CALLS_TWICE, Reply(["Found."]))
    overflow = refusal(400, "Your input exceeds the context window.", code="context_length_exceeded")
    model.script = lambda call: overflow if call.input_tokens > 2000 else replies(call)
    history = [Message("user", "Tell me."), Message("assistant", "word " * 1200)]
    assert "Found." in await turn(caller, returning({"type": "text", "text": LONG_TEXT}), history)
    assert ("user", "Tell me.") in model.calls[-1].turns


async def test_a_result_of_numbers_is_shortened_for_ollama_beside_the_questions_passages(model, ollama):
    model.script = in_turn(*[Reply([], tool_calls=[("lookup", {"n": n})]) for n in range(1, 6)], Reply(["Found."]))
    tool = returning({"type": "text", "text": "1234567," * 2000})
    briefing = Briefing(for_question="A passage. " * 150)
    events = Engine(ollama.providers).run(ollama.agent(), [Message("user", "Sum it.")], tools=[tool], briefing=briefing)
    assert "Found." in [event async for event in events]
    assert "A passage." in model.calls[1].prompt


async def test_tools_that_a_model_cannot_use_take_no_room_from_the_conversation(model, ollama):
    model.script = lambda call: refusal(400, "qwen3 does not support tools") if "tools" in call.body else Reply()
    tool = returning(spec=ToolSpec("lookup", "word " * 1600, {"type": "object"}))
    history = [Message("user", "word " * 800), Message("assistant", "Noted.")]
    await turn(ollama, tool, history)
    await turn(ollama, tool, history)
    assert ("assistant", "Noted.") in model.calls[-1].turns
