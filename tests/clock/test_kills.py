"""Real processes that are killed."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from parlour.storage import Database
from parlour.storage.clock import alarms
from tests.operations.conftest import Host
from tests.operations.test_scaling import shard
from tests.rig.model_server import Reply
from tests.rig.waiting import until

SEND = "POST /channels/{channel}/messages"


@pytest.fixture
async def host():
    async with Host() as host:
        yield host
        assert not host.discord.violations


def reminders_in(channel):
    return [message.text for message in channel.messages.values() if "⏰ <@" in message.text]


async def until_none_wait(url):
    with closing(Database(url)) as database:
        async with asyncio.timeout(20):
            while await database.read(alarms.find, alarms.reminders):
                await asyncio.sleep(0.05)


async def test_a_kill_between_posting_and_recording_neither_repeats_nor_loses_a_reminder(host):
    host.discord.nonce_seconds = 0  # as if the bot stayed down for longer than Discord remembers a nonce
    process = await host.spawn()
    host.discord.fail(SEND, 502, after_effect=True)  # discord.py waits a second before it tries again
    await host.slash(host.ann, "remind", host.general, when="in 3 seconds", what="missed")
    await host.slash(host.ann, "remind", host.general, when="in 1 second", what="posted")
    await until(lambda: reminders_in(host.general))
    await process.kill()

    await host.spawn()
    await until_none_wait(f"sqlite:///{host.database_path}")
    assert sorted(text.split()[2] for text in reminders_in(host.general)) == ["missed", "posted"]
    assert host.discord.pings == [host.ann.mention] * 2


async def test_a_scheduled_post_that_a_kill_cut_off_does_not_start_again(host):
    admin = host.user("owner", admin=True)
    host.model.script = lambda call: Reply(["A joke"], stall=call is host.model.calls[0])
    process = await host.spawn()
    await host.slash(admin, "schedule add", host.general, when="in 1 second", prompt="Tell a joke")
    await until(lambda: host.model.calls)
    await process.kill()

    await host.spawn()
    with closing(sqlite3.connect(host.database_path)) as connection:
        await until(lambda: not connection.execute("SELECT 1 FROM schedules").fetchall())
    assert len(host.model.calls) == 1


@pytest.mark.postgres
async def test_two_processes_each_deliver_their_own_and_a_new_layout_takes_over(host, postgres_url):
    host.env["DATABASE_URL"] = postgres_url
    host.discord.gateway.shards = 2
    places = [host.channel(host.guild(f"club {number}", shard=number), "general") for number in (0, 1)]
    processes = [await host.spawn(shard(number)) for number in (0, 1)]
    for place in [*places, None]:
        await host.slash(host.ann, "remind", place, when="in 1 second", what="first")
    await until_none_wait(postgres_url)

    due_at = int(time.time()) + 4
    for place in [*places, None]:
        await host.slash(host.ann, "remind", place, when=f"<t:{due_at}>", what="second")
    for process in processes:
        await process.kill()
    host.discord.gateway.shards = 1
    await host.spawn()
    await until_none_wait(postgres_url)

    for place in [*places, host.dms(host.ann)[0].channel]:
        assert [text.split()[2] for text in reminders_in(place)] == ["first", "second"]
    assert host.discord.pings == [host.ann.mention] * 6
