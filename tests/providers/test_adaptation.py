"""A refusal changes the next request, for that model alone, and is remembered."""

import json

import pytest

from parlour.errors import Fault
from parlour.messages import Message
from tests.providers.conftest import IMAGE, LOOKUP, both_apis, chunk, in_turn
from tests.rig.model_server import Reply

MAX_TOKENS = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
)
TEMPERATURE = (
    "Unsupported value: 'temperature' does not support 0.7 with this model. Only the default (1) is supported."
)
TOOLS = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def refusal(message, param=None, status=400):
    return Reply(error=(status, {"type": "invalid_request_error", "message": message, "param": param}))


def refusing(**messages):
    """A script that refuses each of these parameters in turn."""
    return lambda call: next((refusal(text, name) for name, text in messages.items() if name in call.body), Reply())


async def test_refused_parameters_are_adapted_one_after_another_and_remembered_for_the_model(model, caller):
    model.script = refusing(
        max_tokens=MAX_TOKENS, temperature=TEMPERATURE, stream_options='Unknown name "stream_options"'
    )
    await caller.reply(temperature=0.7)
    await caller.reply(temperature=0.7)
    assert len(model.calls) == 5
    assert model.calls[-1].body["max_completion_tokens"] == 1500

    await caller.reply(temperature=0.7, model="another")
    assert model.calls[5].body.keys() >= {"max_tokens", "temperature", "stream_options"}


async def test_a_temperature_refused_while_reasoning_is_still_sent_without_reasoning(model, caller):
    model.script = in_turn(refusal("Unsupported parameter: 'temperature' is not supported with this model."), Reply())
    await caller.reply(api="responses", temperature=0.7, reasoning_effort="high")
    await caller.reply(api="responses", temperature=0.7)
    assert [call.body.get("temperature") for call in model.calls] == [0.7, None, 0.7]


@pytest.mark.parametrize("effort", [None, "high"])
async def test_reasoning_is_turned_off_for_tools_only_where_chat_demands_it(model, caller, effort):
    model.script = in_turn(refusal(TOOLS, "reasoning_effort"), Reply())
    await caller.reply(model="gpt-6-sol", reasoning_effort=effort, tools=[LOOKUP])
    await caller.reply(model="gpt-6-sol", reasoning_effort=effort)
    assert [call.body.get("reasoning_effort") for call in model.calls] == [effort, "none", effort]


@pytest.mark.parametrize(
    ("asked", "message", "then"),
    [
        ("none", "Unsupported value: 'none' is not supported. Supported values are: 'low', 'high'.", {"effort": "low"}),
        ("max", "Unsupported value: 'max' is not supported. Supported values are: 'low', 'high'.", {"effort": "high"}),
        ("low", "Unsupported parameter: 'reasoning.effort' is not supported with this model.", None),
    ],
)
async def test_an_effort_that_the_model_lacks_becomes_the_nearest_that_it_has(model, caller, asked, message, then):
    model.script = in_turn(refusal(message, "reasoning.effort"), Reply())
    await caller.reply(api="responses", reasoning_effort=asked)
    assert model.calls[1].body.get("reasoning") == then


async def test_a_validation_report_is_read_for_its_places_and_not_for_the_input_it_repeats(model, caller):
    problem = {"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}
    report = {"object": "error", "message": {"detail": [problem | {"input": "temperature, context length"}]}}
    model.script = in_turn(Reply(status=422, raw=[json.dumps(report).encode()]), Reply())
    await caller.reply(temperature=0.5)
    assert model.calls[0].body.keys() - model.calls[1].body.keys() == {"stream_options"}


async def test_the_limit_on_output_is_never_dropped_and_adapting_ends(model, caller):
    model.script = lambda call: refusal(MAX_TOKENS)
    assert (await caller.error()).fault is Fault.OTHER
    assert len(model.calls) < 10
    assert all(call.body.keys() & {"max_tokens", "max_completion_tokens"} for call in model.calls)


async def test_a_model_that_was_seen_to_reason_gets_room_for_it(model, caller):
    model.script = lambda call: Reply(raw=[chunk(reasoning_content="hm"), chunk("length")])
    await caller.reply(model="deepseek-chat", response_tokens=75)
    await caller.reply(model="deepseek-chat", response_tokens=75)
    assert [call.body["max_tokens"] for call in model.calls] == [75, 75 + 4096]


PICTURED, FOLLOW_UP = Message("user", "What is this?", images=(IMAGE,)), Message("user", "Never mind")


@both_apis
@pytest.mark.parametrize(
    "blind",
    [
        refusal("image input is not supported - hint: you may need to provide the mmproj", status=500),
        refusal("Invalid content type. image_url is only supported by certain models."),
        refusal("No endpoints found that support image input", status=404),
        refusal("m is not a multimodal model"),
    ],
)
async def test_a_text_model_refuses_an_image_once_and_the_conversation_goes_on(model, caller, api, blind):
    model.script = lambda call: blind if call.images else Reply()
    for _ in range(2):
        error = await caller.error(PICTURED, api=api)
        assert error.fault is Fault.REJECTED and "cannot see images" in str(error)
    await caller.reply(PICTURED, FOLLOW_UP, api=api)
    assert len(model.calls) == 2
    assert "An image was attached" in model.calls[1].last_user_text


async def test_an_older_image_is_left_out_without_an_error(model, caller):
    model.script = lambda call: refusal("This model does not support images") if call.images else Reply()
    assert (await caller.reply(PICTURED, Message("assistant", "A cat"), FOLLOW_UP)).message.text == "ok"


async def test_a_damaged_image_neither_jams_the_conversation_nor_marks_the_model_as_blind(model, caller):
    damaged = refusal("You uploaded an unsupported image.")
    model.script = in_turn(damaged, damaged, Reply())
    assert "could not read that image" in str(await caller.error(PICTURED))
    await caller.reply(PICTURED, FOLLOW_UP)
    await caller.reply(PICTURED)
    assert [len(call.images) for call in model.calls] == [1, 1, 0, 1]


async def test_completions_refuse_an_image_unsent(model, caller):
    assert ((await caller.error(PICTURED, api="completions")).fault, model.calls) == (Fault.REJECTED, [])
