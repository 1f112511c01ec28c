import asyncio

import pytest

from tests.rig.model_server import Reply
from tests.rig.waiting import until

PLAIN = {"type": "invalid_request_error"}


async def test_a_dm_is_answered_as_a_reply_and_remembered_after_a_restart(club):
    club.reply("Hello ", "Ann")
    answer = await club.ask(club.ann, "I am Ann")
    assert (answer.text, answer.reply_to, answer.buttons) == ("Hello Ann", club.question, ["Retry", "Another agent"])

    await club.open()
    await club.ask(club.ann, "Who am I?")
    assert club.sent == ["I am Ann", "Hello Ann", "Who am I?"]


async def test_in_a_server_only_a_mention_or_a_reply_is_answered(club):
    assert not await club.ask(club.ann, "chatter", club.general, mention=False)
    answer = await club.ask(club.ann, "one", club.general)
    assert await club.ask(club.ann, "two", club.general, reply_to=answer, mention=False)
    assert club.sent == ["one", "ok", "two"]


async def test_a_reply_that_discord_blanks_gets_one_hint(stage):
    stage.discord.content_intent_granted = False
    club = await stage.open()
    answer = await club.ask(club.ann, "one", club.general)
    assert "Mention me" in (await club.ask(club.ann, "two", club.general, reply_to=answer, mention=False)).text
    assert not await club.ask(club.ann, "three", club.general, reply_to=answer, mention=False)
    assert len(club.model.calls) == 1


async def test_an_answer_streams_with_stop_and_ends_with_retry(club):
    club.reply("one ", "two ", "three", tokens_per_second=5, gate=(gate := asyncio.Event()))
    question = await club.say(club.ann, "go")
    await until(lambda: club.answer_text(question).strip() == "one two")
    [answer] = club.answers(question)
    assert answer.buttons == ["Stop"]
    gate.set()
    await club.idle()
    assert (answer.text, answer.buttons) == ("one two three", ["Retry", "Another agent"])


async def test_a_long_code_block_is_whole_in_every_edit(club):
    lines = [f"value_{n} = {n} * 2\n" for n in range(250)]
    club.reply("```python\n", *lines, "```", tokens_per_second=200)
    await club.ask(club.ann, "code")
    answers = club.answers(club.question)
    assert len(answers) > 1
    for _at, text in (version for answer in answers for version in answer.versions):
        assert text.startswith("```python")
        assert text.count("```") == 2
    assert all(line in club.answer_text(club.question) for line in lines)
    assert [answer.buttons for answer in answers] == [[]] * (len(answers) - 1) + [["Retry", "Another agent"]]


@pytest.mark.parametrize(("length", "messages"), [(2000, 1), (2001, 2), (5000, 3)])
async def test_text_with_no_spaces_is_split_within_the_limit(club, length, messages):
    club.reply("x" * (length - 3), "END")
    await club.ask(club.ann, "go")
    assert len(club.answers(club.question)) == messages
    assert club.answer_text(club.question).replace("\n", "") == "x" * (length - 3) + "END"


async def test_past_five_messages_the_whole_answer_comes_as_a_file(club):
    club.reply(text := "A sentence of some length. " * 600)
    answer = await club.ask(club.ann, "go")
    assert len(club.answers(club.question)) <= 5
    assert answer.files == {"answer.md": text.encode()}


async def test_model_text_pings_nobody(club):
    club.reply("@everyone ", "<@&123> ", "<@456> " * 400, tokens_per_second=5)
    await club.ask(club.ann, "go", club.general)
    await club.slash(club.ann, "chat", club.general, message="@everyone")
    await club.idle()
    await club.slash(club.ann, "resume", club.general, conversation="1")
    assert "@everyone" in club.answer_text(club.question)
    assert not club.discord.pings


async def test_messages_sent_during_an_answer_are_answered_together(club):
    await club.midway(club.ann, "one")
    await club.say(club.ann, "two")
    last = await club.say(club.ann, "three")
    await club.discord.gateway.delivered()
    await club.finish()
    assert len(club.model.calls) == 2
    assert "two" in club.sent[-1]
    assert "three" in club.sent[-1]
    assert [answer.reply_to for answer in club.answers(last)] == [last]


async def test_an_event_that_arrives_twice_is_answered_once(club):
    question = await club.say(club.ann, "one")
    await club.duplicate(question)
    await club.idle()
    await club.open()
    await club.duplicate(question)
    await club.idle()
    assert len(club.model.calls) == len(club.answers(question)) == 1


async def test_an_answer_cut_by_its_limit_says_so_and_can_be_continued(club):
    club.reply("Once upon", finish_reason="length")
    answer = await club.ask(club.ann, "story")
    assert "length limit" in answer.text
    club.reply("a time")
    await club.click(club.ann, answer, "Continue")
    assert club.sent[:2] == ["story", "Once upon"]
    assert club.answers(club.question)[-1].text == "a time"


