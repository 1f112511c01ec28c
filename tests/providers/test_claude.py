"""Anthropic's Messages API, and the cache that stores only what is marked."""

import json
from dataclasses import replace

import pytest

from parlour.engine import Briefing
from parlour.errors import Fault
from parlour.messages import Message, ToolCall
from parlour.usage import Usage
from tests.providers.conftest import IMAGE, LOOKUP, in_turn, refusal
from tests.rig import claude
from tests.rig.model_server import Reply

MARK = {"cache_control": {"type": "ephemeral"}}
THINKS_AND_CALLS = Reply(["Looking."], thought="A plan", tool_calls=[("lookup", {"n": 1}), ("lookup", {})])
ROUTES = [{"provider": "anthropic"}, {"provider": "openrouter", "model": "anthropic/claude-sonnet-5"}]


@pytest.fixture
def caller(model, configured, monkeypatch):
    monkeypatch.setenv("CLAUDE_KEY", "claude-key")
    address = {"baseUrl": model.url, "keyEnv": "CLAUDE_KEY"}
    providers = {"anthropic": address | {"api": "messages"}, "openrouter": address}
    return configured(providers=providers, defaults={"provider": "anthropic", "model": "claude-sonnet-4-6"})


async def tool_round(model, caller):
    model.script = in_turn(THINKS_AND_CALLS, Reply())
    message = (await caller.reply(tools=[LOOKUP])).message
    stored = replace(message, opaque=json.loads(json.dumps(message.opaque)))
    return [Message("user", "Hello"), stored, *(Message("tool", "found", call_id=call.id) for call in message.calls)]


async def test_a_request_has_anthropics_headers_and_shapes(model, caller):
    await caller.providers.warm(caller.agent())
    await caller.reply(Message("user", "What?", images=(IMAGE,)), prompt="Be brief.", temperature=1.5)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}}
    assert model.calls[0].body == {
        "model": "claude-sonnet-4-6",
        "stream": True,
        "temperature": 1,
        "max_tokens": 1500,
        "system": [{"type": "text", "text": "Be brief."} | MARK],
        "messages": [{"role": "user", "content": [image, {"type": "text", "text": "What?"} | MARK]}],
    }
    for call in model.other_calls + model.calls:
        headers = {name.lower(): value for name, value in call.headers.items()}
        assert headers.items() >= {"x-api-key": "claude-key", "anthropic-version": "2023-06-01"}.items()
        assert "authorization" not in headers


@pytest.mark.parametrize(
    ("name", "effort", "fields"),
    [
        ("claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}, "max_tokens": 3548}),
        ("claude-opus-5", "high", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        ("claude-opus-5", "none", {"thinking": {"type": "disabled"}, "max_tokens": 1500}),
        ("claude-opus-5", None, {"max_tokens": 1500 + 4096}),
    ],
)
async def test_an_effort_is_sent_in_the_form_that_the_model_takes(model, caller, name, effort, fields):
    await caller.reply(model=name, reasoning_effort=effort)
    assert model.calls[0].body.items() >= fields.items()


async def test_an_effort_that_claude_lacks_becomes_the_nearest(model, caller):
    words = "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium."
    model.script = in_turn(refusal(400, words, type="invalid_request_error"), Reply())
    await caller.reply(reasoning_effort="xhigh")
    assert model.calls[1].body["output_config"] == {"effort": "high"}


async def test_thinking_is_hidden_and_goes_back_signed_with_all_results_in_one_message(model, caller):
    history = await tool_round(model, caller)
    assert history[1].text == "Looking."
    await caller.reply(*history, tools=[LOOKUP], may_call=False)
    _question, answer, results = model.calls[-1].body["messages"]
    assert answer["content"][0] == {"type": "thinking", "thinking": "A plan", "signature": claude.signature("A plan")}
    assert [block.get("input") for block in answer["content"][1:]] == [None, {"n": 1}, {}]
    assert [block["type"] for block in results["content"]] == ["tool_result"] * 2
    assert (len(model.calls), model.calls[-1].body["tool_choice"]) == (2, {"type": "none"})


async def test_a_stale_signature_neither_blocks_its_conversation_nor_changes_another(model, caller):
    sound = [*await tool_round(model, caller), Message("user", "More")]
    stale = [*await tool_round(model, caller), Message("user", "More")]
    stale[1].opaque["blocks"][0]["signature"] = "stale"
    assert (await caller.reply(*stale, tools=[LOOKUP])).message.text == "ok"
    await caller.reply(*sound, tools=[LOOKUP])
    assert "A plan" in json.dumps(model.calls[-1].body)


@pytest.mark.parametrize("tools", [(), [LOOKUP]])
async def test_an_odd_history_is_put_in_a_form_that_claude_takes(model, caller, tools):
    call = Message("assistant", " ", calls=(ToolCall("a.b:0", "lookup", '{"n": '),))
    await caller.reply(call, Message("tool", "", call_id="a.b:0"), Message("user", " "), tools=tools)
    assert len(model.calls) == 1


async def test_input_includes_what_the_cache_read_and_stored(model, caller):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
    start = {"type": "message_start", "message": {"model": "claude-dated", "usage": usage}}
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}}
    model.script = lambda call: Reply(raw=[start, end, {"type": "message_stop"}])
    reply = await caller.reply()
    assert (reply.usage, reply.model) == (Usage(95, 9, 60, 30), "claude-dated")


async def test_an_overload_inside_the_stream_is_tried_again(model, caller):
    model.script = lambda call: Reply(raw=[{"type": "error", "error": {"type": "overloaded_error"}}])
    assert ((await caller.error()).fault, len(model.calls)) == (Fault.DOWN, 3)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("passages", ["", "Passages for this question alone. " * 5])
async def test_a_long_conversation_bills_under_a_quarter_of_its_input(model, caller, route, passages):
    model.simulate_cache = True
    model.script = lambda call: Reply([f"Answer {len(model.calls)}. " + "word " * 200])
    history = []
    for number in range(60):
        history.append(Message("user", f"Question {number}"))
        events = await caller.turn(history, briefing=Briefing(for_question=passages), prompt="Be kind.", **route)
        history += [event for event in events if isinstance(event, Message)]
    assert sum(call.billed_tokens for call in model.calls) < sum(call.input_tokens for call in model.calls) / 4


@pytest.mark.parametrize("route", ROUTES)
async def test_the_cache_is_found_again_after_a_turn_with_many_calls(model, caller, route):
    model.simulate_cache = True
    history = [Message("user", "word " * 2000)]
    await caller.reply(*history, tools=[LOOKUP], **route)
    for number in range(15):
        call = ToolCall(f"c{number}", "lookup", "{}")
        history += [Message("assistant", "", calls=(call,)), Message("tool", "found", call_id=call.id)]
    reply = await caller.reply(*history, Message("assistant", "Done"), Message("user", "More"), tools=[LOOKUP], **route)
    assert reply.usage.cached > 1500


@pytest.mark.parametrize(
    ("name", "is_marked"),
    [
        ("openai/gpt-6-luna", False),
        ("deepseek/deepseek-v4-flash", False),
        ("qwen/qwen3.5-plus-02-15", False),
        ("qwen/qwen3.6-plus", True),
        ("deepseek/deepseek-v3.2", True),
    ],
)
async def test_openrouter_gets_marks_only_for_the_models_that_need_them(model, caller, name, is_marked):
    await caller.reply(provider="openrouter", model=name, prompt="Be brief.")
    assert ("cache_control" in json.dumps(model.calls[0].body)) == is_marked
