"""Members talk to the real process while the provider, Discord and the host all fail at random.

The long run: python -m tests.soak --turns 10000 --members 200 --kills 100
"""

import argparse
import asyncio
import itertools
import random
import re
import signal
import sqlite3
import sys
from collections import Counter
from contextlib import closing

from tests.rig.model_server import Reply
from tests.rig.network import DROP
from tests.rig.stage import Stage
from tests.rig.waiting import until

MARK = re.compile(r"member(\d+)turn\d+")
FINISHED = re.compile(r"END-(member\d+turn\d+)")
POSTS = "/channels/{channel}/messages"
PROVIDER_FAULTS = [
    {"error": (500, {"message": "The server had an error."})},
    {"error": (429, {"code": "rate_limit_exceeded", "message": "Slow down."})},
    {"error": (429, {"type": "insufficient_quota", "message": "No credit."})},
    {"error": (400, {"code": "context_length_exceeded", "message": "Too long."})},
    {"error": (404, {"code": "model_not_found", "message": "No such model."})},
    {"pieces": ["Half "], "hang_up": True},
    {"pieces": ["Half "], "stall": True},
    {"pieces": [], "finish_reason": "length"},
    {"raw": [b"data: {broken\n\n"]},
    {"pieces": [], "tool_calls": [("server_info", {}), ("no_such_tool", {})]},
]


