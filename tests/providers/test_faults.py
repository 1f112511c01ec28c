"""Every way in which a call fails ends in one clear error, after no more attempts than could help."""

import json

import pytest

from parlour.errors import Fault
from parlour.messages import Message
from parlour.providers.apis import stream_reader
from tests.providers.conftest import both_apis, chunk, in_turn, refusal
from tests.rig.model_server import Reply
from tests.rig.stage import API_KEY


def wrapped(cause):
    return refusal(400, "Provider returned error", code=400, metadata={"raw": json.dumps(cause)})


FINAL = [
    (refusal(429, type="insufficient_quota"), Fault.SETUP, "credit"),
    (refusal(429, code="credit_balance_exhausted"), Fault.SETUP, "credit"),
    (refusal(429, code="project_spend_limit_exceeded"), Fault.SETUP, "credit"),
    (refusal(429, code="organization_usage_limit_exceeded"), Fault.SETUP, "credit"),
    (refusal(402, "Payment required", code=402), Fault.SETUP, "credit"),
    (refusal(401, f"Incorrect API key provided: {API_KEY}"), Fault.SETUP, "API key"),
    (Reply(status=400, raw=[b'[{"error": {"message": "Please pass a valid API key"}}]']), Fault.SETUP, "API key"),
    (refusal(404, code="DeploymentNotFound"), Fault.SETUP, 'no model "gpt-6-luna"'),
    (refusal(404, 'model "gpt-6-luna" not found, try pulling it first'), Fault.SETUP, "no model"),
    (Reply(status=404, raw=[b"404 page not found"]), Fault.SETUP, "address"),
    (Reply(raw=[b"<html>\n"], headers={"Content-Type": "text/html"}), Fault.SETUP, "address"),
    (refusal(400, "library/gemma does not support tools"), Fault.SETUP, "cannot use tools"),
    (refusal(400, '"auto" tool choice requires --enable-auto-tool-choice'), Fault.SETUP, "cannot use tools"),
    (refusal(400, "max_tokens is too large: 1500. This model supports at most 9"), Fault.SETUP, "responseTokens"),
    (refusal(400, code="context_length_exceeded"), Fault.OVERFLOW, "too long"),
    (refusal(400, type="exceed_context_size_error", code=400, n_ctx=4096), Fault.OVERFLOW, "too long"),
    (refusal(400, "'max_tokens' is too large. The maximum context length is 4096"), Fault.OVERFLOW, "too long"),
    (refusal(400, "Your input exceeds the context window of this model."), Fault.OVERFLOW, "too long"),
    (refusal(400, "prompt is too long: 9 tokens > 8 maximum"), Fault.OVERFLOW, "too long"),
    (
        refusal(400, "The total length of all messages is too long.", type="too_many_prompt_tokens"),
        Fault.OVERFLOW,
        "long",
    ),
    (refusal(429, "Request too large for m on tokens per min (TPM): Limit 6000"), Fault.OVERFLOW, "too long"),
    (refusal(404, "model: claude-sonet", type="not_found_error"), Fault.SETUP, "no model"),
    (refusal(404, "models/gemini-x is not found for API version v1beta"), Fault.SETUP, "no model"),
    (refusal(400, "Model not found: grok-x"), Fault.SETUP, "no model"),
    (refusal(400, "The supported API model names are a or b, but you passed c."), Fault.SETUP, "no model"),
    (refusal(400, "Incorrect API key provided."), Fault.SETUP, "API key"),
    (refusal(400, "Your credit balance is too low to access the API."), Fault.SETUP, "credit"),
    (refusal(403, code="unsupported_country_region_territory"), Fault.SETUP, "region"),
    (refusal(400, "User location is not supported for the API use."), Fault.SETUP, "region"),
    (refusal(500, "model requires more system memory (9 GiB) than is available"), Fault.DOWN, "out of memory"),
    (refusal(429, "Rate limit exceeded: free-models-per-day"), Fault.DOWN, "daily quota"),
    (refusal(429, details=[{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]), Fault.DOWN, "daily quota"),
    (refusal(403, "m requires moderation. Your input was flagged"), Fault.REJECTED, "content filter"),
    (refusal(400, "Content Exists Risk"), Fault.REJECTED, "content filter"),
    (wrapped({"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}}), Fault.OVERFLOW, "too long"),
    (wrapped([{"error": {"message": "API key not valid."}}]), Fault.SETUP, "API key"),
    (Reply(raw=[b'{"error": {"code": 402}}'], headers={"Content-Type": "application/json"}), Fault.SETUP, "credit"),
    (refusal(400, code="content_filter"), Fault.REJECTED, "content filter"),
    (refusal(400, "Could not parse: my secret", code="bad_thing", param="my secret"), Fault.OTHER, "400, bad_thing)"),
    (Reply(error=(429, {"code": "slow_down"}), headers={"Retry-After": "120"}), Fault.DOWN, "busy"),
    (Reply(raw=[{"error": {"code": 402, "message": "Pay up"}}]), Fault.SETUP, "credit"),
]


@both_apis
@pytest.mark.parametrize(("reply", "fault", "words"), FINAL)
async def test_what_cannot_pass_is_explained_at_once_and_quotes_nothing(model, caller, api, reply, fault, words):
    model.script = lambda call: reply
    error = await caller.error(Message("user", "my secret"), api=api)
    assert (error.fault, len(model.calls)) == (fault, 1)
    assert words in str(error)
    assert API_KEY not in str(error) and "secret" not in str(error) and error.__cause__ is None


async def test_the_operator_gets_the_providers_own_words_without_any_key(model, caller):
    model.script = lambda call: refusal(418, f"No Tea for {API_KEY} or gsk_abcdefghijkl")
    call = (await caller.error(model="pot")).call
    assert (call.provider, call.model, call.status) == ("openai", "pot", 418)
    assert call.words == "No Tea for [key removed] or [key removed]"


@pytest.mark.parametrize("name", ["gpt-3.5-turbo", "text-davinci-003", "gpt-4o-mini", "gpt-5", "o3"])
async def test_a_retired_model_is_sent_as_named_and_the_error_names_its_successor(model, caller, name):
    model.script = lambda call: refusal(404, code="model_not_found")
    error = await caller.error(model=name)
    assert (model.calls[0].body["model"], error.fault) == (name, Fault.SETUP)
    assert 'successor, "gpt-6-luna"' in str(error)


PASSING = {
    "rate limit": Reply(error=(429, {"code": "rate_limit_exceeded"}), headers={"Retry-After": "0.01"}),
    "server error": refusal(500),
    "a filter that is down": refusal(503, "The moderation service is unavailable"),
    "a gateway's page": Reply(status=502, raw=[b"<html>Bad gateway</html>"]),
    "a garbled call": refusal(400, code="tool_use_failed"),
    "an error in the stream": Reply(raw=[{"error": {"code": 502, "message": "Provider disconnected"}}]),
    "hanging up": Reply(raw=[], hang_up=True),
    "broken JSON": Reply(raw=[b"data: {\n\n"]),
    "not an object": Reply(raw=[b"data: 5\n\n"]),
    "the wrong shape": Reply(raw=[chunk(content=5) | {"type": "response.output_text.delta", "delta": 5}]),
}


@both_apis
@pytest.mark.parametrize("name", PASSING)
async def test_what_may_pass_is_tried_three_times(model, caller, api, name):
    model.script = in_turn(PASSING[name], PASSING[name], Reply(), PASSING[name])
    assert (await caller.reply(api=api)).message.text == "ok"
    assert (await caller.error(api=api)).fault is Fault.DOWN
    assert len(model.calls) == 6


TEXT = {"type": "response.output_text.delta", "delta": "Hi"}
SEARCH = {"type": "response.output_item.added", "item": {"type": "web_search_call"}}


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("chat", Reply(hang_up=True)),
        ("chat", Reply(raw=[chunk(content="Hi")])),
        ("chat", Reply(raw=[chunk(content="Hi"), {"error": {"message": "oops"}}])),
        ("chat", Reply(raw=[chunk(content="Hi"), chunk("error")])),
        ("chat", Reply(raw=[chunk(content="Hi"), chunk(content=5), chunk("stop")])),
        ("responses", Reply(hang_up=True)),
        ("responses", Reply(raw=[TEXT])),
        ("responses", Reply(raw=[SEARCH], hang_up=True)),
        ("responses", Reply(raw=[TEXT, {"type": "error", "code": "server_error", "message": "oops"}])),
        ("responses", Reply(raw=[TEXT, {"type": "response.failed", "response": {"error": {"code": "server_error"}}}])),
    ],
)
async def test_a_stream_that_breaks_after_output_fails_and_is_not_repeated(model, caller, api, reply):
    model.script = lambda call: reply
    assert ((await caller.error(api=api)).fault, len(model.calls)) == (Fault.DOWN, 1)


@pytest.mark.parametrize("raw", [[], [b"data: [DONE]\n\n"]])
async def test_a_stream_that_stays_empty_counts_as_an_overflow(model, caller, raw):
    model.script = lambda call: Reply(raw=raw)
    assert ((await caller.error()).fault, len(model.calls)) == (Fault.OVERFLOW, 3)


@pytest.mark.parametrize(
    "reply",
    [Reply([], stall=True), Reply(stall=True), Reply(raw=[b": waiting\n\n"] * 500, tokens_per_second=50)],
    ids=["before any text", "after some", "behind comments"],
)
async def test_a_stall_is_given_up_on_and_not_repeated(model, configured, reply):
    model.script = lambda call: reply
    error = await configured(providers={"openai": {"timeoutSeconds": 0.3}}).error()
    assert (error.fault, len(model.calls)) == (Fault.DOWN, 1)
    assert "stopped responding" in str(error)


async def test_a_server_that_is_not_there_is_down_but_does_not_stop_the_start(configured, unused_tcp_port):
    caller = configured(providers={"gone": {"baseUrl": f"http://127.0.0.1:{unused_tcp_port}/v1"}})
    await caller.providers.warm(caller.agent(provider="gone"))
    assert (await caller.error(provider="gone")).fault is Fault.DOWN


async def test_a_connection_that_the_server_dropped_while_idle_is_replaced(model, caller):
    await caller.reply()
    model.calls[0].transport.abort()
    assert (await caller.reply()).message.text == "ok"


async def test_a_stream_has_a_limit_on_its_size(model, caller, monkeypatch):
    monkeypatch.setattr(stream_reader, "MAX_STREAM_BYTES", 1000)
    model.script = lambda call: Reply(raw=[b"data: " + json.dumps("x" * 2000).encode()], stall=True)
    assert "too large" in str(await caller.error())
