"""A turn that is too large for the window still reaches the model with the next question."""

import pytest

from parlour.continuation import CONTINUE
from tests.bot.conftest import bot_database_url, stage  # noqa: F401


async def test_continue_gets_the_question_and_the_end_of_an_answer_that_overfills_the_window(stage):  # noqa: F811
    club = await stage.open(defaults={"conversationMaxTokens": 1000})
    club.reply("Once upon a time " + "and so on " * 500 + "the fox said", finish_reason="length")
    answer = await club.ask(club.ann, "Tell a story")
    await club.click(club.ann, answer, "Continue")

    question, cut, order = club.sent
    assert (question, order) == ("Tell a story", CONTINUE)
    assert cut.startswith("Once upon a time") and cut.endswith("the fox said")
    assert club.model.calls[-1].input_tokens <= 1000


@pytest.mark.parametrize(("count", "is_sent"), [(None, True), (0, False)])
async def test_a_step_of_the_window_keeps_the_previous_turn_if_it_fits(stage, count, is_sent):  # noqa: F811
    club = await stage.open(defaults={"conversationMaxTokens": 2500, "context_count": count})
    story = "word " * 1300 + "end"
    for answer in ("word " * 800, story, "ok"):
        club.reply(answer)
        await club.ask(club.ann, "go")
    assert club.sent == ["go", story] * is_sent + ["go"]


@pytest.mark.parametrize(("words", "is_told"), [(10, False), (300, True)])
async def test_a_member_is_told_when_messages_that_waited_do_not_fit_together(stage, words, is_told):  # noqa: F811
    club = await stage.open(defaults={"conversationMaxTokens": 1000})
    await club.midway(club.ann, "Here it comes")
    for number in range(3):
        await club.say(club.ann, f"part {number}: " + "word " * words)
    await club.discord.gateway.delivered()
    await club.finish()
    assert ("no room for all of your messages" in club.dms(club.ann)[-1].text) == is_told
