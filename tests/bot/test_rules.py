"""Random sequences of what members do, against a plain model of what the provider should then be sent."""

import asyncio
import itertools
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from tests.bot.conftest import Club
from tests.rig.model_server import Reply

seats = st.tuples(st.sampled_from(["ann", "bob"]), st.sampled_from(["dm", "general"]))
picks = st.integers(0, 20)


@dataclass
class Turn:
    question: object
    answer: object
    said: list  # the branch, up to and including this answer


@dataclass(eq=False)
class Conversation:
    member: str
    home: str
    key: int
    said: list = field(default_factory=list)
    turns: list = field(default_factory=list)

    @property
    def latest(self):
        return next((turn for turn in self.turns if turn.said == self.said), None)


class Members(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.stack, self.numbers = asyncio.Runner(), AsyncExitStack(), itertools.count()
        self.run = self.runner.run
        self.club = self.run(self.stack.enter_async_context(Club()))
        self.run(self.club.open())
        self.club.model.script = lambda call: Reply([f"answer{next(self.numbers)}"])
        self.conversations, self.active, self.keys = [], {}, {"ann": itertools.count(1), "bob": itertools.count(1)}

    def teardown(self):
        self.run(self.club.shut())
        self.run(self.stack.aclose())
        self.runner.close()
        assert not self.club.discord.violations

    def where(self, seat):
        return getattr(self.club, seat[0]), self.club.general if seat[1] == "general" else None

    def start(self, seat, said=()):
        self.active[seat] = Conversation(*seat, next(self.keys[seat[0]]), list(said))
        self.conversations.append(self.active[seat])
        return self.active[seat]

    def own(self, seat, pick):
        own = [conversation for conversation in self.conversations if conversation.member == seat[0]]
        return own[pick % len(own)] if own else None

    def answered(self, conversation, turn, sent):
        assert self.club.sent == sent
        conversation.said = turn.said = [*sent, turn.answer.text.splitlines()[-1]]

    def say(self, seat, conversation, before, **options):
        (member, channel), text = self.where(seat), f"{seat[0]}{next(self.numbers)}"
        answer = self.run(self.club.ask(member, text, channel, **options))
        conversation.turns.append(turn := Turn(self.club.question, answer, []))
        self.answered(conversation, turn, [*before, text])

    @rule(seat=seats)
    def ask(self, seat):
        conversation = self.active.get(seat) or self.start(seat)
        self.say(seat, conversation, conversation.said)

    @rule(seat=seats, pick=picks)
    def reply_to_an_earlier_answer(self, seat, pick):
        turns = [(c, turn) for c in self.conversations if (c.member, c.home) == seat for turn in c.turns]
        if turns:
            self.active[seat], turn = turns[pick % len(turns)]
            self.say(seat, self.active[seat], turn.said, reply_to=turn.answer)

    @rule(seat=seats)
    def retry(self, seat):
        if turn := seat in self.active and self.active[seat].latest:
            self.run(self.club.click(self.where(seat)[0], turn.answer, "Retry"))
            self.answered(self.active[seat], turn, turn.said[:-1])

    @rule(seat=seats)
    def edit(self, seat):
        if turn := seat in self.active and self.active[seat].latest:
            self.run(self.club.edit(turn.question, text := f"edited{next(self.numbers)}"))
            self.run(self.club.idle())
            self.answered(self.active[seat], turn, [*turn.said[:-2], text])

    @rule(seat=seats)
    def new(self, seat):
        member, channel = self.where(seat)
        self.run(self.club.slash(member, "new", channel))
        self.active.pop(seat, None)

    @rule(seat=seats, pick=picks)
    def resume(self, seat, pick):
        if conversation := self.own(seat, pick):
            member, channel = self.where(seat)
            asked = self.run(self.club.slash(member, "resume", channel, conversation=str(conversation.key)))
            if conversation.home != seat[1] and channel:
                self.run(self.club.click(member, asked.message, "Confirm"))
            self.active[seat] = conversation if conversation.home == seat[1] else self.start(seat, conversation.said)

    @rule(seat=seats, pick=picks)
    def delete(self, seat, pick):
        if conversation := self.own(seat, pick):
            member = self.where(seat)[0]
            opened = self.run(self.club.slash(member, "history", conversation=str(conversation.key)))
            for label in ("Delete", "Confirm"):
                self.run(self.club.click(member, opened.message, label))
            self.conversations.remove(conversation)
            self.active = {seat: active for seat, active in self.active.items() if active is not conversation}


TestMembers = Members.TestCase
TestMembers.settings = settings(max_examples=6, stateful_step_count=40, suppress_health_check=list(HealthCheck))
