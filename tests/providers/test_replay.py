"""Past calls and opaque fields go back in a form that the server at hand accepts."""

import json
import re
from dataclasses import replace

import pytest

from parlour.messages import Message, ToolCall
from tests.providers.conftest import LOOKUP, both_apis, in_turn
from tests.rig.model_server import Reply

SIGNATURE = {"google": {"thought_signature": "opaque-signature"}}
DETAILS = [{"type": "reasoning.encrypted", "data": "opaque-details"}]
THOUGHTFUL = Reply(
    [],
    tool_calls=[("lookup", {"n": 1})],
    items=[{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque-reasoning"}],
    raw_deltas=[{"reasoning_content": "opaque-"}, {"reasoning_content": "thought", "reasoning_details": DETAILS}],
)


async def tool_round(model, caller, reply=THOUGHTFUL, /, **settings):
    """A question, the model's calls as they come back from storage, and their results."""
    model.script = in_turn(reply, Reply())
    message = (await caller.reply(tools=[LOOKUP], **settings)).message
    stored = replace(message, opaque=json.loads(json.dumps(message.opaque)))
    return [Message("user", "Hello"), stored, *(Message("tool", "found", call_id=call.id) for call in message.calls)]


async def test_thoughts_are_hidden_and_echoed_under_their_own_names_after_a_restart(model, configured):
    history = await tool_round(model, configured())
    await configured().reply(*history, tools=[LOOKUP])
    _question, answer, result = model.calls[-1].body["messages"]
    assert answer.items() >= {"content": "", "reasoning_content": "opaque-thought"}.items()
    assert answer["reasoning_details"] == DETAILS
    assert answer["tool_calls"][0]["id"] == result["tool_call_id"] == history[1].calls[0].id


async def test_a_signature_in_a_delta_of_its_own_and_an_empty_thought_are_echoed(model, caller):
    parts = [{"id": "x", "function": {"name": "lookup", "arguments": "{}"}}, {"extra_content": SIGNATURE}]
    deltas = [{"reasoning_content": ""}] + [{"tool_calls": [part]} for part in parts]
    await caller.reply(*await tool_round(model, caller, Reply([], raw_deltas=deltas)), tools=[LOOKUP])
    answer = model.calls[-1].body["messages"][1]
    assert (answer["tool_calls"][0]["extra_content"], answer["reasoning_content"]) == (SIGNATURE, "")


async def test_reasoning_items_go_back_ahead_of_their_calls_without_ids(model, caller):
    history = await tool_round(model, caller, api="responses")
    await caller.reply(*history, api="responses", tools=[LOOKUP])
    call_id = history[1].calls[0].id
    assert model.calls[-1].body["input"][1:] == [
        {"type": "reasoning", "summary": [], "encrypted_content": "opaque-reasoning"},
        {"type": "function_call", "call_id": call_id, "name": "lookup", "arguments": '{"n": 1}'},
        {"type": "function_call_output", "call_id": call_id, "output": "found"},
    ]


async def test_a_message_keeps_its_phase(model, caller):
    raw = [
        {"type": "response.output_text.delta", "delta": "Hi"},
        {"type": "response.output_item.done", "item": {"type": "message", "phase": "final_answer"}},
        {"type": "response.completed", "response": {}},
    ]
    await caller.reply(*await tool_round(model, caller, Reply(raw=raw), api="responses"), api="responses")
    assert model.calls[-1].body["input"][1]["phase"] == "final_answer"


@both_apis
@pytest.mark.parametrize("change", ["provider", "model", "api"])
async def test_another_origin_gets_valid_calls_and_nothing_opaque(model, configured, api, change):
    caller = configured(providers={"other": {"baseUrl": model.url}})
    history = await tool_round(model, caller, api=api)
    other = {"provider": "other", "model": "other", "api": "chat" if api == "responses" else "responses"}
    await caller.reply(*history, *history, tools=[LOOKUP], **{"api": api, change: other[change]})
    sent = json.dumps(model.calls[-1].body)
    first, its_result, second, its_own_result = re.findall(r'id": "(\w+)"', sent)
    assert first == its_result != second == its_own_result
    assert re.fullmatch("[a-z0-9]{9}", first) and "opaque" not in sent


@pytest.mark.parametrize(
    ("source", "api", "complaint", "mark", "wanted"),
    [
        ("gpt-6-luna", "chat", "property 'reasoning_content' is unsupported", "reasoning_content", False),
        ("gpt-6-luna", "responses", "The encrypted content could not be verified.", "encrypted_content", False),
        ("other", "chat", "The `reasoning_content` in thinking mode must be passed back", "reasoning_content", True),
        ("other", "chat", "Function call is missing a thought_signature", "thought_signature", True),
    ],
)
async def test_a_server_that_refuses_or_demands_a_field_gets_its_way(
    model, caller, source, api, complaint, mark, wanted
):
    history = await tool_round(model, caller, api=api, model=source)
    refusal = Reply(error=(400, {"message": complaint}))
    model.script = lambda call: Reply() if (mark in json.dumps(call.body)) == wanted else refusal
    assert (await caller.reply(*history, api=api, tools=[LOOKUP])).message.text == "ok"
    assert len(model.calls) == 3


async def test_a_stopped_round_with_broken_arguments_is_replayed_in_a_form_that_strict_servers_take(model, caller):
    call = Message("assistant", "", calls=(ToolCall("x", "lookup", '{"n": '),))
    await caller.reply(Message("user", "a"), call, Message("tool", "bad", call_id="x"), Message("user", "b"))
    messages = model.calls[0].body["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"