async def test_an_empty_answer_is_explained_and_not_stored(club):
    club.reply(finish_reason="length")
    answer = await club.ask(club.ann, "think")
    assert "before it wrote anything" in answer.text
    assert answer.buttons == ["Retry", "Another agent"]
    club.reply("done")
    await club.click(club.ann, answer, "Retry")
    assert (answer.text, club.sent) == ("done", ["think"])


async def test_after_a_providers_fault_the_next_question_works(club):
    club.reply(error=(401, PLAIN | {"code": "invalid_api_key", "message": "Incorrect API key provided: sk-secret"}))
    first = await club.ask(club.ann, "one")
    await club.ask(club.bob, "two")
    assert "key" in first.text
    assert "sk-secret" not in first.text
    await until(lambda: club.dms(club.discord.owner))
    club.reply("fine")
    assert (await club.ask(club.ann, "three")).text == "fine"
    assert len(club.dms(club.discord.owner)) == 1


async def test_a_stream_that_breaks_keeps_what_was_shown(club):
    club.reply("Half an ", "answer", hang_up=True)
    answer = await club.ask(club.ann, "go")
    assert answer.text.startswith("Half an answer\n⚠️")
    club.reply("ok")
    await club.ask(club.ann, "and?")
    assert club.sent == ["go", "Half an answer", "and?"]


async def test_a_context_that_is_too_long_is_trimmed_by_whole_turns(club):
    for n in range(6):
        await club.ask(club.ann, f"question {n} " + "word " * 50)
    overflow = Reply(error=(400, PLAIN | {"code": "context_length_exceeded", "message": "Too long"}))
    club.model.script = lambda call: overflow if len(call.turns) > 6 else Reply(["fits"])
    assert (await club.ask(club.ann, "last")).text == "fits"
    assert club.sent[0].startswith("question")


async def test_a_question_that_can_never_fit_does_not_block_the_next(club):
    overflow = Reply(error=(400, PLAIN | {"code": "context_length_exceeded", "message": "Too long"}))
    club.model.script = lambda call: overflow if "huge" in call.prompt else Reply()
    assert "too long" in (await club.ask(club.ann, "huge")).text
    assert (await club.ask(club.ann, "small")).text == "ok"


async def test_the_fallback_model_answers_when_the_agents_own_is_down(stage):
    club = await stage.open(defaults={"fallbackModel": "spare"})
    down = Reply(error=(503, {"message": "Overloaded"}))
    club.model.script = lambda call: Reply(["spare here"]) if call.body["model"] == "spare" else down
    assert (await club.ask(club.ann, "hi")).text == "spare here"


@pytest.mark.parametrize(
    "reply", [Reply(first_token_after=1.3), Reply([], first_token_after=1.3, hang_up=True), Reply()]
)
async def test_typing_shows_only_for_a_slow_start_and_never_after_the_answer(club, reply):
    club.model.script = lambda call: reply
    await club.ask(club.ann, "go")
    await asyncio.sleep(0.1)
    routes = [entry.route for entry in club.discord.log if entry.method != "GET" and "/channels/" in entry.route]
    if reply.pieces:
        assert any("typing" in route for route in routes) == bool(reply.first_token_after)
    assert "typing" not in routes[-1]


async def test_a_quoted_message_reaches_the_model(club):
    claim = await club.say(club.bob, "The moon is cheese", club.general, mention=False)
    await club.ask(club.ann, f"{club.discord.bot.mention} is this right?", club.general, reply_to=claim)
    assert club.sent == ["In reply to this message from bob:\n> The moon is cheese\n\nis this right?"]


async def test_an_agent_with_scenario_settings_plays_it(stage):
    scenario = {"api": "completions", "username": "兄", "agentname": "妹", "chat_description": "兄と妹の会話です。"}
    club = await stage.open(models={"sister": scenario | {"context_count": 2}}, defaults={"agent": "sister"})
    club.reply(" おはよー！")
    for text in ("おはよー", "元気？", "またね"):
        answer = await club.ask(club.ann, text)
    assert club.model.calls[-1].body["prompt"] == "兄と妹の会話です。\n兄:元気？\n妹:おはよー！\n兄:またね\n妹:"
    assert answer.text.strip() == "おはよー！"


async def test_commands_are_registered_once_however_often_the_bot_restarts(club):
    for _restart in range(3):
        await club.open()
    assert club.discord.requests["PUT /applications/{app}/commands"] == 1
    assert {"agent", "new", "resume", "history", "chat", "help"} <= {c["name"] for c in club.discord.commands}


async def test_lanes_of_idle_members_leave_memory(club):
    await club.ask(club.ann, "hi")
    await club.slash(club.bob, "history")
    await until(lambda: not len(club.bot.app.running.lanes))


async def test_a_quiet_bot_keeps_its_connection_to_the_provider_in_use(stage, monkeypatch):
    monkeypatch.setattr("parlour.app.app.KEEP_WARM_SECONDS", 0.01)
    club = await stage.open()
    await until(lambda: sum(call.api == "models" for call in club.model.other_calls) > 4)
    assert not club.model.calls
