"""The server, the bot's config, and the record of what people did there."""

import asyncio
import itertools
import re
import sqlite3
import sys
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

from tests.rig.messages import Message
from tests.rig.permissions import BITS
from tests.rig.stage import Stage
from tests.rig.waiting import comes_true
from tests.rig.world import Channel, User

MARK = re.compile(r"member\d+turn\d+")
FILLER = "and so on " * 50  # fills windows, so that summaries are made
PATIENCE_SECONDS = 40
OVER_BUDGET = "would go over"
FILES = {"helper.txt": "You are a helper.", "handbook/shop.md": "# Refunds\nRefunds take ten days.\n"}


def config(budget, site):
    helper = {
        "agent_file": "helper.txt",
        "tools": ["server_info", "recent_messages", "set_reminder"],
        "channelMessages": 5,
        "links": True,
        "memory": True,
    }
    return {
        "defaults": {"agent": "helper", "model": "rig-model", "conversationMaxTokens": 3000, "responseTokens": 300},
        "models": {
            "helper": helper,
            "mira": {"agent_file": "helper.txt", "displayName": "Mira", "answersToName": True},
            "support": {"agent_file": "helper.txt", "retrieval": "always", "documents": "handbook"},
        },
        "providers": {"openai": {"timeoutSeconds": 2}},
        "limits": dict.fromkeys(["messagesPerMinute", "guildTokensPerDay", "totalTokensPerDay", "totalDollarsPerDay"])
        | {"userTokensPerDay": budget},
        "access": {"public": True},
        "web": {"allowHosts": [site.host]},
    }


@dataclass
class Question:
    """Its text ends with its mark, and so does a finished answer. `kind` tells the model what to do."""

    mark: str
    kind: str
    member: User
    channel: Channel
    life: int
    message: Message | None = None
    deleted_at: float | None = None


@dataclass
class Alarm:
    """A reminder or a schedule that was asked for by a command."""

    name: str
    asked_at: float
    is_confirmed: bool = False


class Club(Stage):
    """A server with rooms, a help forum and its staff."""

    def __init__(self, members, budget, site):
        files = FILES | {"config.json": config(budget, site)}
        super().__init__([sys.executable, "-m", "parlour", "run"], files, quick=True)
        self.budget = budget
        self.site = site
        self.members = [self.user(f"member{n}") for n in range(members)]
        self.admin = self.user("admin", admin=True)
        server = self.guild("club")
        server.everyone.permissions |= BITS["manage_webhooks"]
        self.rooms = [self.channel(server, f"room{n}") for n in range(1 + members // 4)]
        self.forum = self.channel(server, "help", forum=True)
        self.staff = self.role(server, "Support", self.admin)
        self.staff.mentionable = True
        self.is_up = asyncio.Event()
        self.kill_times = []
        self.questions = {}
        self._by_member = defaultdict(list)
        self.unanswered = []
        self.reminders = []
        self.schedules = []
        self._numbers = itertools.count()

    @property
    def life(self):
        return len(self.kill_times)

    def was_killed(self, since, seconds):
        return any(since <= moment <= since + seconds for moment in self.kill_times)

    def rows(self, query):
        with closing(sqlite3.connect(self.folder / "storage" / "parlour.db")) as database:
            return database.execute(query).fetchall()

    def new_question(self, kind, member, channel):
        mark = f"{member.name}turn{next(self._numbers)}"
        self.questions[mark] = Question(mark, kind, member, channel or self.discord.dm(member), self.life)
        self._by_member[member].append(self.questions[mark])
        return self.questions[mark]

    async def send(self, question, text=FILLER, **options):
        question.message = await self.say(question.member, f"{text} {question.mark}", question.channel, **options)

    def replies(self, question):
        """A character cannot reply, so its post links to the question."""
        asked = question.message
        return [post for post in self.answers(asked) if post.reply_to is asked or f"/{asked.id}" in post.text]

    def is_over_budget(self, member):
        """The bot does not repeat that refusal, so a member who has had it gets no further reply."""
        latest = [question for question in self._by_member[member][-4:] if question.message]
        return any(OVER_BUDGET in post.text for question in latest for post in self.replies(question))

    async def answer(self, question):
        """Its text, once it has ended or the bot has been killed."""

        def is_over():
            has_ended = any("Stop" not in post.buttons for post in self.replies(question))
            return has_ended or self.life != question.life or self.is_over_budget(question.member)

        def asking():
            return [post for post in self.replies(question) if "Confirm" in post.buttons]

        await comes_true(lambda: is_over() or asking(), PATIENCE_SECONDS)
        if not is_over() and asking() and self.is_up.is_set():  # after a web page, a tool with effects needs it
            await self.press(question.member, asking()[0], "Confirm", wait=False)
        if not await comes_true(is_over, PATIENCE_SECONDS):
            self.unanswered.append(question)
        return "".join(post.text for post in self.replies(question))

    async def set_alarm(self, alarms, user, command, channel, text_option, **options):
        alarm = Alarm(f"ALARM-{next(self._numbers)}-", time.monotonic())
        alarms.append(alarm)
        life = self.life
        options[text_option] = alarm.name
        reply = await self.slash(user, command, channel, when="in 3 seconds", wait=False, **options)
        await comes_true(lambda: reply.text or self.life != life, PATIENCE_SECONDS)
        alarm.is_confirmed = "<t:" in reply.text

    def posts(self):
        return [post for post in self.discord.messages.values() if post.author.bot and not post.ephemeral]
