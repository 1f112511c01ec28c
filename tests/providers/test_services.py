"""Warming, embeddings and transcription."""

import subprocess
import sys

import pytest

from parlour.errors import Fault, ProviderError
from parlour.messages import File
from parlour.usage import Usage
from tests.rig.model_server import bag_of_words

VOICE = File("voice-message.ogg", "audio/ogg", b"OggS")


async def test_a_wrong_key_fails_a_request_but_not_the_warming(model, caller):
    model.errors["models"] = (401, {})
    await caller.providers.warm(caller.agent())
    with pytest.raises(ProviderError, match="API key"):
        await caller.providers.get("openai", "/models")


async def test_embeddings_come_in_order_across_batches(model, caller):
    texts = [f"text {number:03}" for number in range(100)]
    vectors, usage = await caller.providers.embed("openai", "embedder", texts)
    assert (vectors, usage) == ([bag_of_words(text) for text in texts], Usage(input=200))
    assert len(model.other_calls) == 2


@pytest.mark.parametrize(
    ("status", "words", "attempts"), [(400, "HTTP 400", 1), (501, "does not offer", 1), (503, "busy", 3)]
)
async def test_a_refusal_to_embed_names_its_cause(model, caller, status, words, attempts):
    model.errors["embeddings"] = (status, {"message": "no"})
    with pytest.raises(ProviderError, match=words):
        await caller.providers.embed("openai", "embedder", ["text"])
    assert len(model.other_calls) == attempts


@pytest.mark.parametrize("vector", [None, [], "AAAA"])
async def test_an_embedding_that_is_no_vector_is_an_error(model, caller, vector):
    model.embed = lambda text: vector
    with pytest.raises(ProviderError, match="could not read"):
        await caller.providers.embed("openai", "embedder", ["text"])


async def test_openai_transcribes_without_set_up(model, caller, official):
    assert await caller.providers.transcribe("openai", VOICE) == model.transcript
    assert model.other_calls[0].body == {"model": "gpt-transcribe", "name": VOICE.name, "data": VOICE.data}


async def test_another_server_transcribes_only_with_a_model_named(model, configured):
    with pytest.raises(ProviderError) as raised:
        await configured().providers.transcribe("openai", VOICE)
    assert raised.value.fault is Fault.REJECTED
    providers = configured(providers={"openai": {"transcriptionModel": "whisper"}}).providers
    assert await providers.transcribe("openai", VOICE) == model.transcript
    with pytest.raises(ProviderError, match="25 MB"):
        await providers.transcribe("openai", File("long.ogg", "audio/ogg", bytes((25 << 20) + 1)))
    assert [call.body["model"] for call in model.other_calls] == ["whisper"]


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, parlour.providers; print({'openai', 'genai_prices', 'xllamacpp', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
