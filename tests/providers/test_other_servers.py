"""What the servers other than OpenAI's send and need: usage fields, costs, fragments, fallbacks and extra fields."""

import pytest

from parlour.errors import SetupError
from parlour.messages import Message
from parlour.providers import Progress
from tests.providers.conftest import LOOKUP, chunk, in_turn, refusal, role_apis
from tests.rig.model_server import Reply

COUNTS = {"prompt_tokens": 100, "completion_tokens": 5}


def using(**usage):
    return lambda call: Reply(raw=[chunk("stop", content="Hi") | {"usage": COUNTS | usage}])


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": {"request_cost": 0.2, "total_cost": 0.25}}, 0.25),
        ({"cost": -1}, None),
        ({"cost": "NaN"}, None),
        ({}, None),
    ],
)
async def test_the_cost_that_a_server_reports_is_passed_on(model, caller, usage, dollars):
    model.script = using(**usage)
    assert (await caller.reply()).usage.dollars == dollars


async def test_usage_is_found_where_only_groq_puts_it(model, caller):
    model.script = lambda call: Reply(raw=[chunk("stop", content="Hi") | {"x_groq": {"usage": COUNTS}}])
    assert (await caller.reply()).usage.tokens == 105


@pytest.mark.parametrize(
    "script",
    [
        using(total_tokens=150),
        using(reasoning_tokens=3),
        using(completion_tokens_details={"reasoning_tokens": 3}),
        lambda call: Reply([], raw_deltas=[{"content": [{"type": "thinking", "thinking": [{"text": "hm"}]}]}]),
        lambda call: Reply(["<thought>hm</thought>Hi"]),
    ],
)
async def test_any_sign_of_reasoning_earns_the_allowance(model, caller, script):
    model.script = script
    for _ in range(2):
        await caller.reply(model="unknown")
    assert [call.body["max_tokens"] for call in model.calls] == [1500, 1500 + 4096]


async def test_fragments_of_reasoning_go_back_as_whole_blocks(model, caller):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    fragments = [text | {"text": "A ", "signature": ""}, text | {"text": "plan"}, text | {"signature": "s"}, sealed]
    deltas = [{"reasoning_details": [fragment]} for fragment in fragments]
    model.script = lambda call: Reply(["Hi"], raw_deltas=deltas)
    answer = (await caller.reply(tools=[LOOKUP])).message
    await caller.reply(Message("user", "a"), answer, Message("user", "b"), tools=[LOOKUP])
    sent = model.calls[1].body["messages"][1]["reasoning_details"]
    assert sent == [text | {"text": "A plan", "signature": "s"}, sealed]


@pytest.mark.parametrize("arguments", ["", '{"n": '])
async def test_a_call_that_the_limit_cut_off_is_not_run_but_a_whole_one_is(model, caller, arguments):
    calls = [{"id": str(n), "function": {"name": "lookup", "arguments": a}} for n, a in enumerate(["{}", arguments])]
    model.script = lambda call: Reply(raw=[chunk(tool_calls=calls), chunk("length")])
    assert [call.id for call in (await caller.reply(tools=[LOOKUP])).message.calls] == ["0"]


async def test_progress_shows_what_a_call_may_have_cost(model, caller):
    cut_off = Reply(raw=[chunk(reasoning="four" * 50)], hang_up=True)
    model.script = in_turn(refusal(503), cut_off, Reply())
    progress = Progress()
    async for _output in caller.providers.stream(caller.request(), progress):
        pass
    assert (progress.lost_attempts, progress.unseen_tokens, progress.accepted) == (1, 50, True)


async def test_the_fallback_may_be_at_another_provider_with_its_own_api_and_key(model, configured, monkeypatch):
    monkeypatch.setenv("SPARE_KEY", "spare-key")
    caller = configured(providers={"spare": {"baseUrl": model.url, "api": "messages", "keyEnv": "SPARE_KEY"}})
    model.script = lambda call: Reply(["Spare"]) if call.api == "messages" else refusal(503)
    settings = {"api": "chat", "extra_body": {"seed": 1}, "fallback_provider": "spare", "fallback_model": "claude"}
    assert (await caller.turn([Message("user", "Hello")], **settings))[0] == "Spare"
    last = model.calls[-1]
    assert last.body["model"] == "claude" and "seed" not in last.body and "spare-key" in last.headers.values()


async def test_a_fallback_without_its_key_is_found_before_it_is_needed(caller):
    with pytest.raises(SetupError, match="GROQ_API_KEY"):
        caller.providers.validate(caller.agent(fallback_provider="groq", fallback_model="llama"))


@role_apis
async def test_top_p_and_extra_fields_are_sent(model, caller, api):
    extra = {"top_k": 5, "reasoning": {"max_tokens": 100}}
    caller.providers.validate(caller.agent(api=api, extra_body=extra))
    await caller.reply(api=api, model="m", top_p=0.9, extra_body=extra)
    assert model.calls[0].body.items() >= ({"top_p": 0.9} | extra).items()


@pytest.mark.parametrize(
    "extra", [{"store": True}, {"Max_Tokens": 9}, {"n": 9}, {"model": "dear"}, {"options": {"num_predict": -1}}]
)
async def test_extra_fields_cannot_change_store_or_a_limit(caller, extra):
    with pytest.raises(SetupError, match="extraBody"):
        caller.providers.validate(caller.agent(extra_body=extra))
