"""Two real processes, each with one shard, over one PostgreSQL database."""

import asyncio

import pytest

from tests.operations.conftest import configure, free_port, get
from tests.rig.model_server import Reply
from tests.rig.waiting import until

pytestmark = pytest.mark.postgres


def shard(number):
    return ["--shards", str(number), "--shard-count", "2"]


@pytest.fixture
def places(host, postgres_url):
    """A channel on each shard."""
    host.env["DATABASE_URL"], host.discord.gateway.shards = postgres_url, 2
    return [host.channel(host.guild(f"club {number}", shard=number), "general") for number in (0, 1)]


async def test_one_process_carries_on_while_the_other_is_killed_and_comes_back(host, places):
    near, far = places
    port = free_port()
    await host.spawn([*shard(0), "--monitoring-port", str(port)])
    second = await host.spawn(shard(1))
    assert "parlour_request_allowance 25.0" in (await get(port, "/metrics"))[1]
    assert "with shard 1" in await host.refused(*shard(1))
    assert "--shard-count 2" in await host.refused()

    await asyncio.gather(host.ask(host.ann, "near", near), host.ask(host.ann, "far", far), host.ask(host.ann, "dm"))
    choices = (await host.slash(host.ann, "resume", far, typing_in="conversation", conversation="")).choices
    assert len(choices) == 3
    await host.slash(host.ann, "agent", far, name="poet")

    living, dying = await host.ask(host.bob, "stall", near), await host.ask(host.bob, "stall", far)
    reserved = await host.reserved_tokens()
    await second.kill()
    assert (await host.ask(host.ann, "still there?", near)).text == "echo still there?"

    await host.spawn(shard(1))
    await until(lambda: dying.buttons == ["Retry"])
    assert "Interrupted" in dying.text
    assert living.buttons == ["Stop"]
    assert await host.reserved_tokens() == reserved / 2

    await host.ask(host.ann, "again", far)
    assert [text for _role, text in host.model.calls[-1].turns] == ["You are a poet.", "far", "echo far", "again"]


async def test_two_processes_cannot_overshoot_a_budget_between_them(host, places):
    configure(host, defaults={"responseTokens": 1000}, limits={"totalTokensPerDay": 5500})
    host.model.script = lambda call: Reply(["thinking "], stall=True)
    askers = [(host.user(f"member {number}"), places[number % 2]) for number in range(20)]
    await asyncio.gather(host.spawn(shard(0), shards=2), host.spawn(shard(1), shards=2))

    await asyncio.gather(*(host.say(user, "hello", place) for user, place in askers))

    def replies():
        return [message.text for place in places for message in place.messages.values() if message.reply_to]

    await until(lambda: len(replies()) == 20, 20)
    admitted, reserved = len(host.model.calls), await host.reserved_tokens()
    assert reserved <= 5500 < reserved + reserved / admitted
    assert sum("total daily budget" in text for text in replies()) == 20 - admitted
