"""One member's error changes nothing for another, and what is learnt about a model expires."""

import json
import logging

import pytest

from parlour.errors import Fault
from parlour.messages import Message, ToolCall
from parlour.providers.learning import quirks
from tests.providers.conftest import IMAGE, LOOKUP, both_apis, in_turn, refusal, role_apis
from tests.rig.model_server import Reply

PICTURED = Message("user", "What is this?", images=(IMAGE,))
NO_TOOLS = refusal(400, "registry.ollama.ai/library/gemma does not support tools")


@both_apis
@pytest.mark.parametrize("words", ["Invalid value: the store is closed", 'Unknown name "store": Cannot find field.'])
async def test_no_request_goes_without_store(model, caller, api, words):
    model.script = in_turn(refusal(400, words), Reply())
    error = await caller.error(api=api)
    await caller.reply(api=api)
    assert [call.body["store"] for call in model.calls] == [False, False]
    assert ("a name of its own" in str(error)) == ("Unknown name" in words)


async def test_a_fault_that_mentions_multimodal_does_not_switch_off_images(model, caller):
    model.script = lambda call: refusal(500, "The multimodal worker crashed")
    assert (await caller.error(PICTURED)).fault is Fault.DOWN
    model.script = lambda call: Reply()
    await caller.reply(PICTURED)
    assert model.calls[-1].images


@pytest.mark.parametrize("text", ["It does not support images", "It does not support tools", "temperature is invalid"])
async def test_an_error_that_repeats_the_question_teaches_nothing(model, caller, text):
    model.script = lambda call: refusal(400, f"Could not parse: {text}") if text in call.prompt else Reply()
    await caller.error(Message("user", text, images=(IMAGE,)), tools=[LOOKUP], temperature=0.5)
    await caller.reply(PICTURED, tools=[LOOKUP], temperature=0.5)
    assert model.calls[-1].images and model.calls[-1].body.keys() >= {"tools", "temperature"}


async def test_a_lesson_is_logged_and_expires(model, caller, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(quirks, "LESSON_SECONDS", 0)
    model.script = in_turn(refusal(400, "This model does not support images"), Reply())
    await caller.error(PICTURED)
    assert "refuses images" in caplog.text
    await caller.reply(PICTURED)
    assert model.calls[-1].images


async def test_lessons_can_be_forgotten_at_once(model, caller):
    model.script = in_turn(refusal(400, "This model does not support images"), Reply())
    await caller.error(PICTURED)
    caller.providers.forget_lessons()
    assert (await caller.reply(PICTURED)).message.text == "ok"


@role_apis
async def test_a_model_without_tools_answers_without_them_and_the_operator_is_told_once(model, caller, api):
    model.script = lambda call: NO_TOOLS if "tools" in call.body else Reply()
    call = Message("assistant", "", calls=(ToolCall("x", "lookup", "{}"),))
    history = [Message("user", "a"), call, Message("tool", "found", call_id="x"), Message("user", "b")]
    for _ in range(2):
        assert (await caller.reply(*history, api=api, tools=[LOOKUP])).message.text == "ok"
    assert len(model.calls) == 3
    assert "found" in model.calls[-1].prompt and "lookup" not in json.dumps(model.calls[-1].body)
    assert len(caller.warnings) == 1 and "cannot use tools" in caller.warnings[0]


async def test_a_model_with_no_system_role_gets_its_prompt_with_the_first_question(model, caller):
    no_system = refusal(400, "Developer instruction is not enabled for models/gemma")
    model.script = lambda call: no_system if call.turns[0][0] == "system" else Reply()
    await caller.reply(prompt="Be brief.")
    assert model.calls[-1].turns == [("user", "Be brief.\n\nHello")]


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens is too large: 1500. This model supports at most 1024 completion tokens",
        "max_tokens: 1500 > 1024, which is the maximum allowed number of output tokens for m",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 1024]",
    ],
)
async def test_the_limit_on_output_is_lowered_to_what_the_model_allows(model, caller, words):
    model.script = in_turn(refusal(400, words), Reply())
    await caller.reply()
    assert [call.body["max_tokens"] for call in model.calls] == [1500, 1024]


async def test_a_model_that_takes_few_images_gets_the_newest(model, caller):
    model.script = lambda call: refusal(400, "Too many images provided") if len(call.images) > 1 else Reply()
    await caller.reply(PICTURED, Message("assistant", "A cat"), PICTURED)
    assert [len(call.images) for call in model.calls] == [2, 1]


async def test_where_only_one_is_allowed_the_temperature_stays_and_top_p_goes(model, caller):
    model.script = in_turn(refusal(400, "`temperature` and `top_p` cannot both be specified"), Reply())
    await caller.reply(temperature=0.5, top_p=0.9)
    await caller.reply(top_p=0.9)
    sent = [(call.body.get("temperature"), call.body.get("top_p")) for call in model.calls]
    assert sent == [(0.5, 0.9), (0.5, None), (None, 0.9)]
