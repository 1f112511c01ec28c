import json
import re

import pytest

from tests.rig.waiting import until


async def shared_thread(club, channel):
    opened = await club.slash(club.ann, "new", channel, thread=True)
    await club.idle()
    assert "shared" in opened.text
    return next(thread for thread in club.server.channels if thread.mention in opened.text)


async def test_a_shared_thread_starts_empty_and_knows_who_said_what(stage):
    odd = stage.user("李 明")
    club = await stage.open()
    await club.ask(club.ann, "my secret", club.general)
    thread = await shared_thread(club, club.general)
    await club.ask(club.ann, "Plan a picnic", thread, mention=False)
    await club.ask(odd, "with tea", thread, mention=False)
    assert club.sent == ["Plan a picnic", "ok", "with tea"]
    assert re.findall(r'I am "(.+)"', club.model.calls[-1].prompt) == ["ann", "李 明"]
    assert all(message.keys() == {"role", "content"} for message in club.model.calls[-1].body["messages"])
    assert thread.name == "Plan a picnic"


async def test_members_who_speak_at_once_in_a_shared_thread_take_turns(club):
    thread = await shared_thread(club, club.general)
    club.reply("a ", "b", tokens_per_second=10)
    for member in (club.ann, club.bob, club.admin):
        await club.say(member, "hi", thread)
    await club.idle()
    assert [len(call.turns) for call in club.model.calls] == [2, 4, 6]


async def test_an_edit_in_a_shared_thread_counts_until_another_member_has_spoken(club):
    thread = await shared_thread(club, club.general)
    answer = await club.midway(club.ann, "tow", thread)
    await club.edit(club.question, "two")
    await until(lambda: len(club.model.calls) == 2 and answer.buttons == ["Stop"])

    await club.say(club.bob, "me too", thread)
    await club.slash(club.bob, "usage")
    await club.edit(club.question, "three")
    await club.slash(club.ann, "usage")
    await club.finish()
    assert club.sent == ["two", "first second", "me too"]


async def test_a_private_conversation_cannot_be_brought_into_a_shared_thread(club):
    await club.ask(club.ann, "my secret")
    thread = await shared_thread(club, club.general)
    assert "shared conversation" in (await club.slash(club.ann, "resume", thread, conversation="1")).text
    assert "shared conversation" in (await club.slash(club.ann, "new", thread)).text


async def test_a_shared_thread_works_after_it_was_archived_and_the_bot_restarted(club):
    thread = await shared_thread(club, club.general)
    await club.ask(club.ann, "one", thread, mention=False)
    await club.archive(thread)
    await club.open()
    assert await club.ask(club.bob, "two", thread, mention=False)
    assert len(club.sent) == 3


async def test_an_ordinary_thread_needs_a_mention_and_keeps_members_apart(club):
    thread = await club.thread(club.ann, club.general, "ours")
    assert not await club.ask(club.ann, "chatter", thread, mention=False)
    await club.ask(club.ann, "mine", thread)
    await club.ask(club.bob, "his", thread)
    assert club.sent == ["his"]


async def test_forum_posts_are_answered_and_new_opens_no_further_post(stage):
    forum = stage.channel(stage.server, "help", forum=True)
    club = await stage.open()
    post = await club.post(club.ann, forum, "Stuck", "how?")
    await club.idle()
    assert club.answer_text(post) == "ok"
    assert "cannot hold a thread" in (await club.slash(club.ann, "new", post.channel, thread=True)).text
    assert not [request for request in club.discord.log if request.route.endswith("/threads")]


async def test_opening_a_thread_names_the_missing_permission(club):
    await club.permit(club.general, create_public_threads=False)
    assert "I need Create Public Threads" in (await club.slash(club.ann, "new", club.general, thread=True)).text
    assert "needs a text channel" in (await club.slash(club.ann, "new", thread=True)).text


@pytest.mark.parametrize("where", ["server", "dm", "group", "foreign"])
async def test_chat_works_wherever_the_app_is_installed(stage, where):
    foreign = stage.guild("foreign", joined=False)
    stage.role(foreign, "apps", stage.ann, use_external_apps=True)
    places = {"server": stage.general, "dm": None, "foreign": stage.channel(foreign, "lobby")}
    channel = places[where] if where in places else stage.group_dm(stage.ann, stage.bob)
    club = await stage.open()
    club.reply("word " * 4000)
    first = await club.slash(club.ann, "chat", channel, message="one", file=club.file("a.txt", b"attached"))
    await club.idle()
    assert first.messages[0].text.startswith("> one\nword")
    assert not first.messages[0].ephemeral
    assert "answer.md" in first.files

    club.reply("short")
    await club.click(club.ann, first.messages[-1], "Retry")
    await until(lambda: [m.text for m in dict.fromkeys(first.messages) if not m.deleted] == ["> one\nshort"])
    await club.slash(club.ann, "chat", channel, message="two")
    await club.idle()
    assert "attached" in club.sent[0]
    assert club.sent[1:] == ["short", "two"]


async def test_chat_is_acknowledged_while_a_slow_model_thinks(club):
    club.reply("late", first_token_after=2)
    asked = await club.slash(club.ann, "chat", club.general, message="hi")
    await club.idle()
    assert asked.callback["type"] == 5
    assert asked.message.text == "> hi\nlate"
    assert not asked.message.ephemeral
    assert asked.message.hides_embeds


async def test_chat_that_only_its_asker_can_see_stays_out_of_the_active_conversation(stage):
    lobby = stage.channel(stage.guild("foreign", joined=False), "lobby")
    club = await stage.open()
    await club.permit(lobby, club.ann, use_external_apps=False)
    for text in ("one", "two"):
        asked = await club.slash(club.ann, "chat", lobby, message=text)
        await club.idle()
        assert asked.message.ephemeral
        assert club.sent == [text]


async def test_ask_parlour_answers_about_any_message_in_private(club):
    await club.ask(club.ann, "in public", club.general)
    claim = await club.say(club.bob, "The moon is cheese", club.general, mention=False)
    asked = await club.submit(await club.message_command(club.ann, "Ask Parlour", claim), {"question": "True?"})
    await club.idle()
    assert asked.message.ephemeral
    assert club.sent == ["In reply to this message from bob:\n> The moon is cheese\n\nTrue?"]

    club.reply("again")
    await club.click(club.ann, asked.message, "Retry")
    assert asked.message.text == "again"
    await club.ask(club.ann, "more", club.general)
    assert "cheese" not in json.dumps(club.sent)


async def test_a_question_that_waits_for_a_shared_thread_is_answered_as_it_was_edited(club):
    thread = await shared_thread(club, club.general)
    first = await club.midway(club.ann, "picnic?", thread)
    question = await club.say(club.bob, "with tae", thread)
    await until(lambda: club.bot.app.running.lanes.of_thread(thread.id).queued)
    await club.edit(question, "with tea")
    await club.discord.gateway.delivered()
    await club.finish()
    assert club.sent == ["picnic?", "first second", "with tea"]
    assert "In a shared thread" in (await club.click(club.ann, first, "Retry")).text
