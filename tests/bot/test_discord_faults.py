import asyncio

import pytest

from parlour.discord.answers import posts
from tests.rig.network import DROP
from tests.rig.waiting import until

SEND, EDIT = "POST /channels/{channel}/messages", "PATCH /channels/{channel}/messages/{message}"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(posts, "RETRY_SECONDS", (0.01, 0.01, 0.01))


async def in_history(club):
    return "first second" in (await club.slash(club.ann, "history", conversation="1")).text


@pytest.mark.parametrize("route", [SEND, EDIT])
@pytest.mark.parametrize(
    ("status", "after_effect"), [(429, False), (502, True), (503, False), (503, True), (DROP, True)]
)
async def test_a_passing_fault_neither_loses_nor_doubles_an_answer(club, route, status, after_effect):
    club.discord.fail(route, status, after_effect=after_effect)
    club.reply("first ", "second", tokens_per_second=10)
    await club.ask(club.ann, "go")
    assert [(a.text, a.buttons) for a in club.answers(club.question)] == [("first second", ["Retry", "Another agent"])]


@pytest.mark.parametrize(("status", "code"), [(429, 30046), (400, 30046), (400, 200000)])
async def test_an_answer_whose_edit_is_refused_is_sent_anew(club, status, code):
    club.discord.fail(EDIT, status, code, times=3)
    await club.midway(club.ann, "go")
    await club.finish()
    assert club.answer_text(club.question) == "first second"


async def test_an_answer_that_automod_blocks_points_to_history(club):
    await club.midway(club.ann, "go", club.general)
    club.discord.fail(EDIT, 400, 200000, times=2)
    club.discord.fail(SEND, 400, 200000)
    await club.finish()
    [notice] = club.answers(club.question)
    assert "/history" in notice.text
    assert await in_history(club)


async def test_deleting_an_unfinished_answer_still_gives_the_whole_answer(club):
    await club.delete(await club.midway(club.ann, "go"))
    await club.finish()
    assert club.answer_text(club.question) == "first second"


async def test_a_thread_archived_mid_answer_gets_the_whole_answer(club):
    thread = await club.thread(club.ann, club.general, "ours")
    await club.midway(club.ann, "go", thread)
    await club.archive(thread)
    await club.finish()
    assert club.answer_text(club.question) == "first second"


@pytest.mark.parametrize("loss", ["deleted", "locked", "forbidden", "removed"])
async def test_an_answer_that_cannot_be_shown_is_in_history(club, loss):
    thread = await club.thread(club.ann, club.general, "ours")
    await club.midway(club.ann, "go", thread)
    losses = {
        "deleted": lambda: club.delete(thread),
        "locked": lambda: club.archive(thread, locked=True),
        "forbidden": lambda: club.permit(club.general, view_channel=False),
        "removed": lambda: club.remove_bot(club.server),
    }
    await losses[loss]()
    await club.finish()
    assert await in_history(club)
    assert sum(entry.status >= 400 for entry in club.discord.log) <= 6


async def test_an_answer_whose_token_expires_is_in_history(club):
    club.reply("first ", "second", gate=(gate := asyncio.Event()))
    (await club.slash(club.ann, "chat", message="go")).expire(50027)
    gate.set()
    await club.idle()
    assert await in_history(club)


async def test_no_model_is_called_where_the_bot_may_not_speak(club):
    await club.permit(club.general, send_messages=False)
    await club.ask(club.ann, "go", club.general)
    assert not club.model.calls


async def test_without_history_and_files_the_bot_still_answers(club):
    await club.permit(club.general, read_message_history=False, attach_files=False)
    club.reply("word " * 3000)
    assert "/history" in (await club.ask(club.ann, "go", club.general)).text
    assert all(entry.status < 400 for entry in club.discord.log)


async def test_a_crowd_draws_no_rate_limit_and_loses_nothing(club):
    club.discord.rate_limits = True
    club.reply(*["word "] * 8, "END", tokens_per_second=8)
    places = [None] * 60 + [club.general] * 4
    questions = await asyncio.gather(*(club.say(club.user(f"m{n}"), "go", place) for n, place in enumerate(places)))
    await club.idle()
    assert all(any(a.reply_to is q and a.text.endswith("END") for a in club.answers(q)) for q in questions)
    assert not club.discord.rate_limited


async def test_a_first_send_that_seemed_to_fail_does_not_keep_its_stop_button(club):
    club.discord.round_trip = 0.4
    club.discord.fail(SEND, 503, after_effect=True)
    club.reply("whole", "", tokens_per_second=10)
    assert (await club.ask(club.ann, "go")).buttons == ["Retry", "Another agent"]


async def test_a_rate_limit_of_an_hour_does_not_hold_the_conversation(club):
    await club.midway(club.ann, "go")
    club.discord.fail(EDIT, 429, 30046, times=3, retry_after=3600)
    await club.finish()
    assert club.answer_text(club.question) == "first second"


async def test_typing_that_meets_the_global_limit_does_not_silence_the_bot(club):
    club.discord.fail("typing", 429, retry_after=2, is_global=True)
    club.reply("late", gate=(gate := asyncio.Event()))
    question = await club.say(club.ann, "go")
    await until(lambda: not club.bot.http._global_over.is_set())
    gate.set()
    await club.idle()
    assert club.answer_text(question) == "late"
    assert [entry.status for entry in club.discord.log].count(429) == 1


@pytest.mark.parametrize("status", [502, DROP])
async def test_a_response_to_chat_that_seemed_to_fail_is_carried_on(club, status):
    club.discord.fail("callback", status, after_effect=True)
    club.reply("first ", "word " * 600, tokens_per_second=10)
    asked = await club.slash(club.ann, "chat", message="go")
    await club.idle()
    assert "".join(message.text for message in asked.messages).count("word") == 600
    assert [message.buttons for message in asked.messages] == [[], ["Retry", "Another agent"]]
    assert "already been acknowledged" in club.discord.violations.pop()
