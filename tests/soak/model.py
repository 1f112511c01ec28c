"""A model that fails at random, and notes each text that it should not have been sent."""

import re
from collections import Counter, defaultdict

from parlour.engine.estimating import billable_tokens
from tests.rig.model_server import Reply
from tests.soak.club import MARK

SECRET = re.compile(rf"SECRET-({MARK.pattern})")
SCHEDULED = re.compile(r"(ALARM-\d+-)$")
DELETING_SECONDS = 3  # that the bot has to act on a deletion
LAST_ATTEMPTS = 4
FAULTS = [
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


class Model:
    """Scripts the club's model server."""

    def __init__(self, club, dice):
        self._club = club
        self._dice = dice
        self.is_calm = False
        self.crossed = []
        self.sent_after_deletion = []
        self.sent_without_page = []
        self.scheduled_calls = Counter()
        self.seen = Counter()
        self._lost_tokens = defaultdict(list)
        club.model.script = self._reply

    def lately_lost(self, member):
        """The input of those among the member's last attempts that broke off."""
        return sum(self._lost_tokens[member][-LAST_ATTEMPTS:])

    def _reply(self, call):
        self._club.model.calls.clear()  # a long run would hold gigabytes of them
        prompt = call.prompt
        self._check_deletions(prompt, call.arrived_at)
        shown = [self._club.questions[mark] for mark in dict.fromkeys(MARK.findall(prompt))]
        if call.asks_for_summary:
            return self._summary(call, shown)
        if scheduled := SCHEDULED.search(call.last_user_text):
            return self._scheduled_post(scheduled[1], shown)
        question = self._club.questions[MARK.findall(call.last_user_text)[-1]]
        self.crossed += [
            f"{other.mark} went with {question.mark}" for other in shown if not self._may_go(other, question)
        ]
        if question.kind == "link" and f"PAGE-{question.mark}" not in prompt:
            self.sent_without_page.append(question.mark)
        self.seen["requests with a summary"] += "<summary>" in prompt
        self.seen["requests with a note"] += "\n- NOTE-" in prompt
        self.seen["requests with a page"] += question.kind == "link"
        self.seen["requests with recalled turns"] += "Excerpts of earlier conversations" in prompt
        self.seen["requests with others' talk"] += any(other.member is not question.member for other in shown)
        if question.kind == "endless":
            return Reply(["word "] * 250, 0.05, 2)
        return self._or_fault(self._answer(question, has_used_tool=call.turns[-1][0] == "tool"), call, question.member)

    def _may_go(self, other, question):
        """The audience rule. Every room is open to everyone, and a help post gets nothing from elsewhere."""
        if other.channel is question.channel:
            return True
        if other.member is not question.member or question.channel.parent is self._club.forum:
            return False
        return not question.channel.guild or other.channel in self._club.rooms

    def _check_deletions(self, prompt, now):
        """Discord does not tell a bot of a deletion that it missed while it was down."""
        for mark in set(SECRET.findall(prompt)):
            since = self._club.questions[mark].deleted_at
            if since and now > since + DELETING_SECONDS and not self._club.was_killed(since, DELETING_SECONDS):
                self.sent_after_deletion.append(mark)

    def _or_fault(self, reply, call, member):
        if not self.is_calm and self._dice.random() < 0.1:
            reply = Reply(**self._dice.choice(FAULTS))
        breaks_off = reply.raw or reply.hang_up or reply.stall
        self._lost_tokens[member].append(billable_tokens(call.prompt) if breaks_off else 0)
        return reply

    def _summary(self, call, shown):
        if len({(question.member, question.channel) for question in shown}) > 1:
            self.crossed.append(f"a summary of {[question.mark for question in shown]}")
        kept = [f"SECRET-{mark}" for mark in SECRET.findall(call.prompt)] + [question.mark for question in shown[-3:]]
        return self._or_fault(Reply(["Summed up: " + " ".join(dict.fromkeys(kept))]), call, shown[-1].member)

    def _scheduled_post(self, name, shown):
        self.scheduled_calls[name] += 1
        channels = {question.channel for question in shown}
        if len(channels) > 1 or not channels <= set(self._club.rooms):
            self.crossed.append(f"{name} got {[question.mark for question in shown]}")
        return Reply([f"Posted {name}"], 0.05)

    def _answer(self, question, has_used_tool):
        arguments = {
            "remember": {"note": f"NOTE-{question.mark}"},
            "recall": {"query": "secret word"},
            "recent_messages": {"limit": 5},
            "set_reminder": {"when": "in 3 seconds", "what": f"DUE-{question.mark}-"},
            "hand_over": {"reason": "person_wanted"},
        }
        if question.kind in arguments and not has_used_tool:
            return Reply([], tool_calls=[(question.kind, arguments[question.kind])])
        return Reply([*["word "] * self._dice.randint(1, 30), f"END-{question.mark}"], 0.05, 60)
