"""What a member does in one turn."""

import asyncio
import time

from tests.soak.club import FILLER
from tests.web.site import article


def _place(club, dice):
    return dice.choice([None, None, dice.choice(club.rooms)])


async def ask(club, dice, member, kind="plain"):
    question = club.new_question(kind, member, _place(club, dice))
    await club.send(question)
    await club.answer(question)


async def ask_for_a_tool(club, dice, member):
    await ask(club, dice, member, dice.choice(["remember", "recall", "recent_messages", "set_reminder"]))


async def share_a_link(club, dice, member):
    question = club.new_question("link", member, _place(club, dice))
    address = club.site.put(f"/{question.mark}", article("News", f"<p>PAGE-{question.mark} {FILLER}</p>"))
    await club.send(question, address)
    await club.answer(question)


async def call_the_character(club, dice, member):
    question = club.new_question("character", member, dice.choice(club.rooms))
    await club.send(question, "Mira, what of", mention=False)
    await club.answer(question)


async def ask_twice_in_a_row(club, dice, member):
    first = club.new_question("plain", member, _place(club, dice))
    second = club.new_question("plain", member, first.channel)
    await club.send(first)
    await asyncio.sleep(dice.uniform(0, 0.3))
    await club.send(second)
    await club.answer(second)


async def ask_and_delete(club, dice, member):
    """The secret is in no answer, so only the question or a summary can carry it."""
    question = club.new_question("plain", member, _place(club, dice))
    await club.send(question, f"SECRET-{question.mark}")
    await asyncio.sleep(dice.uniform(0, 1))
    if club.life == question.life:
        question.deleted_at = time.monotonic()
        await club.delete(question.message)


async def post_at_the_help_desk(club, dice, member):
    question = club.new_question(dice.choice(["desk", "hand_over"]), member, club.forum)
    question.message = await club.post(member, club.forum, "Refunds", question.mark, mention=False)
    question.channel = question.message.channel
    await club.answer(question)


async def set_a_reminder(club, dice, member):
    await club.set_alarm(club.reminders, member, "remind", _place(club, dice), "what")


async def have_a_post_scheduled(club, dice, member):
    room = dice.choice(club.rooms)
    await club.say(member, "Something for a digest.", room, mention=False)
    await club.set_alarm(club.schedules, club.admin, "schedule add", room, "prompt", digest=dice.random() < 0.5)


WEIGHTS = {
    ask: 55,
    ask_for_a_tool: 14,
    share_a_link: 4,
    call_the_character: 7,
    ask_twice_in_a_row: 5,
    ask_and_delete: 5,
    post_at_the_help_desk: 4,
    set_a_reminder: 4,
    have_a_post_scheduled: 2,
}
