"""DMs come to the process with shard 0, while the members' server is on another process."""

import asyncio
from contextlib import closing

import pytest

from parlour.storage import Database
from parlour.storage.db import broadcast
from parlour.storage.tables import members
from tests.bot.test_access import MEMBER_ROUTE, PRIVATE
from tests.operations.conftest import configure
from tests.operations.test_scaling import shard
from tests.rig.waiting import until

pytestmark = pytest.mark.postgres


async def refused_among(host, crowd):
    questions = [await host.say(member, "hi") for member in crowd]
    await until(lambda: all(host.answer_text(question) for question in questions), 40)
    texts = {member: host.answer_text(question) for member, question in zip(crowd, questions, strict=True)}
    assert all(PRIVATE in text or "echo" in text for text in texts.values())
    return [member for member, text in texts.items() if PRIVATE in text]


async def test_a_crowd_is_looked_up_by_the_process_that_holds_its_server(host, postgres_url):
    configure(host, access={"public": False})
    host.env["DATABASE_URL"] = postgres_url
    host.discord.gateway.shards = 2
    host.discord.guilds.clear()
    server = host.guild("far", shard=1)
    crowd = [host.user(f"member{number}") for number in range(30)]
    *_others, leaver, stranger = crowd
    server.outsiders.add(stranger)
    holder = await host.spawn(shard(1))
    await host.spawn(shard(0))

    assert await refused_among(host, crowd) == [stranger]
    assert host.discord.requests[MEMBER_ROUTE] < len(crowd) / 2

    server.outsiders.add(leaver)
    with closing(Database(postgres_url)) as database:
        await database.write(lambda connection: connection.execute(members.update().values(checked_at=1)))
    assert await refused_among(host, crowd[:-1]) == [leaver]

    await holder.kill()
    latecomers = [host.user(f"late{number}") for number in range(10)]
    server.outsiders.add(latecomers[-1])
    assert await refused_among(host, latecomers) == latecomers[-1:]


async def test_a_listener_whose_connection_is_ended_listens_again(postgres_url, monkeypatch):
    monkeypatch.setattr(broadcast, "RECONNECT_SECONDS", 0.3)
    end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'LISTEN news'"
    received = []
    with closing(Database(postgres_url)) as database:
        news = broadcast.Broadcast(database, "news")
        listening = asyncio.create_task(news.listen(received.append))
        await until(lambda: news.is_listening)
        await database.write(lambda connection: connection.exec_driver_sql(end).all())
        await until(lambda: not news.is_listening)
        await until(lambda: news.is_listening)
        await news.send({"user_id": 1 << 62})
        await until(lambda: received == [{"user_id": 1 << 62}])
        listening.cancel()
        await asyncio.wait([listening])
