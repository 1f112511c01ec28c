"""An agent sets a reminder when asked."""

import pytest

from parlour.policy import time_zones
from parlour.storage.clock import alarms
from tests.rig.model_server import Reply
from tests.rig.waiting import until


@pytest.fixture
async def club(stage):
    return await stage.open(defaults={"tools": ["set_reminder"]})


def calling(club, *calls):
    """The model makes these calls, and then answers with their results."""

    def script(call):
        results = [text for role, text in call.turns if role == "tool"]
        if call.turns[-1][0] == "tool":
            return Reply([results[-1]])
        return Reply([], tool_calls=[("set_reminder", {"when": when, "what": what}) for when, what in calls])

    club.model.script = script


async def test_the_answer_shows_the_reminder_and_only_the_asker_can_undo_it(club):
    calling(club, ("in 1 hour", "tea"), ("in 1 hour", "tea"))
    answer = await club.ask(club.ann, "remind me", club.general)
    [row] = await club.rows(alarms.reminders)
    assert (row.user_id, row.channel_id, row.text) == (club.ann.id, club.general.id, "tea")
    assert f"Reminder set for <t:{int(row.due_at)}:F>" in answer.text
    await club.click(club.bob, answer, "Cancel reminder")
    assert await club.rows(alarms.reminders)
    await club.click(club.ann, answer, "Cancel reminder")
    assert not await club.rows(alarms.reminders)


async def test_a_cancelled_reminder_leaves_the_answer_and_the_other_one_stays(club):
    calling(club, ("in 1 hour", "tea"), ("in 2 hours", "cake"))
    answer = await club.ask(club.ann, "remind me", club.general)
    await club.click(club.ann, answer, "Cancel reminder")
    [kept] = await club.rows(alarms.reminders)
    assert answer.text.count("Reminder set") == answer.buttons.count("Cancel reminder") == 1
    assert f"Reminder set for <t:{int(kept.due_at)}:F>" in answer.text
    assert "The reminder is cancelled." in answer.text


async def test_retry_replaces_the_reminder(club):
    calling(club, ("in 1 hour", "tea"))
    answer = await club.ask(club.ann, "remind me", club.general)
    calling(club, ("in 60 minutes", "make tea"))
    warning = await club.click(club.ann, answer, "Retry")
    await club.click(club.ann, warning.message, warning.buttons[0])
    assert [row.text for row in await club.rows(alarms.reminders)] == ["make tea"]


@pytest.mark.parametrize(("zone", "told"), [(None, "time zone is unknown"), ("Berlin", "Ask the member which")])
async def test_the_model_is_told_to_ask_and_not_to_guess(club, zone, told):
    if zone:
        await time_zones.set_for_member(club.bot.app.database, club.ann.id, zone)
    calling(club, ("3 March 2030 at 9", "tea"))
    answer = await club.ask(club.ann, "remind me", club.general)
    assert told in answer.text
    assert "Cancel reminder" not in answer.buttons
    assert not await club.rows(alarms.reminders)


async def test_one_that_was_asked_for_in_private_comes_by_dm(club):
    calling(club, ("in 1 hour", "see the doctor"))
    message = await club.say(club.bob, "hello", club.general, mention=False)
    form = await club.message_command(club.ann, "Ask Parlour", message)
    if form.modal:
        await club.submit(form)
    await club.idle()
    assert await club.ring() == club.dms(club.ann) != []
    club.reminded = [club.ann]


async def test_an_edited_question_replaces_the_reminder_once_confirmed(club):
    calling(club, ("in 1 hour", "tea"))
    answer = await club.ask(club.ann, "remind me of tea")
    calling(club, ("in 1 hour", "coffee"))
    await club.edit(club.question, "remind me of coffee")
    await until(lambda: "Confirm" in answer.buttons)
    await club.click(club.ann, answer, "Confirm")
    assert [row.text for row in await club.rows(alarms.reminders)] == ["coffee"]
