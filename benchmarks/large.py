"""Commands and turns on a large database. Figures are medians with no network delay, so Parlour's own time."""

import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from itertools import accumulate

from benchmarks.common import PARLOUR, database_of, files, main
from benchmarks.core import Figures
from parlour.policy.budgets import today
from parlour.storage import Connection, tables
from parlour.storage.search import message_index
from tests.rig.stage import Stage
from tests.rig.waiting import until

REPEATS = 15
VOCABULARY = [f"word{n}" for n in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def _fill(connection: Connection, dice: random.Random, owners: list[int], each: int, length: int) -> None:
    """`each` conversations of `length` messages for every owner."""
    texts = [" ".join(dice.choices(VOCABULARY, cum_weights=ZIPF, k=30)) for _ in range(5000)]
    conversation_id = message_id = 0
    for owner in owners:
        heads, said = [], []
        for key in range(1, each + 1):
            conversation_id += 1
            at, title = time.time() - dice.uniform(0, 1e7), dice.choice(texts)[:60]
            for index in range(length):
                message_id += 1
                row = {
                    "id": message_id,
                    "conversation_id": conversation_id,
                    "parent_id": message_id - 1 if index else None,
                }
                row |= {"role": ("user", "assistant")[index % 2], "author": str(owner), "text": dice.choice(texts)}
                said.append(row | {"tokens": 60, "position": 60 * index, "created_at": at})
            row = {
                "id": conversation_id,
                "owner": f"user:{owner}",
                "key": str(key),
                "agent": "helper",
                "head": message_id,
            }
            heads.append(row | {"title": title, "folded_title": title, "created_at": at, "updated_at": at})
        connection.execute(tables.owners.insert(), {"owner": f"user:{owner}", "last_number": each})
        connection.execute(tables.members.insert(), {"id": owner})
        connection.execute(tables.conversations.insert(), heads)
        connection.execute(tables.messages.insert(), said)
    message_index.rebuild(connection)


async def _median(action: Callable[[], Awaitable[float]]) -> float:
    seconds = []
    for _ in range(REPEATS):
        seconds.append(await action())
        await asyncio.sleep(0.05)
    return 1000 * statistics.median(seconds)


async def _commands(stage: Stage, user, channel, commands: dict[str, tuple[str, dict]]) -> Figures:
    figures = {}
    for label, (name, options) in commands.items():

        async def run(name: str = name, options: dict = options) -> float:
            interaction = await stage.slash(user, name, channel, **options)
            assert interaction.callback["type"] != 5 and "went wrong" not in interaction.text, name
            return interaction.acknowledged_at - interaction.sent_at

        figures[f"{label}, ms"] = await _median(run)
    return figures


MEMBER_COMMANDS = {
    "/history": ("history", {}),
    "/history conversation": ("history", {"conversation": "1"}),
    "search, common word": ("history", {"search": "word0"}),
    "search, absent word": ("history", {"search": "nowhere"}),
    "autocomplete, empty": ("resume", {"typing_in": "conversation", "conversation": ""}),
    "autocomplete, absent word": ("resume", {"typing_in": "conversation", "conversation": "nowhere"}),
}


async def _measure(dice: random.Random, others: int) -> Figures:
    async with Stage(PARLOUR, files(), rate_limits=False) as stage:
        user = stage.user("regular")
        with database_of(stage) as database:
            await database.write(_fill, dice, [user.id, *range(1, others + 1)], 2, 10)
        await stage.start()  # registers the commands, which later starts do not
        await stage.stop()
        launched = time.monotonic()
        starting = asyncio.create_task(stage.start())
        identifies = stage.discord.gateway.identifies
        await until(lambda: stage.discord.gateway.identifies > identifies, 60)
        figures = {"start-up, ms": 1000 * (time.monotonic() - launched)}
        await starting

        async def turn() -> float:
            question = await stage.say(user, "One more question.")
            await until(lambda: any(answer.buttons == ["Retry"] for answer in stage.answers(question)))
            return stage.answers(question)[0].versions[-1][0] - question.versions[0][0]

        return figures | {"a turn, ms": await _median(turn)} | await _commands(stage, user, None, MEMBER_COMMANDS)


async def million(dice: random.Random) -> Figures:
    """One member alone in the database, then among 50,000 members with a million messages."""
    alone, crowded = await _measure(dice, 0), await _measure(dice, 49_999)
    return {
        f"{label} ({size})": found[label] for label in alone for size, found in (("alone", alone), ("million", crowded))
    }


def _administer(connection: Connection, guild_id: int) -> None:
    agents = [
        {"name": f"agent{n}", "description": f"Agent number {n}", "prompt": "Be helpful. " * 200} for n in range(200)
    ]
    connection.execute(
        tables.guild_agents.insert(), [{"guild_id": guild_id, "definition": a, "changed_at": 0} for a in agents]
    )
    amounts = {
        "guild_id": guild_id,
        "calls": 3,
        "input": 9000,
        "cached": 7000,
        "output": 500,
        "nanos": 10**6,
        "name": "",
    }
    for day in range(today() - 364, today() + 1):
        rows = [{"user_id": 0, "agent": agent["name"]} for agent in agents] + [
            {"user_id": n, "agent": ""} for n in range(1, 2541)
        ]
        connection.execute(tables.usage.insert(), [amounts | row | {"day": day} for row in rows])


async def commands(dice: random.Random) -> Figures:
    """An admin with 10,000 conversations, in a server with 200 agents and a million usage rows."""
    async with Stage(PARLOUR, files(), rate_limits=False) as stage:
        admin, guild = stage.user("admin", admin=True), stage.guild("club")
        channel = stage.channel(guild, "general")
        with database_of(stage) as database:
            await database.write(_fill, dice, [admin.id], 10_000, 4)
            await database.write(_administer, guild.id)
        await stage.start()
        bare = {
            f"/{name}": (name, {})
            for name in ("agent", "new", "resume", "usage", "privacy", "help", "settings", "agents list")
        }
        others = {
            "/agent name": ("agent", {"name": "agent150"}),
            "/agent autocomplete": ("agent", {"typing_in": "name", "name": "15"}),
            "/resume conversation": ("resume", {"conversation": "5000"}),
            "/agents show": ("agents show", {"agent": "agent150"}),
            "/agents autocomplete": ("agents show", {"typing_in": "agent", "agent": "15"}),
            "/agents create": ("agents create", {}),
            "/agents edit": ("agents edit", {"agent": "agent150"}),
            "/agents documents": ("agents documents", {"agent": "agent150"}),
            "/agents delete": ("agents delete", {"agent": "agent150"}),
            "/agents copy": ("agents copy", {"agent": "agent150"}),
        }
        return await _commands(stage, admin, channel, MEMBER_COMMANDS | bare | others)


if __name__ == "__main__":
    main(million, commands)
