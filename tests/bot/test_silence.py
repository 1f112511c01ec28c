"""A model that is slow to say anything."""

import asyncio

import pytest

from parlour.discord.answers import streaming
from tests.rig.model_server import Reply
from tests.rig.waiting import until


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(streaming, "SILENCE_SECONDS", 0.3)


async def silently_asked(club, text):
    club.model.script = lambda call: Reply([], stall=True)
    question = await club.say(club.ann, text)
    await until(lambda: club.answers(question) and club.model.calls)
    return club.answers(question)[0]


async def test_it_gets_a_stop_button(club):
    answer = await silently_asked(club, "go")
    assert (answer.text, answer.buttons) == ("-# Thinking…", ["Stop"])
    await club.click(club.ann, answer, "Stop")
    assert (answer.text, answer.buttons) == ("-# Stopped.", ["Retry", "Another agent"])


async def test_its_words_take_the_place_of_the_notice(club):
    gate = asyncio.Event()
    club.reply(" ", "late", gate=gate)
    question = await club.say(club.ann, "go")
    await until(lambda: club.answers(question))
    gate.set()
    await club.idle()
    assert [answer.text.strip() for answer in club.answers(question)] == ["late"]


async def test_a_retry_gets_a_stop_button_and_keeps_the_earlier_text_meanwhile(club):
    answer = await club.ask(club.ann, "go")
    club.model.script = lambda call: Reply([], stall=True)
    await club.press(club.ann, answer, "Retry")
    await until(lambda: answer.buttons == ["Stop"])
    assert answer.text == "ok"
    await club.click(club.ann, answer, "Stop")
    assert answer.buttons == ["Retry", "Another agent"]


async def test_a_new_conversation_does_not_wait_for_it(club):
    silent = await silently_asked(club, "go")
    await club.slash(club.ann, "new")
    club.reply("fresh")
    question = await club.say(club.ann, "next")
    await until(lambda: club.answer_text(question) == "fresh")
    assert (club.sent, silent.buttons) == (["next"], ["Stop"])


async def test_a_question_that_waits_stays_in_the_conversation_that_it_was_sent_to(club):
    silent = await silently_asked(club, "go")
    await club.say(club.ann, "and also")
    await until(lambda: club.bot.app.running.pending == 2)
    await club.slash(club.ann, "new")
    club.reply("fresh")
    question = await club.say(club.ann, "next")
    await until(lambda: club.answer_text(question) == "fresh")
    assert club.sent == ["next"]
    await club.click(club.ann, silent, "Stop")
    assert "go" in club.sent[0] and "and also" in club.sent[-1]
    await club.ask(club.ann, "more")
    assert club.sent == ["next", "fresh", "more"]


async def test_going_back_to_its_conversation_waits_for_it(club):
    silent = await silently_asked(club, "go")
    await club.slash(club.ann, "new")
    await club.slash(club.ann, "resume", conversation="1")
    club.reply("later")
    question = await club.say(club.ann, "next")
    await until(lambda: club.bot.app.running.pending == 2)
    assert len(club.model.calls) == 1
    await club.click(club.ann, silent, "Stop")
    assert club.answer_text(question) == "later"


async def left_waiting(club, **options):
    """The silent answer to "go". "and also" waits behind it, and /new has left them both."""
    silent = await silently_asked(club, "go")
    await club.say(club.ann, "and also")
    await until(lambda: club.bot.app.running.pending == 2)
    await club.slash(club.ann, "new", **options)
    club.reply("later")
    return silent


async def test_a_question_that_waits_stays_with_the_agent_that_it_was_sent_to(club):
    silent = await left_waiting(club, agent="poet")
    await club.click(club.ann, silent, "Stop")
    assert "You are a helper." in club.prompt
    assert club.dms(club.ann)[-1].text == "later"
    await club.ask(club.ann, "next")
    assert "You are a poet." in club.prompt


async def test_questions_keep_their_order_when_the_member_goes_back_to_their_conversation(club):
    silent = await left_waiting(club)
    await club.slash(club.ann, "resume", conversation="1")
    await club.say(club.ann, "next")
    await until(lambda: club.bot.app.running.pending == 3)
    await club.click(club.ann, silent, "Stop")
    await club.ask(club.ann, "last")
    assert " ".join(club.sent).split() == ["go", "and", "also", "next", "later", "last"]


async def test_an_edit_does_not_stop_the_answer_in_a_conversation_that_was_left(club):
    answer = await club.midway(club.ann, "tae")
    await club.slash(club.ann, "new")
    await club.edit(club.question, "tea")
    await club.discord.gateway.delivered()
    await until(lambda: not any(task.get_name().endswith("message_edit") for task in asyncio.all_tasks()))
    await club.finish()
    assert answer.text == "first second"


async def test_a_reply_that_goes_back_to_a_conversation_is_not_answered_beside_the_question_that_waits_there(club):
    silent = await left_waiting(club)
    reply = await club.say(club.ann, "next", reply_to=silent)
    await until(lambda: club.bot.app.running.pending == 3)
    await club.click(club.ann, silent, "Stop")
    await club.ask(club.ann, "last")
    has_both = {"also", "next"} <= set(" ".join(club.sent).split())
    assert has_both or "Branched from this earlier answer" in club.answer_text(reply)
