"""What is said in a staff channel, an age-restricted channel or a private thread stays there."""

import re

import pytest

from tests.memory.steps import ask_aside, call_tools, remember, use
from tests.surroundings.steps import chat, link, request

AGENT = {"memory": True, "channelMessages": 15, "tools": ["recent_messages", "search_server_messages"]}
CLOSED = ["staff", "adults", "private", "staffthread", "adultsthread"]


@pytest.fixture
async def club(stage):
    """In each closed place, the admin has made a note, asked a question and made a remark."""
    places = {name: stage.channel(stage.server, name, staff_only=name == "staff") for name in ("staff", "adults")}
    places["adults"].nsfw = True
    club = await stage.open(models={"helper": AGENT})
    places["private"] = await club.thread(club.admin, club.general, "dismissals", private=True)
    places["staffthread"] = await club.thread(club.admin, places["staff"], "rota")
    places["adultsthread"] = await club.thread(club.admin, places["adults"], "late")
    club.places = places
    club.remarks = []
    for name, place in places.items():
        await remember(club, club.admin, f"oboe note-{name}", place)
        club.reply("ok")
        await club.ask(club.admin, f"oboe question-{name}", place)
        await club.slash(club.admin, "new", place)
        club.remarks.append(await chat(club, club.admin, f"oboe remark-{name}", place))
    return club


def secrets(text):
    return set(re.findall(r"(?:note|question|remark)-\w+", text))


def each(kinds, places):
    return {f"{kind}-{place}" for kind in kinds for place in places}


def try_every_tool(club):
    """Returns a question that links every remark."""
    searches = [(name, {"query": "oboe"}) for name in ("recall", "search_server_messages")]
    call_tools(club, *searches, ("recent_messages", {}))
    return " ".join(link(remark) for remark in club.remarks)


async def test_an_answer_that_others_see_gets_only_what_was_said_in_its_own_place(club):
    for name, place in (club.places | {"general": club.general}).items():
        await club.ask(club.admin, try_every_tool(club), place)
        assert secrets(request(club)) == each(["note", "question", "remark"], {name} & set(CLOSED))


async def test_in_private_a_member_gets_their_own_memory_but_no_age_restricted_message(club):
    await club.ask(club.admin, try_every_tool(club))
    readable = each(["remark"], ["staff", "private", "staffthread"])
    assert secrets(request(club)) == each(["note", "question"], CLOSED) | readable


async def test_another_member_gets_nothing_even_in_private(club):
    await club.ask(club.bob, try_every_tool(club))
    assert not secrets(request(club))
    await ask_aside(club, club.bob, club.general, try_every_tool(club))
    assert not secrets(request(club))


async def test_a_private_thread_is_read_only_while_the_member_is_in_it(club):
    thread = club.places["private"]
    thread.members.add(club.bob)
    await club.ask(club.bob, try_every_tool(club))
    assert secrets(request(club)) == {"remark-private"}
    thread.members.remove(club.bob)
    await club.slash(club.bob, "new")
    await club.ask(club.bob, try_every_tool(club))
    assert not secrets(request(club))


async def test_a_mention_does_not_give_away_a_private_threads_name(club):
    mention = club.places["private"].mention
    await chat(club, club.admin, f"let us go on in {mention}")
    await use(club, club.bob, "recent_messages", club.general)
    await club.ask(club.bob, f"what is {mention}?", club.general)
    assert "dismissals" not in request(club)
    await club.ask(club.admin, f"what is {mention}?", club.places["staff"])
    assert "#dismissals" in request(club)
