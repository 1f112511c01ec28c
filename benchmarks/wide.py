"""Parlour with its features in use: access rules, ten times the load, tools, documents, images and large files."""

import asyncio
import io
import random
import statistics
import time
from functools import partial

from PIL import Image

from benchmarks import core
from benchmarks.common import PARLOUR, database_of, files, main
from benchmarks.core import ROUND_TRIP, Figures, Script, delay_figures, p95, typical, words
from parlour.storage import members
from tests.rig.model_server import Call, Reply
from tests.rig.stage import Stage
from tests.rig.waiting import until

HIGH_LIMITS = dict.fromkeys(core.CONFIG["limits"], 10**9)
LOOKUP = '''from parlour import tool

@tool
async def lookup(key: str) -> str:
    """Look something up."""
    return f"The value of {key} is on the shelf. " * 8
'''


class Acquainted(Stage):
    """Default access rules, and members whom the bot saw in its server so many seconds ago."""

    def __init__(self, seconds_ago: float, **options) -> None:
        priced = files(access={}, limits=HIGH_LIMITS, prices={"rig-model": {"input": 0.1, "output": 0.5}})
        super().__init__(PARLOUR, priced, **options)
        self._seen_at = time.time() - seconds_ago

    async def __aenter__(self) -> "Acquainted":
        await super().__aenter__()
        self._known, home = {}, self.guild("home")
        with database_of(self) as database:
            for name in ("warm-up", "regular", *(f"user{n}" for n in range(150))):
                self._known[name] = user = super().user(name)
                await database.write(
                    members.put, user.id, guild_id=home.id, role_ids=[home.id], checked_at=self._seen_at
                )
        return self

    def user(self, name: str):
        return self._known[name]


async def _core_scenarios(dice: random.Random, seconds_ago: float) -> Figures:
    figures, state = {}, dice.getstate()
    for name, scenario in core.SCENARIOS.items():
        dice.setstate(state)  # the same questions as the core benchmark asks with this seed
        found = await scenario(partial(Acquainted, seconds_ago), dice)
        figures |= {f"{name}: {label}": value for label, value in found.items()}
    return figures


async def guarded(dice: random.Random) -> Figures:
    """The four core scenarios under the default access rules, with budgets that are counted but never reached."""
    return await _core_scenarios(dice, 0)


async def returning(dice: random.Random) -> Figures:
    """The same, but every member was last seen a day ago, so Discord is asked about each again."""
    return await _core_scenarios(dice, 86_400)


async def _rush(script: Script, dice: random.Random, people: int, seconds: float, patience: float) -> list[core.Turn]:
    async def arrive(after: float, reply: Reply) -> core.Turn:
        await asyncio.sleep(after)
        return await script.ask(script.stage.user("member"), reply, patience=patience)

    return await asyncio.gather(*(arrive(dice.uniform(0, seconds), typical(dice)) for _ in range(people)))


async def tenfold(dice: random.Random) -> Figures:
    """1,500 people within 100 s, after a crowd of 150 has set the level of memory: 95th percentiles."""
    async with Stage(PARLOUR, files(), round_trip=ROUND_TRIP) as stage:
        script = Script(stage)
        await stage.start()
        await _rush(script, dice, 150, 10, 60)
        before = stage.rss_megabytes
        turns = await _rush(script, dice, 1500, 100, 60)
        await asyncio.sleep(2)
        memory = {"memory before, MB": before, "memory after, MB": stage.rss_megabytes}
        return delay_figures(turns, p95) | {"429s": stage.discord.rate_limited} | memory


async def overload(dice: random.Random) -> Figures:
    """1,200 people within 20 s, which is more than Discord lets any bot answer."""
    async with Stage(PARLOUR, files(), round_trip=ROUND_TRIP) as stage:
        script = Script(stage)
        await stage.start()
        turns = await _rush(script, dice, 1200, 20, 35)
        told = sum("wait a minute" in stage.answer_text(turn.question) for turn in turns)
        answered = sum(turn.complete for turn in turns)
        after = await script.ask(stage.user("afterwards"), words(5))
        return {
            "answered": answered,
            "told to wait": told,
            "heard nothing": len(turns) - answered - told,
            "429s": stage.discord.rate_limited,
            "peak memory, MB": stage.peak_megabytes,
            "first word afterwards, ms": 1000 * after.delays()[0],
        }


