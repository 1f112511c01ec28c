"""Faults of the database and of Discord, and members who change their minds."""

import asyncio

import pytest
from discord.http import Route

from parlour.conversations.attachments.intake import Intake
from parlour.discord.answers import pacer
from parlour.storage import conversations, messages, waiting
from parlour.storage.db import database as database_module
from parlour.storage.db.faults import UnavailableError
from parlour.storage.messages import Status
from tests.rig.waiting import until

SEND = "POST /channels/{channel}/messages"


async def record_of(club, member):
    database = club.bot.app.database
    [conversation] = await database.read(conversations.page, conversations.user(member.id))
    return [(message.text, message.status) for message in await database.read(messages.everything, conversation.id)]


async def until_waiting(club, count):
    async with asyncio.timeout(20):
        while len(await club.bot.app.database.read(waiting.everything)) != count:
            await asyncio.sleep(0.01)


async def test_an_answer_is_stored_after_a_brief_database_fault_and_only_then_shows_as_finished(club, monkeypatch):
    monkeypatch.setattr(database_module, "RETRY_SECONDS", 0.01)
    answer = await club.midway(club.ann, "go")
    append = messages.append
    buttons_during_fault = []

    def locked(*arguments, **columns):
        if len(buttons_during_fault) < 3:
            buttons_during_fault.append(answer.buttons)
            raise UnavailableError("The database is locked.")
        return append(*arguments, **columns)

    monkeypatch.setattr(messages, "append", locked)
    await club.finish()
    assert buttons_during_fault == [["Stop"]] * 3
    assert (answer.text, answer.buttons) == ("first second", ["Retry", "Another agent"])
    assert await record_of(club, club.ann) == [("go", None), ("first second", None)]


@pytest.mark.parametrize("is_global", [False, True])
async def test_a_long_rate_limit_is_waited_out_with_no_further_request_or_model_call(stage, monkeypatch, is_global):
    stage.other = stage.channel(stage.server, "other")
    club = await stage.open()
    monkeypatch.setattr(pacer, "LONGEST_WAIT_SECONDS", 0.2)
    club.bot.pacer.refuse_long_waits(club.bot.http)
    club.discord.fail(SEND, 429, retry_after=1.5, is_global=is_global)
    first = await club.say(club.ann, "one", club.general)
    await until(lambda: any(request.status == 429 for request in club.discord.log))
    await club.discord.gateway.delivered()
    refused_at = len(club.discord.log)
    second = await club.say(club.bob, "two", club.other if is_global else club.general)
    await until(lambda: len(club.bot.app.running.unfinished()) == 1)
    assert (len(club.model.calls), len(club.discord.log)) == (1, refused_at)
    await club.idle()
    for question in (first, second):
        assert [answer.text for answer in club.answers(question) if answer.reply_to is question] == ["ok"]


@pytest.mark.parametrize(("text", "reply"), [("hello", "ok"), ("", "Ask me something")])
async def test_a_dm_during_a_long_global_rate_limit_gets_its_answer_or_refusal(club, monkeypatch, text, reply):
    monkeypatch.setattr(pacer, "LONGEST_WAIT_SECONDS", 0.2)
    club.bot.pacer.refuse_long_waits(club.bot.http)
    club.discord.fail(SEND, 429, retry_after=1.0, is_global=True)
    await club.say(club.ann, "one", club.general)
    await until(lambda: club.bot.pacer.closed_for(Route("GET", "/users/@me")))
    assert reply in (await club.ask(club.bob, text)).text


async def test_a_refusal_outlasts_a_long_rate_limit(club, monkeypatch):
    monkeypatch.setattr(pacer, "LONGEST_WAIT_SECONDS", 0.2)
    club.bot.pacer.refuse_long_waits(club.bot.http)
    club.discord.fail(SEND, 429, retry_after=0.6)
    assert "Ask me something" in (await club.ask(club.ann, "", club.general)).text


async def test_a_deleted_question_is_marked_and_never_sent_again(club):
    await club.ask(club.ann, "keep")
    await club.ask(club.ann, "my password is hunter2")
    await club.delete(club.question)
    await club.idle()
    await club.ask(club.ann, "next")
    assert club.sent == ["keep", "ok", "next"]
    assert (await record_of(club, club.ann))[2:4] == [
        ("my password is hunter2", Status.DELETED),
        ("ok", Status.DELETED),
    ]


async def test_deleting_a_question_stops_its_answer(club):
    answer = await club.midway(club.ann, "oops")
    await club.delete(club.question)
    await club.idle()
    assert (answer.text, answer.buttons) == ("first\n-# Stopped.", [])
    club.reply("ok")
    await club.ask(club.ann, "next")
    assert club.sent == ["next"]


async def test_every_version_of_a_deleted_question_goes_with_what_continue_added(club):
    await club.ask(club.ann, "secret one")
    club.reply("half", finish_reason="length")
    await club.edit(club.question, "secret two")
    await club.idle()
    club.reply("rest")
    await club.click(club.ann, club.answers(club.question)[0], "Continue")
    await club.delete(club.question)
    await club.idle()
    assert {status for _text, status in await record_of(club, club.ann)} == {Status.DELETED}


async def test_a_question_that_is_deleted_while_it_waits_is_not_answered(club):
    await club.midway(club.ann, "one")
    deleted = await club.say(club.ann, "two")
    await club.say(club.ann, "three")
    await until_waiting(club, 2)
    await club.delete(deleted)
    await until_waiting(club, 1)
    await club.finish()
    assert club.sent == ["one", "first second", "three"]
    await until_waiting(club, 0)


