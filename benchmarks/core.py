"""Measures what a bot adds to the model's own time, what it costs to run and what it is billed."""

import argparse
import asyncio
import itertools
import json
import random
import re
import shlex
import statistics
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from tests.rig.messages import Message
from tests.rig.model_server import Call, Reply
from tests.rig.stage import Stage
from tests.rig.waiting import comes_true
from tests.rig.world import Channel, Json, User

ROUND_TRIP = 0.1  # seconds for one REST call to Discord; half of it is the floor of every delay
CACHE_READ, CACHE_WRITE = 0.1, 1.25  # OpenAI's prices for input tokens, against the list price
SUMMARY_WORDS = 560  # about 670 tokens, which is nine tenths of the room that this window keeps for a summary
PLAIN_BOT = [sys.executable, str(Path(__file__).with_name("plain_bot.py"))]
CONFIG = {
    "defaults": {"model": "rig-model", "conversationMaxTokens": 12000, "responseTokens": 1000, "agent": "helper"},
    "models": {"helper": {"agent_file": "agents/helper.txt"}},
    "limits": dict.fromkeys(
        ["messagesPerMinute", "userTokensPerDay", "guildTokensPerDay", "totalTokensPerDay", "totalDollarsPerDay"]
    ),
    "access": {"public": True},
}
FILES: dict[str, str | Json] = {"config.json": CONFIG, "agents/helper.txt": "You are a helpful assistant."}
PROJECT = Path(__file__).parent.parent

Figures = dict[str, float]
MakeStage = Callable[..., Stage]
_tickets = itertools.count(1000)


def starter_files() -> dict[str, str | Json]:
    """What `parlour init` writes, with the rig's model and no limits. The stage gives the model's address."""
    config = json.loads((PROJECT / "config.json").read_text())
    config["defaults"]["model"] = "rig-model"
    config["limits"] = CONFIG["limits"]
    config["access"] = CONFIG["access"]
    prompts = {f"agents/{path.name}": path.read_text() for path in (PROJECT / "agents").iterdir()}
    return {"config.json": config, **prompts}


@dataclass
class Turn:
    """One question and its scripted answer, whose word number n reads `w<n>`."""

    reply: Reply
    question: Message
    answers: list[Message]

    def delays(self) -> list[float]:
        """For each word shown: how long after an ideal relay could have shown it."""
        asked_at, delays = self.question.versions[0][0], list[float]()
        for shown_at, text in sorted(version for answer in self.answers for version in answer.versions):
            shown = max(map(int, re.findall(r"\bw(\d+)", text)), default=-1) + 1
            delays += [shown_at - asked_at - self.reply.due(n) for n in range(len(delays), shown)]
        return delays

    @property
    def complete(self) -> bool:
        return any(self.reply.pieces[-1].strip() in answer.text for answer in self.answers)


