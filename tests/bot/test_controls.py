import time

from parlour.storage import turns
from tests.rig.model_server import Reply
from tests.rig.waiting import until


async def test_stop_ends_the_providers_call_and_keeps_what_was_shown(club):
    answer = await club.midway(club.ann, "go")
    await club.click(club.ann, answer, "Stop")
    await until(lambda: club.model.calls[0].disconnected)
    assert (answer.text, answer.buttons) == ("first\n-# Stopped.", ["Continue", "Retry", "Another agent"])
    club.reply("ok")
    await club.ask(club.ann, "next")
    assert club.sent == ["go", "first", "next"]


async def test_only_the_asker_or_a_moderator_can_stop(club):
    answer = await club.midway(club.ann, "go", club.general)
    assert "Only the person who asked" in (await club.press(club.bob, answer, "Stop")).text
    assert answer.buttons == ["Stop"]
    await club.click(club.admin, answer, "Stop")
    assert "Stopped" in answer.text


async def test_retry_replaces_the_answer_in_place_even_after_a_restart(club):
    club.reply("long " * 900)
    last = await club.ask(club.ann, "go")
    question, first = club.question, club.answers(club.question)[0]
    await club.open()
    club.reply("short")
    await club.click(club.ann, last, "Retry")
    assert club.answers(question) == [first]
    assert (first.text, first.buttons) == ("short", ["Retry", "Another agent"])

    await club.ask(club.ann, "next")
    assert club.sent == ["go", "short", "next"]
    opened = (await club.slash(club.ann, "history", conversation="1")).message
    [record] = (await club.click(club.ann, opened, "Download")).files.values()
    assert "long long" in record.decode().partition("Earlier versions")[2]


async def test_retry_is_only_for_the_asker_and_their_latest_answer(club):
    first = await club.ask(club.ann, "one", club.general)
    assert "Only the person who asked" in (await club.click(club.admin, first, "Retry")).text
    await club.ask(club.ann, "two", club.general)
    assert "latest answer" in (await club.click(club.ann, first, "Retry")).text
    assert len(club.model.calls) == 2


async def test_retry_is_acknowledged_before_a_slow_provider_answers(club):
    answer = await club.ask(club.ann, "go")
    club.reply("late", stall=True, first_token_after=60)
    pressed = await club.press(club.ann, answer, "Retry")
    assert pressed.acknowledged_at
    assert "still answering" in (await club.press(club.ann, answer, "Retry")).text
    assert answer.text == "ok"


async def test_a_retry_that_fails_keeps_the_old_answer(club):
    answer = await club.ask(club.ann, "go")
    club.reply(error=(400, {"message": "No."}))
    failed = await club.click(club.ann, answer, "Retry")
    assert failed.messages[-1].ephemeral
    assert answer.text == "ok"
    club.reply("fine")
    await club.ask(club.ann, "next")
    assert club.sent == ["go", "ok", "next"]


async def test_editing_the_latest_question_answers_it_anew_in_place(club):
    club.model.script = lambda call: Reply([f"re: {call.last_user_text}"])
    await club.ask(club.ann, "one", club.general)
    earlier = club.question
    answer = await club.ask(club.ann, "tow", club.general)
    await club.edit(earlier, "changed")
    await club.idle()
    assert len(club.model.calls) == 2

    await club.edit(club.question, "two")
    await club.idle()
    assert club.answers(club.question) == [answer]
    assert answer.text == "re: two"
    await club.click(club.ann, answer, "Retry")
    assert club.sent == ["one", "re: one", "two"]

    await club.preview_link(club.question)
    await club.idle()
    assert len(club.model.calls) == 4


async def test_editing_a_question_while_it_is_answered_stops_the_first_answer(club):
    answer = await club.midway(club.ann, "tow")
    club.reply("better")
    await club.edit(club.question, "two")
    await club.idle()
    assert (answer.text, club.sent) == ("better", ["two"])