async def test_a_copy_holds_no_deleted_turn(club):
    await club.ask(club.ann, "keep", club.general)
    await club.ask(club.ann, "secret", club.general)
    await club.delete(club.question)
    await club.idle()
    await club.slash(club.ann, "resume", conversation="1")
    await club.ask(club.ann, "next")
    assert club.sent == ["keep", "ok", "next"]


async def test_the_answer_to_a_deleted_question_does_not_come_back_with_the_channels_messages(stage):
    club = await stage.open(models={"helper": {"channelMessages": 15}})
    club.reply("You said hunter2")
    await club.ask(club.ann, "my password is hunter2", club.general)
    await club.delete(club.question)
    await club.say(club.bob, "nice weather", club.general, mention=False)
    await club.idle()
    await club.ask(club.ann, "next", club.general)
    assert "nice weather" in club.model.calls[-1].prompt
    assert "hunter2" not in club.model.calls[-1].prompt


async def test_a_shared_thread_loses_the_name_that_a_deleted_question_gave_it(club):
    await club.slash(club.ann, "new", club.general, thread=True)
    await club.idle()
    [thread] = [channel for channel in club.discord.channels.values() if channel.parent]
    await club.ask(club.ann, "my password is hunter2", thread)
    await until(lambda: "hunter2" in thread.name)
    await club.idle()
    await club.delete(club.question)
    await until(lambda: "hunter2" not in thread.name)
    await club.idle()
    await club.ask(club.bob, "next", thread)
    assert "hunter2" not in club.model.calls[-1].prompt


async def test_resume_does_not_show_a_deleted_turn(club):
    await club.ask(club.ann, "keep", club.general)
    await club.ask(club.ann, "secret", club.general)
    await club.delete(club.question)
    await club.idle()
    await club.slash(club.ann, "new", club.general)
    resumed = await club.slash(club.ann, "resume", club.general, conversation="1")
    assert "keep" in resumed.text
    assert "secret" not in resumed.text


async def test_a_question_that_is_deleted_while_its_file_is_read_gets_no_reply_and_costs_nothing(club, monkeypatch):
    is_reading = asyncio.Event()
    may_go_on = asyncio.Event()
    prepare = Intake.prepare

    async def slowly(*arguments, **options):
        is_reading.set()
        await may_go_on.wait()
        return await prepare(*arguments, **options)

    monkeypatch.setattr(Intake, "prepare", slowly)
    question = await club.say(club.ann, "oops", attachments=[club.file("notes.txt", b"secret")])
    await is_reading.wait()
    await club.delete(question)
    await until(lambda: club.bot.app.running.lanes.by_event[question.id].is_deleted)
    may_go_on.set()
    await club.idle()
    assert (club.answers(question), club.model.calls) == ([], [])
    assert await record_of(club, club.ann) == [("oops", Status.DELETED)]


@pytest.mark.parametrize(("deleted", "kept"), [(0, "three"), (1, "two")])
async def test_questions_that_are_answered_together_keep_their_answer_when_one_is_deleted(club, deleted, kept):
    await club.midway(club.ann, "one")
    batch = [await club.say(club.ann, text) for text in ("two", "three")]
    await until_waiting(club, 2)
    gate = asyncio.Event()
    club.reply("both ", "answered", gate=gate)
    club._gate.set()
    await until(lambda: "both" in club.answer_text(batch[1]))
    await club.delete(batch[deleted])
    await until(lambda: club.bot.app.running.unfinished()[0]._deleted_ids)
    gate.set()
    await club.idle()
    assert club.answer_text(batch[1]) == "both answered"
    await club.ask(club.ann, "next")
    assert kept in "".join(club.sent)
    assert batch[deleted].text not in "".join(club.sent)


async def test_deleting_a_waiting_question_and_then_all_data_leaves_nothing_waiting(club):
    await club.midway(club.ann, "one")
    deleted = await club.say(club.ann, "two")
    await until_waiting(club, 1)
    withdrawal = asyncio.create_task(club.bot.app.queue.withdraw(deleted.id))
    await until_waiting(club, 0)
    async with club.bot.app.running.suspended(club.ann.id), asyncio.timeout(10):
        await withdrawal
    assert len(club.model.calls) == 1


async def test_a_question_that_arrives_during_a_brief_database_fault_keeps_its_place(club, monkeypatch):
    monkeypatch.setattr(database_module, "RETRY_SECONDS", 0.01)
    await club.midway(club.ann, "one")
    add = waiting.add
    faults = [UnavailableError("The database is locked.")]

    def locked_once(*arguments):
        if faults:
            raise faults.pop()
        return add(*arguments)

    monkeypatch.setattr(waiting, "add", locked_once)
    await club.say(club.ann, "two")
    await until_waiting(club, 1)
    await club.finish()
    assert club.sent == ["one", "first second", "two"]


async def test_retry_works_while_a_conversation_that_was_left_is_still_being_answered(club):
    await club.midway(club.ann, "slow")
    await club.slash(club.ann, "new")
    club.reply("quick")
    question = await club.say(club.ann, "next")
    await until(lambda: any("Retry" in answer.buttons for answer in club.answers(question)))
    [answer] = club.answers(question)
    club.reply("again")
    await club.press(club.ann, answer, "Retry")
    await until(lambda: answer.text == "again")
    await club.finish()
