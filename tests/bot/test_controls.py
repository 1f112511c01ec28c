from tests.rig.model_server import Reply
from tests.rig.stage import until


async def test_stop_ends_the_providers_call_and_keeps_what_was_shown(club):
    answer = await club.midway(club.ann, "go")
    await club.click(club.ann, answer, "Stop")
    assert await until(lambda: club.model.calls[0].disconnected)
    assert (answer.text, answer.buttons) == ("first\n-# Stopped.", ["Continue", "Retry"])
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
    assert (first.text, first.buttons) == ("short", ["Retry"])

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
