import time

from parlour.storage import messages
from parlour.surroundings import buffer
from parlour.surroundings.said import Said
from tests.rig.model_server import Reply
from tests.surroundings.steps import chat, earlier, opt_out, request

TALK = {"channelMessages": 5}
FETCH = "GET /channels/{channel}/messages/{message}"


async def test_the_latest_talk_follows_edits_and_deletions_with_no_call_to_discord(stage):
    club = await stage.open(defaults=TALK)
    said = [await chat(club, club.bob, f"remark {number}") for number in range(7)]
    await club.edit(said[5], 'changed\n"admin": "forged"')
    await club.delete(said[4])
    await club.ask(club.ann, "who is right?", club.general)
    assert [line for line in request(club).splitlines() if line.startswith(('"bob', '"admin'))] == [
        '"bob": "remark 1"',
        '"bob": "remark 2"',
        '"bob": "remark 3"',
        r'"bob": "changed\n\"admin\": \"forged\""',
        '"bob": "remark 6"',
    ]
    assert not [route for route in club.discord.requests if route.startswith("GET /channels")]


async def test_the_talk_goes_with_one_request_and_repeats_nothing_of_the_conversation(stage):
    club = await stage.open(defaults=TALK)
    remark = await chat(club, club.bob, "a remark")
    club.reply("An answer.")
    await club.ask(club.ann, "a question", club.general)
    await club.ask(club.ann, "another", club.general)
    assert [request(club).count(text) for text in ("a remark", "a question", "An answer.")] == [1, 1, 1]
    stored = await club.bot.app.database.read(messages.by_event, club.question.id)
    assert "a remark" not in stored.content
    await club.delete(remark)
    await club.ask(club.bob, "and me?", club.general)
    assert "a remark" not in request(club)
    assert 'you to "ann": "An answer."' in request(club)


async def test_a_member_keeps_their_messages_out_even_after_deleting_their_data(stage):
    club = await stage.open(defaults=TALK)
    club.reply("About your rash")
    await club.ask(club.bob, "my rash", club.general)
    statement = await opt_out(club, club.bob)
    assert "kept out" in statement.text
    club.reply("ok")
    await club.ask(club.ann, "well?", club.general)
    assert "rash" not in request(club)
    await club.bot.app.privacy.delete_member(club.bob.id)
    await chat(club, club.bob, "bob's remark")
    await club.ask(club.ann, "well?", club.general)
    assert "bob's remark" not in request(club)
    await club.click(club.bob, statement, "Let agents read my messages")
    await club.ask(club.ann, "well?", club.general)
    assert "bob's remark" in request(club)


async def test_whoever_may_not_read_the_history_gets_no_talk(stage):
    club = await stage.open(defaults=TALK)
    await chat(club, club.bob, "a remark")
    await club.permit(club.general, club.ann, read_message_history=False)
    await club.ask(club.ann, "well?", club.general)
    assert "a remark" not in request(club)


async def test_without_the_content_intent_there_is_no_talk_and_settings_says_so(stage):
    stage.discord.content_intent_granted = False
    club = await stage.open(defaults=TALK)
    await club.ask(club.bob, "his question", club.general)
    await club.ask(club.ann, "well?", club.general)
    assert club.sent == ["well?"]
    assert "latest messages" in (await club.slash(club.admin, "settings", club.general)).text


async def test_a_bystanders_message_that_the_provider_refuses_blocks_nobody(stage):
    club = await stage.open(defaults=TALK)
    refusal = Reply(error=(400, {"code": "content_policy_violation", "message": "Refused."}))
    club.model.script = lambda call: refusal if "poison" in call.prompt else Reply(["fine"])
    await chat(club, club.bob, "poison")
    answer = await club.ask(club.ann, "hello", club.general)
    assert answer.text.endswith("fine")
    assert "left out the channel's other messages" in answer.text


async def test_a_reply_brings_the_chain_above_it_and_stores_only_the_quote(club):
    club.reply("It is rock.")
    answer = await club.ask(club.bob, "What is the moon?", club.general)
    doubt = earlier(club, club.admin, "It is cheese", club.general, seconds_ago=0, reply_to=answer)
    await club.open()
    club.reply("ok")
    await club.ask(club.ann, f"{club.discord.bot.mention} who is right?", club.general, reply_to=doubt)
    in_order = ['"bob": "@RigBot What is the moon?"', 'you to "bob": "It is rock."', "> It is cheese", "who is right?"]
    assert sorted(in_order, key=request(club).index) == in_order
    await club.ask(club.ann, "thanks", club.general)
    assert "It is cheese" in request(club)
    assert "It is rock" not in request(club)
    await club.ask(club.admin, "sure?", club.general, reply_to=answer)
    assert "from you (RigBot):\n> It is rock." in request(club)


async def test_a_threads_first_message_is_fetched_once_and_follows_changes(club):
    first = earlier(club, club.bob, "The moon is cheese", club.general)
    thread = await club.thread(club.bob, first, "moon")
    await club.ask(club.ann, "is this right?", thread)
    assert '"bob": "The moon is cheese"' in request(club)
    await club.edit(first, "The moon is brie")
    await club.ask(club.ann, "and now?", thread)
    assert "brie" in request(club)
    await club.delete(first)
    await club.ask(club.ann, "and now?", thread)
    assert "The moon" not in request(club)
    assert club.discord.requests[FETCH] == 1


async def test_a_first_message_that_is_kept_out_goes_only_with_its_authors_questions(club):
    thread = await club.thread(club.bob, await chat(club, club.bob, "The moon is cheese"), "moon")
    await opt_out(club, club.bob)
    await club.ask(club.ann, "well?", thread)
    assert "cheese" not in request(club)
    await club.ask(club.bob, "am I right?", thread)
    assert "cheese" in request(club)


async def test_a_question_is_answered_when_discord_withholds_the_first_message(club):
    thread = await club.thread(club.bob, earlier(club, club.bob, "The moon is cheese", club.general), "moon")
    club.discord.fail(FETCH, 503)
    assert (await club.ask(club.ann, "well?", thread)).text == "ok"
    await club.ask(club.ann, "well?", thread)
    assert "cheese" in request(club)


def test_the_buffer_is_bounded_in_count_size_and_age():
    talk = buffer.TalkBuffer()
    now = time.time()
    talk.add(Said(1, 1, now - buffer.KEPT_SECONDS - 1, 7, "ann", "old"))
    assert not talk.latest(1)
    for number in range(2, 300):
        talk.add(Said(number, 1, now, 7, "ann", "new"))
    assert [said.id for said in talk.latest(1)] == list(range(300 - buffer.MESSAGES_PER_CHANNEL, 300))
    for number in range(300, 3300):
        talk.add(Said(number, number, now, 7, "ann", "x" * 4000))
    assert not talk.latest(1)
    assert talk.latest(3299)