def _picture(dice: random.Random, side: int) -> bytes:
    Image.frombytes("RGB", (side, side), dice.randbytes(side * side * 3)).save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


async def _using_tools(dice: random.Random, turns: int, tool: str, *, images: bool = False) -> Figures:
    """Every turn calls a tool that takes no time, so the delay is Parlour's own."""
    vocabulary = [f"term{n}" for n in range(3000)]
    handbook = {f"handbook/{n}.txt": " ".join(dice.choices(vocabulary, k=2000)) for n in range(50)}
    agent = {"agent_file": "agents/helper.txt", "tools": ["lookup"], "retrieval": True, "documents": "handbook"}
    setup = files(models={"helper": agent}, toolModules=["lookup.py"]) | handbook | {"lookup.py": LOOKUP}

    def script(call: Call) -> Reply:
        if call.turns[-1][0] == "tool":
            return words(dice.randint(120, 200))
        argument = {"key" if tool == "lookup" else "query": " ".join(dice.choices(vocabulary, k=3))}
        return Reply([], tool_calls=[(tool, argument)])

    async with Stage(PARLOUR, setup, rate_limits=False) as stage:
        user, stage.model.script, stage.model.simulate_cache, shares = stage.user("regular"), script, True, []
        await stage.start()
        for turn in range(turns):
            if images and turn == turns // 2:
                await stage.stop()
                await stage.start()
            attached = [stage.file("photo.png", _picture(dice, 200), "image/png")] if images and turn % 8 == 3 else []
            question = await stage.say(user, f"Look up item {turn}, please.", attachments=attached)
            await until(lambda: any(a.buttons == ["Retry"] for a in stage.answers(question)))  # noqa: B023
            shown_at = next(at for at, text in stage.answers(question)[0].versions if "w0" in text)
            shares.append(shown_at - question.versions[0][0])
            await asyncio.sleep(0.05)
        sent, cached = (
            sum(getattr(call, name) for call in stage.model.calls) for name in ("input_tokens", "cached_tokens")
        )
        return {
            "question to first word, ms": 1000 * statistics.median(shares),
            "input from cache, %": 100 * cached / sent,
        }


async def tools(dice: random.Random) -> Figures:
    """60 turns that each call a custom tool, with no network delay."""
    return await _using_tools(dice, 60, "lookup")


async def retrieval(dice: random.Random) -> Figures:
    """60 turns that each search 100,000 words of documents, with no network delay."""
    return await _using_tools(dice, 60, "search_documents")


async def cache(dice: random.Random) -> Figures:
    """120 turns with a tool call in each, an image in every eighth, and a restart halfway."""
    return await _using_tools(dice, 120, "lookup", images=True)


async def attachments(dice: random.Random) -> Figures:
    """Another member's first word while ten members each send a 10 MB file, half of them photos and half text."""
    photo, vocabulary = _picture(dice, 1860), [f"term{n}" for n in range(20_000)]
    text = "\n\n".join(" ".join(dice.choices(vocabulary, k=100)) for _ in range(11_000)).encode()[: 10 << 20]
    async with Stage(PARLOUR, files(), round_trip=ROUND_TRIP) as stage:
        script = Script(stage)
        await stage.start()

        async def first_word() -> float:
            return 1000 * (await script.ask(stage.user("other"), words(5, 0.05))).delays()[0]

        quiet = statistics.median([await first_word() for _ in range(9)])
        uploads = [("photo.png", photo, "image/png"), ("notes.txt", text, "text/plain")] * 5
        started = time.monotonic()
        sent = [await stage.say(stage.user("sender"), "About term7?", attachments=[stage.file(*u)]) for u in uploads]
        busy = []
        while not all(stage.answers(question) for question in sent):
            busy.append(await first_word() - quiet)
        return {
            "first word when quiet, ms": quiet,
            "added, median ms": statistics.median(busy),
            "added, 95th percentile ms": p95(busy),
            "added, worst ms": max(busy),
            "all ten answered after, s": time.monotonic() - started,
            "files left out": sum("Left out" in stage.answer_text(question) for question in sent),
            "peak memory, MB": stage.peak_megabytes,
        }


if __name__ == "__main__":
    main(guarded, returning, tenfold, overload, tools, retrieval, cache, attachments)
