"""`serve` in the test's process: what stops a start, the gateway's faults, and the database's."""

import asyncio
import socket
import sqlite3
from contextlib import asynccontextmanager, closing

import discord.http
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlour.app import watchdog
from parlour.config import load_config
from parlour.discord.bot import Bot
from parlour.discord.cogs import downtime
from parlour.discord.process import gateway, serving
from parlour.errors import SetupError
from parlour.storage import Database, guilds
from parlour.storage.db import location
from parlour.storage.db.locks import claim
from tests.operations.conftest import free_port, get, health_becomes
from tests.rig.waiting import until


@asynccontextmanager
async def served(host, port=None, connected=True):
    with host.in_process():
        config = load_config()
        with claim(config.database_url) as held, closing(Database(config.database_url)) as database:
            task = asyncio.create_task(serving.serve(Bot(config, database), host.discord.token, held, port))
            try:
                if connected:
                    await host.connected()
                yield task
            finally:
                task.cancel()
                await asyncio.wait([task])


async def test_a_port_in_use_stops_the_start_before_anything_connects(host):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        async with served(host, taken.getsockname()[1], connected=False) as task:
            with pytest.raises(SetupError, match=r"cannot listen on 127\.0\.0\.1"):
                await task
    assert not host.discord.log


async def test_discord_being_out_of_reach_is_explained(host, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with served(host, connected=False) as task:
            with monkeypatch.context() as patch, pytest.raises(SetupError, match="Discord cannot be reached"):
                patch.setattr(discord.http.Route, "BASE", f"http://127.0.0.1:{deaf.getsockname()[1]}")
                await task


@pytest.mark.parametrize(("code", "said"), [(4004, "DISCORD_TOKEN"), (4011, "--shard-count"), (4014, "Intents")])
async def test_a_gateway_that_closes_for_good_is_explained(host, code, said):
    async with served(host) as task:
        await host.discord.gateway.live()[0].connection.socket.close(code=code)
        with pytest.raises(SetupError, match=said):
            await task


async def test_a_dropped_gateway_is_resumed_and_what_it_missed_is_answered_once(host):
    port = free_port()
    async with served(host, port):
        async with host.discord.gateway.outage():
            question = await host.say(host.ann, "anyone?")
            assert "Shard 0" in await health_becomes(port, 503)
        await host.shown(question)
        await health_becomes(port, 200)
        assert 'parlour_turns_total{outcome="answered"} 1.0' in (await get(port, "/metrics"))[1]
    assert (host.discord.gateway.identifies, host.discord.gateway.resumes, len(host.model.calls)) == (1, 1, 1)


async def test_a_silent_gateway_fails_the_health_check_until_the_bot_has_reconnected(host):
    port, rig = free_port(), host.discord.gateway
    rig.heartbeat_seconds = 0.3
    async with served(host, port):
        await health_becomes(port, 200)
        rig.go_silent()
        question = await host.say(host.ann, "anyone?")
        await health_becomes(port, 503)
        assert not rig.resumes
        await health_becomes(port, 200)
        assert rig.resumes == 1
        await host.shown(question)


async def test_shards_are_automatic_and_an_ended_session_is_begun_anew(host):
    host.discord.gateway.shards = 2
    far = host.channel(host.guild("far", shard=1), "general")
    async with served(host):
        await host.discord.gateway.invalidate(1)
        await until(lambda: host.discord.gateway.identifies == 3)
        await host.connected()
        assert (await host.ask(host.ann, "hello", far)).text == "echo hello"


async def test_with_no_identifies_left_the_bot_waits_for_the_reset(host, caplog):
    limit = host.discord.gateway.session_start_limit
    limit |= {"remaining": 0, "reset_after": 100}
    async with served(host, connected=False):
        await until(lambda: "only 0 more connections" in caplog.text)
        assert not host.discord.gateway.identifies
        limit["remaining"] = 1000
        await host.connected()


@given(shards=st.integers(1, 40), seconds_to_crash=st.floats(0, 100))
def test_a_crash_loop_never_uses_up_the_days_identifies(shards, seconds_to_crash):
    remaining, seconds_left = 1000, 86_400.0
    assert gateway.pause_before_start(remaining, seconds_left, shards) == 0
    while (seconds_left := seconds_left - gateway.pause_before_start(remaining, seconds_left, shards)) > 0:
        remaining, seconds_left = remaining - shards, max(seconds_left - seconds_to_crash, 0)
    assert remaining >= gateway.SPARE_IDENTIFIES


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(location, "BUSY_SECONDS", 0.1)
    monkeypatch.setattr(serving, "FINISH_SECONDS", 0.1)


async def test_a_lock_taken_mid_run_is_reported_once_and_outlived(host, impatient):
    port = free_port()
    async with served(host, port):
        await host.ask(host.ann, "before")
        with closing(sqlite3.connect(host.database_path)) as other:
            other.execute("BEGIN IMMEDIATE")
            question = await host.say(host.ann, "during")
            await until(lambda: "locked by another program" in host.answer_text(question))
            assert "locked" in await health_becomes(port, 503)
        await health_becomes(port, 200)
        await host.ask(host.ann, "after")
        await until(lambda: host.dms(host.discord.owner))
    assert ["locked" in message.text for message in host.dms(host.discord.owner)] == [True]


async def test_what_could_not_be_stored_during_a_fault_is_made_up_for(host, impatient, monkeypatch):
    monkeypatch.setattr(downtime, "START_SECONDS", 0)
    returning, leaving = host.guild("returning"), host.guild("leaving")
    forum, desk = host.channel(host.general.guild, "help", forum=True), host.channel(host.general.guild, "questions")
    admin = host.user("admin", admin=True)
    async with served(host):
        for channel in (forum, desk):
            await host.slash(admin, "helpdesk open", host.general, channel=channel, agent="helper")
        await host.remove_bot(returning)
        await host.ask(host.ann, "before")
        with closing(sqlite3.connect(host.database_path)) as other:
            other.execute("BEGIN IMMEDIATE")
            await host.add_bot(returning)
            await host.remove_bot(leaving)
            await host.post(host.ann, forum, "Refunds", "How long?", mention=False)
            await host.say(host.bob, "Where is my parcel?", desk, mention=False)
            question = await host.say(host.ann, "during")
            await until(lambda: "locked" in host.answer_text(question))
            await asyncio.sleep(0.5)  # for the other writes to give up
        await until(lambda: len(host.model.calls) == 3)
        with closing(Database(f"sqlite:///{host.database_path}")) as database:
            assert set(await database.read(guilds.present)) == {host.general.guild.id, returning.id}


async def test_a_database_moved_away_mid_run_stops_the_bot(host, impatient):
    async with served(host) as task:
        host.database_path.rename(host.folder / "elsewhere.db")
        with pytest.raises(SetupError, match="moved, deleted or replaced"):
            await task
    assert not host.database_path.exists()


async def test_an_answer_that_outlasts_the_shutdown_is_stopped_and_offers_retry(host, impatient):
    async with served(host):
        answer = await host.ask(host.ann, "stall")
    assert (answer.text, answer.buttons) == ("echo stall\n-# Stopped.", ["Continue", "Retry", "Another agent"])
    assert await host.reserved_tokens() == 0
