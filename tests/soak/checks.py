"""Compares what people did, what Discord shows and what is stored. Each check lists what it found wrong."""

import re
from collections import Counter

from tests.soak.club import MARK

FINISHED = re.compile(rf"END-({MARK.pattern})")
REMINDED = re.compile(r"^⏰ (<@\d+>) (\S+)")
SCHEDULE_SECONDS = 15  # from the command to the post; a kill in that time may lose it
PENDING_TABLES = ("waiting_questions", "open_turns", "reminders", "schedules")


def _twice(counts):
    return [name for name, count in counts.items() if count > 1]


def stored_answers(club):
    answers = club.rows("SELECT text FROM messages WHERE role = 'assistant'")
    return Counter(mark for (text,) in answers for mark in FINISHED.findall(text))


def pending_rows(club):
    return [f"{table}: {row}" for table in PENDING_TABLES for row in club.rows(f"SELECT * FROM {table}")]


def answers(club):
    posts = club.posts()
    stored = stored_answers(club)
    shown = Counter(mark for post in posts if "Interrupted" not in post.text for mark in FINISHED.findall(post.text))
    deleted = {mark for mark, question in club.questions.items() if question.deleted_at}
    strays = [
        mark
        for post in posts
        for mark in FINISHED.findall(post.text)
        if mark not in deleted and post not in club.replies(club.questions[mark])
    ]
    return {
        "finished answers shown but not stored": sorted(shown.keys() - stored.keys() - deleted),
        "finished answers stored but not shown": sorted(stored.keys() - shown.keys() - deleted),
        "answers doubled": _twice(shown) + _twice(stored),
        "answers to the wrong question": strays,
        "answers left half shown": [post.text for post in posts if "Stop" in post.buttons],
    }


def questions(club):
    texts = club.rows("SELECT text FROM messages WHERE role = 'user'")
    stored = Counter(mark for (text,) in texts for mark in set(MARK.findall(text)))
    waited = [question for question in club.questions.values() if question.kind == "waiting"]
    return {
        "questions stored twice": _twice(stored),
        "questions that got no reply": [f"{question.mark} ({question.kind})" for question in club.unanswered],
        "questions that waited at a kill and were lost": [
            question.mark
            for question in waited
            if not stored[question.mark] or [post.buttons for post in club.replies(question)] != [["Retry"]]
        ],
    }


def reminders_posted(club):
    """Whom each one pinged, and its text."""
    return [found.groups() for post in club.posts() if (found := REMINDED.match(post.text))]


def alarms(club, model):
    posts = club.posts()
    reminded = Counter(text for _owner, text in reminders_posted(club))
    promised = [alarm.name for alarm in club.reminders if alarm.is_confirmed]
    promised += [f"DUE-{mark}-" for post in posts if "<t:" in post.text for mark in FINISHED.findall(post.text)]
    posted = Counter(name for post in posts for name in re.findall(r"Posted (\S+)", post.text))
    owed = [
        alarm.name
        for alarm in club.schedules
        if alarm.is_confirmed and not club.was_killed(alarm.asked_at, SCHEDULE_SECONDS)
    ]
    return {
        "reminders lost": [name for name in promised if not reminded[name]],
        "reminders doubled": _twice(reminded),
        "scheduled posts lost": [name for name in owed if not posted[name]],
        "scheduled posts doubled or paid twice": _twice(posted) + _twice(model.scheduled_calls),
    }


def hand_overs_posted(club):
    return Counter(post.channel.id for post in club.posts() if post.text.startswith(club.staff.mention))


def help_desk(club):
    pinged = hand_overs_posted(club)
    handed_over = club.rows("SELECT id FROM help_posts WHERE hand_over IS NOT NULL")
    asked = [question for question in club.questions.values() if question.channel.parent is club.forum]
    return {
        "help posts ignored": [question.mark for question in asked if not club.answers(question.message)],
        "hand-overs lost": [post_id for (post_id,) in handed_over if not pinged[post_id]],
        "hand-overs doubled": _twice(pinged),
    }


def notes(club):
    stored = Counter(text for (text,) in club.rows("SELECT text FROM member_notes"))
    shown = {note for post in club.posts() for note in re.findall(rf"NOTE-{MARK.pattern}", post.text)}
    return {"notes lost": sorted(shown - stored.keys()), "notes doubled": _twice(stored)}


def money(club, model):
    """A call is reserved once, so the attempts that broke off in a member's last calls come on top of the budget."""
    spent = dict(club.rows("SELECT account, tokens FROM spending"))
    excess = {member: spent.get(f"user:{member.id}", 0) - club.budget for member in club.members}
    return {
        "budgets overshot": [member.name for member in club.members if excess[member] > model.lately_lost(member)],
        "reservations left": club.rows("SELECT * FROM reservations"),
    }


def manners(club):
    allowed = Counter(owner for owner, _text in reminders_posted(club))
    allowed[club.staff.mention] = hand_overs_posted(club).total()
    return {
        "rules of Discord broken": club.discord.violations,
        "pings beyond reminders and hand-overs": list((Counter(club.discord.pings) - allowed).elements()),
    }


def faults(club, model):
    sent = {
        "texts that reached the wrong audience": model.crossed,
        "deleted questions sent again": model.sent_after_deletion,
        "links not read": model.sent_without_page,
        "work left undone": pending_rows(club),
    }
    found = answers(club) | questions(club) | alarms(club, model) | help_desk(club) | notes(club)
    return found | money(club, model) | manners(club) | sent
