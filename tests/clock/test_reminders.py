"""/remind, and how a reminder arrives."""

import re
import time
import zipfile
from datetime import datetime
from io import BytesIO
from zoneinfo import ZoneInfo

import pytest

from parlour.clock.limits import REMINDERS
from parlour.clock.timetable import When
from parlour.storage.clock import alarms
from parlour.storage.clock.alarms import Alarm
from parlour.storage.privacy import deletion
from tests.bot.test_privacy import delete
from tests.rig.waiting import until

SEND = "POST /channels/{channel}/messages"


def times_in(text):
    return [int(seconds) for seconds in re.findall(r"<t:(\d+):F>", text)]


async def test_a_reminder_comes_at_its_time_and_pings_only_its_owner(club):
    text = f"tea @everyone {club.bob.mention}"
    confirmation = await club.remind(club.ann, "in 1 second", text)
    assert confirmation.message.ephemeral
    [due_at] = times_in(confirmation.text)
    await until(lambda: club.posted)
    assert time.time() >= due_at
    [reminder] = club.posted
    assert reminder.channel is club.general
    assert reminder.text.startswith(f"⏰ {club.ann.mention} {text}")
    assert not club.model.calls
    club.reminded = [club.ann]


async def test_a_member_with_no_time_zone_is_asked_for_it_and_then_for_a_time_in_doubt(club):
    asked = await club.remind(club.ann, "3 March 2030 at 9")
    assert not await club.rows(alarms.reminders)
    form = await club.press(club.ann, asked.message, "Set time zone")
    assert "do not know that time zone" in (await club.submit(form, {"zone": "Atlantis"})).text
    await club.submit(await club.press(club.ann, asked.message, "Set time zone"), {"zone": "tokyo"})
    await until(lambda: len(asked.message.buttons) == 2)
    assert asked.message.buttons == ["1. 2030-03-03 09:00", "2. 2030-03-03 21:00"]

    await club.open()
    await club.click(club.ann, asked.message, "2. 2030-03-03 21:00")
    evening = datetime(2030, 3, 3, 21, tzinfo=ZoneInfo("Asia/Tokyo")).timestamp()
    assert times_in(asked.message.text) == [evening]
    assert [row.due_at for row in await club.rows(alarms.reminders)] == [evening]
    assert times_in((await club.remind(club.ann, "3 March 2030 21:00")).text) == [evening]


async def test_a_text_alone_opens_a_form_for_the_time(club):
    form = await club.slash(club.ann, "remind", club.general, what="stretch")
    assert "stretch" in (await club.submit(form, {"when": "in 1 hour", "what": "stretch"})).text


async def test_the_list_shows_and_cancels_only_ones_own(club):
    await club.remind(club.ann, "in 1 hour", "feed the cat")
    confirmation = await club.remind(club.bob, "in 1 hour", "water the plants")
    listed = (await club.slash(club.ann, "remind", club.general)).message
    assert "feed the cat" in listed.text and "plants" not in listed.text
    [anns, _bobs] = await club.rows(alarms.reminders)
    await club.choose(club.ann, listed, [str(anns.id)])
    await club.click(club.bob, confirmation.message, "Cancel reminder")
    assert not await club.rows(alarms.reminders)
    assert confirmation.message.text == "The reminder is cancelled."


async def test_a_missed_series_comes_once_says_so_and_goes_on(club):
    await club.remind(club.ann, "every 2 hours")
    [reminder] = await club.ring(seconds_ago=9 * 3600)
    assert "late" in reminder.text
    [row] = await club.rows(alarms.reminders)
    assert row.due_at == pytest.approx(time.time() + 3600, abs=60)
    assert "someone else's" in (await club.click(club.bob, reminder, "Cancel reminder")).text
    await club.click(club.ann, reminder, "Cancel reminder")
    assert not await club.rows(alarms.reminders)
    club.reminded = [club.ann]


async def leave_for_good(club):
    await club.remove_bot(club.server)
    await club.idle()
    await deletion.delete_server(club.bot.app.database, club.server.id)


OBSTACLES = {
    "the bot may not post": lambda club: club.permit(club.general, send_messages=False),
    "the owner may not look": lambda club: club.permit(club.general, club.ann, view_channel=False),
    "the channel is gone": lambda club: club.delete(club.general),
    "the bot has left": lambda club: club.remove_bot(club.server),
    "the server's data is deleted": leave_for_good,
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
async def test_it_comes_by_dm_where_it_cannot_be_posted(club, obstacle):
    await club.remind(club.ann, "in 1 hour")
    await OBSTACLES[obstacle](club)
    await club.idle()
    assert await club.ring() == club.dms(club.ann) != []
    club.reminded = [club.ann]


async def test_it_reopens_an_archived_thread(club):
    thread = await club.thread(club.ann, club.general, "plans")
    await club.remind(club.ann, "in 1 hour", channel=thread)
    await club.archive(thread)
    await club.open()
    assert [message.channel for message in await club.ring()] == [thread]
    club.reminded = [club.ann]


async def test_one_that_cannot_be_delivered_stays_in_the_list(club):
    await club.remind(club.ann, "in 1 hour")
    club.ann.accepts_dms = False
    await club.permit(club.general, send_messages=False)
    await club.idle()
    assert not await club.ring()
    assert "could not deliver" in (await club.slash(club.ann, "remind")).text


@pytest.mark.parametrize("after_effect", [False, True])
async def test_it_comes_once_when_discord_fails(club, after_effect):
    await club.remind(club.ann, "in 1 hour")
    club.discord.nonce_seconds = 0.5
    club.discord.fail(SEND, 503, after_effect=after_effect)
    assert len(await club.ring()) == 1
    club.reminded = [club.ann]


async def test_a_stranger_cannot_set_one(stage):
    stranger = stage.user("stranger")
    stage.server.outsiders.add(stranger)
    await stage.open()
    assert "private" in (await stage.slash(stranger, "remind", when="in 1 hour", what="tea")).text
    assert not await stage.rows(alarms.reminders)


async def test_limits_are_stated(club):
    assert "once in 15 minutes" in (await club.remind(club.ann, "every 5 minutes")).text
    for _ in range(REMINDERS.count):
        await club.bot.app.reminders.add(Alarm(club.ann.id, None, None, "*" * 500), When(time.time() + 3600))
    assert "limit of 25" in (await club.remind(club.ann, "in 1 hour")).text
    assert "Next" in (await club.slash(club.ann, "remind")).buttons


async def test_export_and_deletion_cover_reminders_and_drafts(club):
    await club.remind(club.ann, "in 1 hour", "feed the cat")
    await club.remind(club.ann, "9am", "water the plants")
    await club.remind(club.bob, "in 1 hour", "bob's own")
    sent = await club.click(club.ann, (await club.slash(club.ann, "privacy")).message, "Export")
    [data] = sent.files.values()
    archive = zipfile.ZipFile(BytesIO(data))
    everything = b"".join(archive.read(name) for name in archive.namelist())
    assert b"feed the cat" in everything and b"water the plants" in everything and b"bob's own" not in everything

    await delete(club, club.ann)
    assert [row.text for row in await club.rows(alarms.reminders)] == ["bob's own"]
