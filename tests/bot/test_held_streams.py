import asyncio

import pytest

from parlour.providers import batching
from tests.rig.waiting import until

pytestmark = pytest.mark.skipif(not batching.CAN_HOLD, reason="Streams are not held on Windows.")


@pytest.fixture(autouse=True)
def only_a_screen_ends_a_hold(monkeypatch):
    tick = batching._Hold.tick
    monkeypatch.setattr(batching, "CROWD", 1)
    monkeypatch.setattr(batching._Hold, "tick", lambda hold, now: tick(hold, now) and False)


async def test_an_answer_grows_by_edits_and_overflows_into_a_second_message(club):
    words = [f"word{number} " for number in range(400)]
    club.reply(*words, tokens_per_second=200)
    question = await club.say(club.ann, "go")
    await until(lambda: any("Retry" in answer.buttons for answer in club.answers(question)), 20)
    first, second = club.answers(question)
    assert f"{first.text} {second.text}".split() == "".join(words).split()
    lengths = [len(text) for _time, text in first.versions]
    assert len(lengths) >= 3
    assert lengths == sorted(set(lengths))


@pytest.mark.parametrize("start", ["\n\n", "**", "#"])
async def test_the_first_words_come_after_a_start_that_shows_nothing(club, start):
    gate = asyncio.Event()
    club.reply(start, "Yes", " indeed", tokens_per_second=20, gate=gate)
    question = await club.say(club.ann, "go")
    await until(lambda: "Yes" in club.answer_text(question))
    assert len(club.answers(question)[0].versions) == 1
    gate.set()
