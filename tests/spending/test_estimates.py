import base64
import io
import random
import wave

import pytest

from parlour.engine.estimating import billable_tokens
from parlour.engine.transcribing import seconds_of
from parlour.messages import File

BYTES = random.Random(1).randbytes(3000)


# Lower bounds for common tokenizers, some of which give each digit a token.
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        (base64.b64encode(BYTES).decode(), 2700),
        (BYTES.hex(), 3500),
        ("1234567890" * 100, 1000),
        ("1 " * 500, 990),
        ("今日は良い天気ですね。" * 100, 900),
        ("🙂" * 100, 200),
    ],
    ids=["base64", "hex", "digits", "spaced digits", "Japanese", "emoji"],
)
def test_dense_text_is_not_underestimated(text, tokens):
    assert tokens <= billable_tokens(text) < 2 * tokens


def test_prose_is_estimated_at_about_four_bytes_a_token():
    text = "The quick brown fox jumps over the lazy dog, and then it sleeps until the morning. " * 20
    assert len(text) / 4 <= billable_tokens(text) < len(text) / 3.5


def silence(seconds):
    data = io.BytesIO()
    with wave.open(data, "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000 * seconds))
    return data.getvalue()


def test_a_recording_has_the_length_that_it_states():
    assert seconds_of(File("a.wav", "audio/wav", silence(30))) == pytest.approx(30)


@pytest.mark.parametrize("start", [b"", b"OggS", b"RIFF", b"ID3", b"fLaC", b"\x1aE\xdf\xa3"])
def test_a_recording_that_states_no_length_is_judged_by_its_size(start):
    assert seconds_of(File("a.ogg", "audio/ogg", start.ljust(20_000, b"\0"))) == 10
