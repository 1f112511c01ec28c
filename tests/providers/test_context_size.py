"""Requests stay within a model's true context, which is learnt only from evidence of its size."""

from unittest.mock import Mock

import pytest

from parlour.errors import Fault, ProviderError
from parlour.messages import Message
from parlour.providers.connection import Connection
from parlour.providers.faults.failures import diagnose
from parlour.providers.learning import context_size
from tests.providers.conftest import IMAGE, chunk, in_turn, refusal
from tests.rig.model_server import Reply


def talk(turns):
    """A history of about 400 tokens a turn, and then a question."""
    earlier = [Message(role, "word " * 160) for _ in range(turns) for role in ("user", "assistant")]
    return [*earlier, Message("user", "And now?")]


def counted(tokens):
    return Reply(raw=[chunk("stop", content="ok") | {"usage": {"prompt_tokens": tokens, "completion_tokens": 1}}])


async def test_a_refusal_that_states_no_size_shortens_only_its_own_turn(model, caller):
    model.script = in_turn(refusal(413, "Payload too large"), Reply())
    await caller.turn(talk(20))
    await caller.turn(talk(20))
    refused, shortened, later = (len(call.turns) for call in model.calls)
    assert shortened < refused == later


@pytest.mark.parametrize(
    "overflow",
    [
        refusal(400, "This model's maximum context length is 4096 tokens. However, you requested 9000."),
        refusal(400, "prompt is too long: 9000 tokens > 4096 maximum"),
        refusal(400, "The input token count (9000) exceeds the maximum number of tokens allowed (4096)."),
        refusal(400, type="exceed_context_size_error", n_ctx=4096),
    ],
)
async def test_a_stated_size_is_kept_to_from_then_on(model, caller, overflow):
    model.script = lambda call: overflow if call.input_tokens + call.body["max_tokens"] > 4096 else Reply()
    for _ in range(2):
        await caller.turn(talk(20))
    assert len(model.calls) == 3


async def test_the_allowance_for_reasoning_shrinks_to_fit_a_small_context(model, caller):
    overflow = refusal(400, "This model's maximum context length is 4096 tokens.")
    model.script = lambda call: overflow if call.body["max_tokens"] > 4000 else Reply()
    await caller.turn(talk(0), reasoning_effort="high")
    assert model.calls[-1].body["max_tokens"] == 2048


async def test_a_size_in_the_list_of_models_is_kept_to(model, caller):
    model.models = [{"id": "small", "max_model_len": 4096}]
    await caller.providers.warm(caller.agent(model="small"))
    await caller.turn(talk(20), model="small")
    assert model.calls[0].input_tokens + 1500 < 4096


@pytest.mark.parametrize("counts", [[4096, 4096], [4010, 3890, 3975]], ids=["cut exactly", "whole messages lost"])
async def test_usage_that_stops_at_one_size_shows_the_context(model, caller, counts):
    model.script = in_turn(*map(counted, counts), Reply())
    for number in range(len(counts) + 1):
        await caller.turn(talk(12 + 4 * number))
    assert model.calls[-1].input_tokens + 1500 < 4096
    assert len(caller.warnings) == 1 and "context of only" in caller.warnings[0]


async def test_a_thrifty_tokenizer_is_not_taken_for_a_small_context(model, caller):
    model.script = lambda call: counted(call.input_tokens // 2)
    for turns in [*range(5, 30), 29, 29, 3]:
        await caller.turn(talk(turns))
        assert len(model.calls[-1].turns) == 2 * turns + 1


async def test_short_questions_that_count_the_same_are_not_taken_for_a_small_context(model, caller):
    model.script = lambda call: counted(1024)
    for letters in range(1, 9):
        await caller.turn([Message("user", "h" * 4 * letters)], prompt="word " * 1000)
    await caller.turn(talk(5), prompt="word " * 1000)
    assert len(model.calls[-1].turns) == 12


@pytest.fixture
def ollama(model, configured):
    model.ollama_context = 4096
    return configured(providers={"ollama": {"baseUrl": model.url}}, defaults={"provider": "ollama", "model": "qwen3"})


async def test_ollama_is_asked_before_the_first_long_prompt_and_not_before_a_short_one(model, ollama):
    await ollama.turn(talk(0))
    assert not model.other_calls
    for _ in range(2):
        await ollama.turn(talk(24))
    assert [call.path for call in model.other_calls] == ["/api/ps", "/api/generate", "/api/ps"]
    assert all(call.input_tokens + 1500 < 4096 for call in model.calls)


async def test_ollama_is_asked_again_once_the_model_is_pulled(model, ollama, monkeypatch):
    monkeypatch.setattr(context_size, "ASK_AFTER_FAILURE_SECONDS", 0)
    missing = (404, {"message": "model 'qwen3' not found"})
    model.script = in_turn(Reply(error=missing), Reply())
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "post", Mock(side_effect=diagnose({"error": missing[1]}, 404)))
        with pytest.raises(ProviderError, match="ollama pull qwen3"):
            await ollama.turn(talk(24))
    await ollama.turn(talk(24))
    assert model.calls[-1].input_tokens + 1500 < 4096


async def test_a_question_that_ollama_would_cut_is_refused_unsent(model, ollama):
    with pytest.raises(ProviderError, match="too long") as raised:
        await ollama.turn([Message("user", "word " * 8000)])
    assert (raised.value.fault, model.calls) == (Fault.REJECTED, [])


async def test_numbers_that_ollama_would_cut_leave_the_window_or_are_refused(model, ollama):
    numbers = Message("user", "1234567," * 700)
    await ollama.turn([numbers, Message("assistant", "Noted."), Message("user", "And now?")])
    assert 0 < model.calls[0].prompt.count("1234567,") * 8 < 4096
    with pytest.raises(ProviderError, match="too long"):
        await ollama.turn([numbers])


async def test_an_image_that_ollama_would_drop_is_refused_unsent(model, ollama):
    error = await ollama.error(Message("user", "What is this?", images=(IMAGE,)))
    assert "cannot see images" in str(error) and not model.calls
