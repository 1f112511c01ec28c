import re
from datetime import UTC, datetime

from parlour.memory.feature import NOT_FOUND
from tests.memory.steps import ask_aside, call_tools, hide, use


async def say(club, user, text, channel=None, answer="Noted."):
    """In a conversation of its own."""
    club.reply(answer)
    await club.ask(user, text, channel)
    await club.slash(user, "new", channel)
    return club.question


async def test_it_finds_the_members_own_turn_with_its_date_and_its_answer(club):
    await say(club, club.ann, "I am allergic to walnuts", answer="Avoid pesto, then.")
    await say(club, club.bob, "My allergy is shrimp")
    found = await use(club, club.ann, "recall", query="What allergies do I have?")
    assert re.search(r"\[\w{3} \d{4}-\d\d-\d\d\]\nUser: I am allergic to walnuts\nYou: Avoid pesto, then.$", found)
    assert "shrimp" not in found


async def test_the_model_is_told_that_a_date_alone_finds_what_was_said_then(club):
    await say(club, club.ann, "I am allergic to walnuts")
    assert "walnuts" in await use(club, club.ann, "recall", query=datetime.now(UTC).date().isoformat())
    assert "YYYY-MM-DD" in club.model.calls[-1].prompt


async def test_it_does_not_find_the_question_that_it_is_answering(club):
    assert await use(club, club.ann, "recall", query="go on") == NOT_FOUND


async def test_excerpts_follow_permissions_and_are_never_sent_again(club):
    await say(club, club.ann, "My oboe is called Gerald", club.general)
    assert "Gerald" in await use(club, club.ann, "recall", club.lounge, query="oboe")
    await hide(club, club.general)
    assert await use(club, club.ann, "recall", club.lounge, query="oboe") == NOT_FOUND
    assert "Gerald" not in club.model.calls[-1].prompt
    assert "Gerald" in await use(club, club.ann, "recall", query="oboe")


async def test_a_channel_gets_nothing_of_dms_asides_or_copies(club):
    await say(club, club.ann, "My oboe is called Gerald")
    await ask_aside(club, club.ann, club.general, "My other oboe is called Hilda")
    consent = await club.slash(club.ann, "resume", club.general, conversation="1")
    await club.click(club.ann, consent.message, consent.buttons[0])
    await club.ask(club.ann, "My third oboe is called Ivor", club.general)
    assert "Gerald" in club.model.calls[-1].prompt
    await club.slash(club.ann, "new", club.general)

    for channel in (club.general, club.lounge):
        assert re.findall("Gerald|Hilda|Ivor", await use(club, club.ann, "recall", channel, query="oboe")) == ["Ivor"]
    in_private = await use(club, club.ann, "recall", query="oboe")
    assert sorted(re.findall("Gerald|Hilda|Ivor", in_private)) == ["Gerald", "Hilda", "Ivor"]


async def test_what_was_deleted_edited_or_retried_away_is_not_recalled(club):
    await club.delete(await say(club, club.ann, "The oboe is stolen", answer="An oboe thief!"))
    club.reply("An oboe for 900?")
    await club.ask(club.ann, "The oboe cost 900")
    club.reply("A dull oboe.")
    await club.edit(club.question, "The oboe was cheap")
    await club.idle()
    club.reply("A fine oboe.")
    await club.click(club.ann, club.answers(club.question)[-1], "Retry")
    await club.slash(club.ann, "new")
    assert (await use(club, club.ann, "recall", query="oboe")).endswith(
        "]\nUser: The oboe was cheap\nYou: A fine oboe."
    )


async def test_it_finds_what_has_left_the_window_of_this_conversation(club):
    await club.open(models={"helper": {"memory": True, "conversationMaxTokens": 1000, "summarize": False}})
    await club.ask(club.ann, "I am allergic to walnuts")
    for _turn in range(3):
        await club.ask(club.ann, "chatter " * 200)
    assert "walnuts" not in club.model.calls[-1].prompt
    assert "walnuts" in await use(club, club.ann, "recall", query="allergy")


async def test_a_forgotten_note_is_not_recalled_from_the_turns_that_saved_and_deleted_it(club):
    await say(club, club.ann, "My sister is pregnant")
    call_tools(club, ("remember", {"note": "Is pregnant"}))
    await club.ask(club.ann, "Remember that I am pregnant", club.general)
    club.reply("Try ginger.")
    await club.ask(club.ann, "What helps with nausea?", club.general)
    await club.slash(club.ann, "resume", conversation="2")
    await club.ask(club.ann, "This is a copy")
    assert "Remember that I am pregnant" in club.sent
    call_tools(club, ("forget", {"note": "Is pregnant"}))
    await club.ask(club.ann, "Forget that I am pregnant")
    await club.slash(club.ann, "new")
    found = await use(club, club.ann, "recall", query="pregnant nausea")
    assert "I am pregnant" not in found
    assert "My sister is pregnant" in found
    assert "Try ginger." in found


async def test_the_turn_that_saved_a_note_is_recalled_until_the_note_is_undone(club):
    call_tools(club, ("remember", {"note": "Plays  oboe"}))
    answer = await club.ask(club.ann, "Remember my oboe, Gerald")
    await club.slash(club.ann, "new")
    assert "Gerald" in await use(club, club.ann, "recall", query="oboe")
    await club.click(club.ann, answer, "Undo")
    assert await use(club, club.ann, "recall", query="oboe") == NOT_FOUND
