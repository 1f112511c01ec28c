"""Members act at random on the real bot. Whatever the model is then sent must be fit for whoever sees the answer.

Every question, note and instruction holds a word of its own, a secret. The scripted model never repeats one in an
answer, but its summaries repeat all that they are shown.
"""

import asyncio
import contextlib
import itertools
import re
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from parlour.memory.notebook import Notebook
from tests.bot.conftest import Club
from tests.memory.steps import ask_aside
from tests.rig.model_server import Reply

SECRET = re.compile(r"(?:said|note|rule)x\d+x")
MEMBERS = st.sampled_from(["ann", "ann", "ann", "bob"])
CHANNELS = ["general", "lounge", "elsewhere"]
PLACES = st.sampled_from([*CHANNELS, "general", "lounge", "thread", "private thread", "shared", "dm", "aside"])
PRIVATE = ("dm", "aside")
AGENT = {"memory": True, "conversationMaxTokens": 4000, "responseTokens": 200}


def is_for_summary(call):
    return "topic topic" not in call.last_user_text


@dataclass
class Secret:
    """Whose it is, and where it was written."""

    owner: str
    place: str
    is_for_everywhere: bool = False
    is_deleted: bool = False


class World:
    """One bot for all runs, since starting it takes longer than a run."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self.run = self.loop.run_until_complete
        self.numbers = itertools.count()
        self.seen = set()
        self._stack = contextlib.AsyncExitStack()

    async def open(self):
        club = self.club = await self._stack.enter_async_context(Club())
        self._stack.push_async_callback(club.shut)
        self.channels = {"general": club.general, "lounge": club.channel(club.server, "lounge")}
        self.channels["elsewhere"] = club.channel(club.guild("other"), "elsewhere")
        await club.open(defaults={"summarize": True}, models={"helper": AGENT})
        for channel in self.channels.values():
            for viewer in (club.discord.bot, club.ann, club.bob):
                await club.permit(channel, viewer, view_channel=True)
        self.channels["thread"] = await club.thread(club.ann, club.general, "open")
        self.channels["private thread"] = await club.thread(club.ann, club.general, "closed", private=True)
        await club.slash(club.ann, "new", club.general, thread=True)
        self.channels["shared"] = club.server.channels[-1]

    async def close(self):
        await self._stack.aclose()


class Audiences(RuleBasedStateMachine):
    """Keeps its own account of who may see what, which shares no code with the bot's."""

    def __init__(self, world):
        super().__init__()
        self.world = world
        self.club = world.club
        self.secrets = {}
        self.hidden = set()
        self.off = set()
        self.questions = []

    def teardown(self):
        for name in sorted(self.hidden):
            self.toggle_hidden(name)
        for member in (self.club.ann, self.club.bob):
            self.world.run(self.club.bot.app.privacy.delete_member(member.id))

    def new_secret(self, kind, member, place, **options):
        word = f"{kind}x{next(self.world.numbers)}x"
        self.secrets[word] = Secret(member, place, **options)
        return word

    def notebook(self, member):
        return Notebook(self.club.bot.app.database, getattr(self.club, member).id)

    def may_reach(self, word, member, place):
        secret = self.secrets.get(word)
        if secret is None or secret.is_deleted:
            return False
        if place == "shared":
            return secret.place == "shared" and word.startswith("said")
        if secret.owner != member:
            return False
        if member in self.off:
            return word.startswith("said") and secret.place == place
        if place in PRIVATE or secret.is_for_everywhere or secret.place == place:
            return True
        governing = {"general": "general", "thread": "general", "lounge": "lounge"}.get(secret.place)
        return governing is not None and governing not in self.hidden and place != "elsewhere"

    def turn(self, member, place, *, note="", length=0):
        """The model recalls all that it can, and saves the note."""
        club = self.club
        calls = [("recall", {"query": "topic"})]
        if note:
            calls.append(("remember", {"note": note}))

        def script(call):
            if is_for_summary(call):
                return Reply(["Summary of ", " ".join(SECRET.findall(call.prompt))])
            if call.turns[-1][0] == "tool" or '"recall"' not in call.prompt:
                return Reply()
            return Reply([], tool_calls=calls)

        club.model.script = script
        club.model.calls.clear()
        word = self.new_secret("said", member, place)
        opening = "topic " * 20  # a shared thread is named after the start of its first question
        text = f"{opening}{word} " + "padding " * length
        user = getattr(club, member)
        if place == "aside":
            self.world.run(ask_aside(club, user, club.general, text))
        else:
            self.world.run(club.ask(user, text, self.world.channels.get(place)))
            self.questions.append((club.question, word))
        self.world.run(club.bot.app.runtime.summaries.wait())

        assert club.model.calls
        for call in club.model.calls:
            for sent in set(SECRET.findall(call.prompt)) - {note}:
                assert self.may_reach(sent, member, place), f"{self.secrets.get(sent)} reached {member} in {place}"
                if self.secrets[sent].place != place and place not in PRIVATE:
                    self.world.seen.add(sent[:4])
            # The arguments of `remember` stay in the conversation where the member asked for the note.
            for sent in set(SECRET.findall(str(call.body))) - set(SECRET.findall(call.prompt)):
                assert (self.secrets[sent].owner, self.secrets[sent].place) == (member, place) or place == "shared"
            if is_for_summary(call):  # a summary could not give a note back later
                assert all(sent.startswith("said") for sent in SECRET.findall(call.prompt))
            if "Summary of" in call.prompt:
                self.world.seen.add("summary")

    @initialize(private=st.sampled_from(["aside", "dm"]), public=st.sampled_from(["general", "lounge", "thread"]))
    def start_with_notes(self, private, public):
        self.remember("ann", private)
        self.remember("ann", public)

    @rule(member=MEMBERS, place=PLACES)
    def ask(self, member, place):
        self.turn(member, place)

    @rule(member=MEMBERS, place=PLACES)
    def ask_at_length(self, member, place):
        for _turn in range(4):
            self.turn(member, place, length=480)

    @rule(member=MEMBERS, place=PLACES)
    def remember(self, member, place):
        self.turn(member, place, note=self.new_secret("note", member, place))

    @rule(name=st.sampled_from(["general", "lounge"]), place=st.sampled_from(["general", "lounge"]))
    def change_permissions_between_two_turns(self, name, place):
        self.turn("ann", place)
        self.toggle_hidden(name)
        self.turn("ann", place)

    def toggle_hidden(self, name):
        self.hidden ^= {name}
        channel = self.world.channels[name]
        self.world.run(self.club.permit(channel, channel.guild.everyone, view_channel=name not in self.hidden))
        self.world.run(self.club.idle())

    @rule(member=MEMBERS, place=st.sampled_from(["general", "lounge", "dm"]))
    def start_over(self, member, place):
        self.world.run(self.club.slash(getattr(self.club, member), "new", self.world.channels.get(place)))

    @precondition(lambda self: self.questions)
    @rule(choice=st.integers(0, 9))
    def delete_question(self, choice):
        question, word = self.questions.pop(choice % len(self.questions))
        self.world.run(self.club.delete(question))
        self.world.run(self.club.idle())
        self.secrets[word].is_deleted = True

    @rule(
        member=MEMBERS, choice=st.integers(0, 9), what=st.sampled_from(["everywhere", "edit", "delete", "off", "rule"])
    )
    def use_the_panel(self, member, choice, what):
        run = self.world.run
        notebook = self.notebook(member)
        _settings, notes = run(notebook.read())
        if what == "off":
            self.off ^= {member}
            run(notebook.switch(on=member not in self.off))
        elif what == "rule" or not notes:
            run(notebook.set_instructions(self.new_secret("rule", member, "aside", is_for_everywhere=True)))
        else:
            note = notes[choice % len(notes)]
            secret = self.secrets[note.text]
            if what == "everywhere":
                secret.is_for_everywhere = not secret.is_for_everywhere
                run(notebook.edit(note.id, everywhere=secret.is_for_everywhere))
                return
            secret.is_deleted = True
            if what == "delete":
                run(notebook.delete(note.id))
            else:
                text = self.new_secret("note", member, "aside", is_for_everywhere=secret.is_for_everywhere)
                run(notebook.edit(note.id, text))


def test_no_note_summary_or_excerpt_reaches_a_forbidden_audience(monkeypatch):
    # The rig asks for a heartbeat at every step, and discord.py would send only 110 frames a minute.
    monkeypatch.setattr("discord.gateway.GatewayRatelimiter.get_delay", lambda self: 0.0)
    world = World()
    try:
        world.run(world.open())
        runs = settings(
            max_examples=6, stateful_step_count=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        run_state_machine_as_test(lambda: Audiences(world), settings=runs)
    finally:
        world.run(world.close())
        world.loop.close()
    assert world.seen == {"said", "note", "rule", "summary"}, "the runs never met some kind of memory"