class Soak:
    def __init__(self, turns, members, kills, seed):
        self.dice, self.turns, self.kills = random.Random(seed), turns, kills
        self.budget = 360 * turns // members + 1000  # about what the most talkative members would need
        config = {
            "defaults": {"model": "rig-model", "conversationMaxTokens": 1200, "responseTokens": 300},
            "models": {"helper": {"agent_file": "helper.txt", "tools": ["server_info"]}},
            "providers": {"openai": {"timeoutSeconds": 2}},
            "limits": {"messagesPerMinute": None, "userTokensPerDay": self.budget},
            "access": {"public": True},
        }
        files = {"config.json": config, "helper.txt": "You are a helper."}
        self.stage = stage = Stage([sys.executable, "-m", "parlour", "run"], files, quick=True)
        self.members = [stage.user(f"member{n}") for n in range(members)]
        server = stage.guild("club")
        self.channels = [stage.channel(server, f"room{n}") for n in range(1 + members // 4)]
        self.asked, self.numbers, self.crossed, self.refused = 0, itertools.count(), [], set()
        self.lives, self.is_up, self.is_calm, self.memory = 0, asyncio.Event(), False, []
        stage.model.script = self.reply

    def reply(self, call):
        if len(set(MARK.findall(call.prompt))) != 1:
            self.crossed.append(call.prompt)
        if not self.is_calm and self.dice.random() < 0.1:
            return Reply(**self.dice.choice(PROVIDER_FAULTS))
        mark = [found[0] for found in MARK.finditer(call.last_user_text)][-1]
        return Reply([*["word "] * self.dice.randint(1, 30), f"END-{mark}"], 0.05, 60)

    async def ask(self, member, channel):
        await self.is_up.wait()
        life, stage = self.lives, self.stage
        question = await stage.say(member, f"{member.name}turn{next(self.numbers)}", channel)

        def answers():
            return [answer for answer in stage.answers(question) if answer.reply_to is question]

        await until(lambda: self.lives != life or any("Stop" not in answer.buttons for answer in answers()), 20)
        return "".join(answer.text for answer in answers())

    async def has_more_to_ask(self):
        """Pauses keep everyone together near the twenty turns a second that Discord allows."""
        await asyncio.sleep(self.dice.uniform(0, len(self.members) / 10))
        return self.asked < self.turns

    async def talk(self, member):
        while await self.has_more_to_ask():
            self.asked += 1
            if self.dice.random() < 0.03:
                route = self.dice.choice([f"POST {POSTS}", f"PATCH {POSTS}"])
                status = self.dice.choice([429, 500, 503, DROP])
                self.stage.discord.fail(route, status, after_effect=status != 429 and self.dice.random() < 0.5)
            if self.dice.random() < 0.002 and self.is_up.is_set():
                self.stage.discord.gateway.drop()
            channel = self.dice.choice([None, None, self.dice.choice(self.channels)])
            if "would go over" in await self.ask(member, channel):
                self.refused.add(member)
                return

    async def kill(self):
        """Within the first two thirds of the turns. The rest run in one process, whose memory is watched."""
        for number in range(1, self.kills + 1):
            await until(lambda: self.asked >= number * self.turns * 2 // 3 // self.kills, 60)  # noqa: B023
            await asyncio.sleep(self.dice.uniform(0, 1))
            self.is_up.clear()
            await self.stage.stop(signal.SIGKILL)
            self.lives += 1
            await self.stage.start()
            self.is_up.set()
        while True:
            await asyncio.sleep(1)
            self.memory.append(self.stage.rss_megabytes)

    async def run(self):
        async with self.stage as stage:
            await stage.start()
            self.is_up.set()
            killer = asyncio.create_task(self.kill())
            await asyncio.gather(*map(self.talk, self.members))
            await until(lambda: self.memory, 30 + 5 * self.kills)
            killer.cancel()
            self.is_calm, stage.discord.faults = True, []
            solvent = [member for member in self.members if member not in self.refused]
            last_words = await asyncio.gather(*(self.ask(member, None) for member in solvent))
            await until(lambda: not any("Stop" in post.buttons for post in self.posts()), 30)
            await stage.stop()
            return self.report(last_words)

    def posts(self):
        return [post for post in self.stage.discord.messages.values() if post.author.bot and post.reply_to]

    def report(self, last_words):
        with closing(sqlite3.connect(self.stage.folder / "storage" / "parlour.db")) as database:
            answers = database.execute("SELECT text FROM messages WHERE role = 'assistant'")
            stored = Counter(mark for (text,) in answers for mark in FINISHED.findall(text))
            spent = [
                tokens for (tokens,) in database.execute("SELECT tokens FROM spending WHERE account LIKE 'user:%'")
            ]
            [(reserved,)] = database.execute("SELECT count(*) FROM reservations")
        posts = self.posts()
        shown = Counter(
            mark for post in posts if "Interrupted" not in post.text for mark in FINISHED.findall(post.text)
        )
        strays = [post for post in posts for n in MARK.findall(post.text) if post.reply_to.author.name != f"member{n}"]
        stuck = [text for text in last_words if "END-" not in text and "would go over" not in text]
        faults = {
            "finished answers shown but not stored": len(shown.keys() - stored.keys()),
            "finished answers stored but not shown": len(stored.keys() - shown.keys()),
            "answers doubled": sum(count > 1 for count in (*shown.values(), *stored.values())),
            "answers left half shown": sum("Stop" in post.buttons for post in posts),
            "members stuck": len(stuck),
            "texts that crossed between members": len(self.crossed) + len(strays),
            "budgets overshot": sum(tokens > self.budget for tokens in spent),
            "reservations left": reserved,
            "rules of Discord broken": len(self.stage.discord.violations) + len(self.stage.discord.pings),
        }
        facts = {
            "questions": self.asked,
            "finished answers": len(stored),
            "kills": self.lives,
            "members who reached their budget": len(self.refused),
            "memory a third into the last life, MB": round(self.memory[len(self.memory) // 3]),
            "memory at the end, MB": round(self.memory[-1]),
        }
        return faults, facts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"turns": 10_000, "members": 200, "kills": 100, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    faults, facts = asyncio.run(Soak(**vars(parser.parse_args())).run())
    print("\n".join(f"{name:44}{value:8}" for name, value in (facts | faults).items()))
    sys.exit(any(faults.values()))