async def test_replying_to_an_earlier_answer_branches_and_both_branches_stay_reachable(club):
    first = await club.ask(club.ann, "one")
    club.reply("second")
    second = await club.ask(club.ann, "two")
    club.reply("ok")
    assert (await club.ask(club.ann, "other", reply_to=first)).text.startswith("-# Branched")
    assert club.sent == ["one", "ok", "other"]

    opened = (await club.slash(club.ann, "history", conversation="1")).message
    await club.choose(club.ann, opened, "second")
    assert "two" in opened.text
    assert (await club.ask(club.ann, "three", reply_to=second)).text == "ok"
    assert club.sent == ["one", "ok", "two", "second", "three"]


async def test_replying_to_an_answer_of_an_earlier_conversation_returns_to_it(club):
    first = await club.ask(club.ann, "one")
    await club.slash(club.ann, "new")
    await club.ask(club.ann, "elsewhere")
    await club.ask(club.ann, "two", reply_to=first)
    await club.ask(club.ann, "three")
    assert club.sent == ["one", "ok", "two", "ok", "three"]


async def test_stop_retry_continue_and_edit_follow_one_another(club):
    answer = await club.midway(club.ann, "tow")
    question = club.question
    await club.click(club.ann, answer, "Stop")
    club.reply("half", finish_reason="length")
    await club.click(club.ann, answer, "Retry")
    for _again in range(2):
        await club.click(club.ann, club.answers(question)[-1], "Continue")
    assert len(club.answers(question)) == 3

    club.reply("whole")
    await club.edit(question, "two")
    await club.idle()
    assert [(post.text, post.buttons) for post in club.answers(question)] == [("whole", ["Retry", "Another agent"])]
    await club.ask(club.ann, "next")
    assert club.sent == ["two", "whole", "next"]


async def test_an_edit_before_the_first_word_leaves_one_answer_even_on_a_slow_disk(club, monkeypatch):
    add_posts = turns.add_posts
    monkeypatch.setattr(turns, "add_posts", lambda *arguments: time.sleep(0.2) or add_posts(*arguments))
    club.reply("late", first_token_after=60)
    question = await club.say(club.ann, "tow")
    await until(lambda: club.model.calls)
    club.reply("better")
    await club.edit(question, "two")
    await club.idle()
    assert club.answer_text(question) == "better"


async def test_editing_a_question_with_another_waiting_behind_it_lets_its_answer_finish(club):
    answer = await club.midway(club.ann, "tow")
    await club.say(club.ann, "and more")
    await club.edit(club.question, "two")
    await club.discord.gateway.delivered()
    await club.slash(club.ann, "usage")
    await club.finish()
    assert answer.text == "first second"


async def test_a_retry_with_an_empty_answer_does_not_leave_the_old_one_in_the_conversation(club):
    answer = await club.ask(club.ann, "go")
    club.reply()
    await club.click(club.ann, answer, "Retry")
    assert "empty answer" in answer.text
    club.reply("fine")
    await club.ask(club.ann, "next")
    assert club.sent == ["go\n\nnext"]


async def test_a_retry_whose_first_part_is_gone_keeps_its_parts_in_order(club):
    club.reply("long " * 900)
    last = await club.ask(club.ann, "go")
    await club.delete(club.answers(club.question)[0])
    club.reply("START ", "word " * 900, "END")
    await club.click(club.ann, last, "Retry")
    assert club.answer_text(club.question).split() == ["START", *["word"] * 900, "END"]


async def test_a_reply_among_waiting_messages_keeps_what_it_replies_to(club):
    club.reply("an early answer")
    early = await club.ask(club.ann, "one")
    await club.midway(club.ann, "two")
    await club.say(club.ann, "three")
    await club.say(club.ann, "why?", reply_to=early)
    await club.discord.gateway.delivered()
    await club.finish()
    assert "> an early answer" in club.sent[-1]
