"""The files of the message that a thread or a forum post began with."""

import io

import pytest
from PIL import Image

from parlour.storage import files, messages
from tests.rig.model_server import Reply
from tests.surroundings.steps import chat, link, opt_out, request

LOG = "Segmentation fault"


def log_and_screenshot(club):
    picture = io.BytesIO()
    Image.new("RGB", (50, 50)).save(picture, "PNG")
    return [club.file("crash.log", LOG.encode()), club.file("screen.png", picture.getvalue())]


@pytest.fixture
async def club(stage):
    """Bob has begun `crash`, a thread, from the message `first`."""
    stage.forum = stage.channel(stage.server, "forum", forum=True)
    club = await stage.open()
    club.first = await chat(club, club.bob, "It crashes", attachments=log_and_screenshot(club))
    club.crash = await club.thread(club.bob, club.first, "Crash")
    return club


async def test_its_authors_files_are_read_once_for_each_conversation(club):
    await opt_out(club, club.bob)
    for _conversation in range(2):
        for text in ("can you help?", "and now?"):
            assert (await club.ask(club.bob, text, club.crash)).text == "ok"
            assert request(club).count(LOG) == 1
            assert len(club.model.calls[-1].images) == 1
        await club.slash(club.bob, "new", club.crash)


@pytest.mark.parametrize("is_a_question", [True, False])
async def test_a_forum_posts_files_are_read_once(club, is_a_question):
    first = await club.post(club.bob, club.forum, "Crash", "See", is_a_question, attachments=log_and_screenshot(club))
    await club.idle()
    await club.ask(club.bob, "can you help?", first.channel)
    assert request(club).count(LOG) == 1


async def test_the_files_come_again_if_their_question_is_edited_or_deleted(club):
    await club.ask(club.bob, "can you help?", club.crash)
    for _edit in range(2):  # the second changes nothing
        await club.edit(club.question, "what is wrong?")
        await club.idle()
    assert len(club.model.calls) == 2
    assert request(club).count(LOG) == 1
    await club.delete(club.question)
    await club.idle()
    await club.ask(club.bob, "well?", club.crash)
    assert request(club).count(LOG) == 1


async def test_a_bystanders_files_are_named_once_as_unread_and_are_not_stored(club):
    answer = await club.ask(club.ann, "what is wrong?", club.crash)
    assert "Left out: crash.log, screen.png" in answer.text
    assert LOG not in request(club)
    database = club.bot.app.database
    assert not (await database.read(messages.by_event, club.question.id)).context
    assert not await database.read(files.bytes_used, str(club.ann.id))
    assert (await club.ask(club.ann, "and now?", club.crash)).text == "ok"


async def test_the_files_of_a_member_who_keeps_their_messages_out_are_not_named(club):
    await opt_out(club, club.bob)
    assert (await club.ask(club.ann, "what is wrong?", club.crash)).text == "ok"
    assert "crash.log" not in request(club)


async def test_a_link_to_the_first_message_brings_its_files_once(club):
    for member in (club.ann, club.bob):
        assert (await club.ask(member, f"see {link(club.first)}", club.crash)).text == "ok"
        await club.ask(member, "and now?", club.crash)
        assert request(club).count(LOG) == 1


async def test_files_that_discord_withholds_are_reported_and_come_with_the_next_question(club):
    club.discord.fail("GET /channels/{channel}/messages/{message}", 503)
    assert "Left out" in (await club.ask(club.bob, "can you help?", club.crash)).text
    await club.ask(club.bob, "and now?", club.crash)
    assert LOG in request(club)


async def test_a_file_that_the_provider_refuses_does_not_block_later_questions(club):
    refusal = Reply(error=(400, {"code": "content_policy_violation", "message": "Refused."}))
    club.model.script = lambda call: refusal if LOG in call.prompt else Reply(["fine"])
    await club.ask(club.bob, "can you help?", club.crash)
    assert (await club.ask(club.bob, "and now?", club.crash)).text.endswith("fine")