class Script:
    """Asks questions, and has the model answer each with the reply that its ticket names."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.replies = stage, dict[str, Reply]()
        stage.model.script = self._reply

    def _reply(self, call: Call) -> Reply:
        if call.asks_for_summary:
            return words(SUMMARY_WORDS)
        tickets = re.findall(r"ticket\d+", call.last_user_text)
        return self.replies.pop(tickets[-1], Reply()) if tickets else Reply()

    async def ask(self, user: User, reply: Reply, channel: Channel | None = None, patience: float = 40) -> Turn:
        self.replies[ticket := f"ticket{next(_tickets)}"] = reply
        question = await self.stage.say(user, f"Tell me more about {ticket}, with an example or two.", channel)
        turn = Turn(reply, question, [])

        def finished() -> bool:
            turn.answers = [m for m in self.stage.answers(question) if channel is None or m.reply_to is question]
            return turn.complete

        await asyncio.sleep(reply.due(len(reply.pieces)))
        await comes_true(finished, patience)
        return turn


def words(count: int, first_token_after: float = 0.0, tokens_per_second: float = 1e9) -> Reply:
    return Reply([f"w{n} " for n in range(count)], first_token_after, tokens_per_second)


def typical(dice: random.Random) -> Reply:
    return words(dice.randint(120, 360), dice.uniform(0.3, 0.7), dice.uniform(60, 100))


def delay_figures(turns: list[Turn], summary: Callable[[list[float]], float]) -> Figures:
    delays = [turn.delays() for turn in turns if turn.complete] or [[float("inf")]]
    return {
        "first word, ms": 1000 * summary([d[0] for d in delays]),
        "mean word, ms": 1000 * summary([statistics.mean(d) for d in delays]),
        "last word, ms": 1000 * summary([d[-1] for d in delays]),
        "answers lost": sum(not turn.complete for turn in turns),
    }


def p95(values: list[float]) -> float:
    return sorted(values)[int(0.95 * (len(values) - 1))]


async def solo(make: MakeStage, dice: random.Random) -> Figures:
    """Eight people, each alone in a DM, on a quiet bot: medians."""
    async with make(round_trip=ROUND_TRIP) as stage:
        script = Script(stage)
        await stage.start()
        await script.ask(stage.user("warm-up"), words(5))
        turns = [await script.ask(stage.user(f"user{n}"), typical(dice)) for n in range(8)]
        return delay_figures(turns, statistics.median)


async def _arrivals(stage: Stage, dice: random.Random, places: list[Channel | None], seconds: float) -> Figures:
    script = Script(stage)
    await stage.start()
    await script.ask(stage.user("warm-up"), words(5))
    cpu_before = stage.cpu_seconds

    async def arrive(n: int, after: float, reply: Reply) -> Turn:
        await asyncio.sleep(after)
        return await script.ask(stage.user(f"user{n}"), reply, places[n], patience=60)

    turns = await asyncio.gather(*(arrive(n, dice.uniform(0, seconds), typical(dice)) for n in range(len(places))))
    await asyncio.sleep(0.5)
    return delay_figures(turns, p95) | {
        "429s": stage.discord.rate_limited,
        "CPU a turn, ms": 1000 * (stage.cpu_seconds - cpu_before) / len(turns),
        "peak memory, MB": stage.peak_megabytes,
    }


async def crowd(make: MakeStage, dice: random.Random) -> Figures:
    """150 people in their own DMs within 10 s, against the global 50 requests a second: 95th percentiles."""
    async with make(round_trip=ROUND_TRIP) as stage:
        return await _arrivals(stage, dice, [None] * 150, 10)


async def channel(make: MakeStage, dice: random.Random) -> Figures:
    """Ten people in one channel within 15 s, against its 5 edits in 5 s: 95th percentiles."""
    async with make(round_trip=ROUND_TRIP) as stage:
        figures = await _arrivals(stage, dice, [stage.channel(stage.guild("club"), "general")] * 10, 15)
        return {name: value for name, value in figures.items() if not name.startswith(("CPU", "peak"))}


async def long(make: MakeStage, dice: random.Random) -> Figures:
    """One conversation of 120 turns that outgrows its window, then a restart."""
    async with make(rate_limits=False) as stage:
        script, user = Script(stage), stage.user("regular")
        stage.model.simulate_cache = True
        await stage.start()
        for _ in range(120):
            await script.ask(user, words(dice.randint(120, 200)))
            await asyncio.sleep(0.03)
        calls = list(stage.model.calls)
        sent, cached = sum(c.input_tokens for c in calls), sum(c.cached_tokens for c in calls)
        answers = [c for c in calls if not c.asks_for_summary]
        await stage.stop()
        stage.discord.round_trip = ROUND_TRIP
        await stage.start()
        turn = await script.ask(user, words(5))
        return {
            "context sent, mean tokens": sum(c.input_tokens for c in answers) / len(answers),
            "input billed, thousand tokens": (cached * CACHE_READ + (sent - cached) * CACHE_WRITE) / 1000,
            "summaries": len(calls) - len(answers),
            "first word after restart, ms": 1000 * turn.delays()[0],
            "context after restart, tokens": stage.model.calls[-1].input_tokens,
        }


SCENARIOS: dict[str, Callable[[MakeStage, random.Random], Awaitable[Figures]]] = {
    scenario.__name__: scenario for scenario in (solo, crowd, channel, long)
}


async def measure(scenario: str, command: list[str], files: dict[str, str | Json] = FILES, seed: int = 1) -> Figures:
    return await SCENARIOS[scenario](lambda **options: Stage(command, files, **options), random.Random(seed))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="each starts a bot; give absolute paths")
    parser.add_argument("--only", action="append", choices=SCENARIOS)
    parser.add_argument("--file", action="append", type=Path, default=[], help="copied into the bot's folder")
    parser.add_argument("--starter", action="store_true", help="also run each bot with the starter's config")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    given = {path.name: path.read_text() for path in args.file}
    runs = [("baseline", PLAIN_BOT, FILES)]
    for command in map(shlex.split, args.commands):
        runs.append(("plain", command, FILES))
        if args.starter:
            runs.append(("starter", command, starter_files()))
    for scenario in args.only or SCENARIOS:
        results = [await measure(scenario, command, files | given, args.seed) for _name, command, files in runs]
        if args.json:
            print(json.dumps({scenario: results}))
            continue
        print(f"\n{scenario}: {SCENARIOS[scenario].__doc__}")
        print(f"{'':32}" + "".join(f"{name:>10}" for name, _command, _files in runs))
        for name in results[0]:
            print(f"{name:32}" + "".join(f"{figures[name]:10.1f}" for figures in results), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
