"""Has members act, breaks things meanwhile, and reports."""

import asyncio
import random
import signal
import time

from tests.rig.network import DROP
from tests.rig.waiting import comes_true, until
from tests.soak import acts, checks
from tests.soak.club import PATIENCE_SECONDS, Club
from tests.soak.model import Model
from tests.web.site import Site

TOKENS_A_TURN = 2600  # so that the most talkative members reach their budget
POSTS = "/channels/{channel}/messages"
WEBHOOK = "/webhooks/{app}/{token}"


class Soak:
    """One run."""

    def __init__(self, turns, members, kills, seed):
        self._dice = random.Random(seed)
        self._turns = turns
        self._members = members
        self._kills = kills
        self._taken = 0
        self._memory = []

    async def run(self):
        """Returns the faults, each with its examples, and counts of what was done."""
        budget = TOKENS_A_TURN * self._turns // self._members + 5000
        async with Site() as site, Club(self._members, budget, site) as club:
            self.club = club
            model = Model(club, self._dice)
            await club.start()
            await club.slash(
                club.admin, "helpdesk open", club.rooms[0], channel=club.forum, agent="support", staff=club.staff
            )
            club.is_up.set()
            async with asyncio.TaskGroup() as tasks:
                talks = [tasks.create_task(self._talk(member)) for member in club.members]
                await self._kill_repeatedly(talks)
                await self._watch_memory(talks)
            model.is_calm = True
            club.discord.faults = []
            stuck = await self._stuck_members()
            await comes_true(self._is_settled, PATIENCE_SECONDS)
            await club.stop()
            return checks.faults(club, model) | {"members stuck": stuck}, self._facts() | model.seen

    async def _talk(self, member):
        club = self.club
        while True:
            # The pause keeps everyone together near the twenty turns a second that Discord allows.
            await asyncio.sleep(self._dice.uniform(0, self._members / 10))
            await club.is_up.wait()
            if self._taken >= self._turns or club.is_over_budget(member):
                return
            self._taken += 1
            self._break_discord()
            [act] = self._dice.choices(list(acts.WEIGHTS), list(acts.WEIGHTS.values()))
            await act(club, self._dice, member)

    def _break_discord(self):
        dice = self._dice
        if dice.random() < 0.03:
            route = dice.choice([f"POST {POSTS}", f"PATCH {POSTS}", f"POST {WEBHOOK}", f"PATCH {WEBHOOK}"])
            status = dice.choice([429, 500, 503, DROP])
            self.club.discord.fail(route, status, after_effect=status != 429 and dice.random() < 0.5)
        if dice.random() < 0.002:
            self.club.discord.gateway.drop()

    async def _kill_repeatedly(self, talks):
        """Within the first two thirds of the turns. The rest run in one process, whose memory is watched."""
        club = self.club
        for number in range(1, self._kills + 1):
            while self._taken < number * self._turns * 2 // 3 // self._kills and not _are_done(talks):
                await asyncio.sleep(0.02)
            await self._leave_a_question_waiting(club.user(f"member{self._members + number}"))
            await asyncio.sleep(self._dice.uniform(0, 1))
            club.is_up.clear()
            await club.stop(signal.SIGKILL)
            club.kill_times.append(time.monotonic())
            await club.start()
            club.is_up.set()

    async def _leave_a_question_waiting(self, member):
        club = self.club
        first = club.new_question("endless", member, None)
        await club.send(first)
        await until(lambda: club.replies(first), PATIENCE_SECONDS)
        await club.send(club.new_question("waiting", member, None))
        await until(lambda: (member.id,) in club.rows("SELECT user_id FROM waiting_questions"), PATIENCE_SECONDS)

    async def _watch_memory(self, talks):
        while not (self._memory and _are_done(talks)):
            await asyncio.sleep(1)
            self._memory.append(self.club.rss_megabytes)

    async def _stuck_members(self):
        """Those who get no answer although nothing fails any more."""
        club = self.club
        solvent = [member for member in club.members if not club.is_over_budget(member)]
        questions = [club.new_question("plain", member, None) for member in solvent]
        for question in questions:
            await club.send(question)
        texts = await asyncio.gather(*map(club.answer, questions))
        return [
            question.mark
            for question, text in zip(questions, texts, strict=True)
            if "END-" not in text and not club.is_over_budget(question.member)
        ]

    def _is_settled(self):
        club = self.club
        is_writing = any("Stop" in post.buttons for post in club.posts())
        return not (is_writing or checks.pending_rows(club) or any(checks.help_desk(club).values()))

    def _facts(self):
        club = self.club
        questions = club.questions.values()
        return {
            "questions": len(questions),
            "finished answers": len(checks.stored_answers(club)),
            "kills": club.life,
            "members who reached their budget": sum(map(club.is_over_budget, club.members)),
            "deleted questions": sum(bool(question.deleted_at) for question in questions),
            "posts by the character": sum(bool(post.webhook) for post in club.posts()),
            "reminders": len(checks.reminders_posted(club)),
            "schedules": sum(alarm.is_confirmed for alarm in club.schedules),
            "hand-overs": len(checks.hand_overs_posted(club)),
            "memory a third into the last life, MB": round(self._memory[len(self._memory) // 3]),
            "memory at the end, MB": round(self._memory[-1]),
        }


def _are_done(tasks):
    return all(task.done() for task in tasks)
