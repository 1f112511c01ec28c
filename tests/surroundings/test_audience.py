import pytest

from tests.surroundings.steps import TOOLS, calls_tool, earlier, link, opt_out, request, tool_result

SEARCH = "search_server_messages"


@pytest.fixture
async def club(stage):
    """Each place holds one message, "teapot in <place>"."""
    names = ("lounge", "all_but_bob", "adults")
    places = {name: stage.channel(stage.server, name) for name in names}
    places["adults"].nsfw = True
    places["general"] = stage.general
    places["staff"] = stage.channel(stage.server, "staff", staff_only=True)
    places["far"] = stage.channel(stage.guild("far"), "far")
    places["closed"] = stage.channel(stage.guild("closed"), "closed")
    places["closed"].guild.outsiders.add(stage.ann)
    club = await stage.open(defaults=TOOLS)
    await club.permit(places["all_but_bob"], club.bob, view_channel=False)
    places["archived"] = await club.thread(club.bob, places["lounge"], "archived")
    await club.archive(places["archived"])
    for name, owner in (("own_private", club.ann), ("bobs_private", club.bob)):
        places[name] = await club.thread(owner, club.general, name, private=True)
        places[name].members.add(club.discord.bot)
    places["bobs_dm"] = club.discord.dm(club.bob)
    club.posted = {name: earlier(club, club.bob, f"teapot in {name}.", place) for name, place in places.items()}
    await club.open(defaults=TOOLS)
    return club


def reached(club):
    return {name for name in club.posted if f"teapot in {name}." in request(club)}


async def ask_about_all(club, user, channel):
    links = [link(message) for message in club.posted.values()]
    for start in range(0, len(links), 5):
        answer = await club.ask(user, " ".join(links[start : start + 5]), channel)
    return answer


async def test_in_a_channel_a_link_is_read_only_if_it_was_posted_openly(club):
    answer = await ask_about_all(club, club.admin, club.general)
    assert reached(club) == {"general", "lounge", "archived"}
    assert "Left out: the linked message" in answer.text


async def test_in_a_dm_a_link_is_read_if_the_asker_may_read_it(club):
    await ask_about_all(club, club.ann, None)
    assert reached(club) == {"general", "lounge", "archived", "all_but_bob", "far", "own_private"}


async def test_a_link_cannot_pass_for_one_to_another_place(club):
    await club.permit(club.general, club.ann, read_message_history=False)
    as_dm = link(club.posted["general"]).replace(str(club.server.id), "@me")
    as_far = link(club.posted["staff"]).replace(str(club.server.id), str(club.posted["far"].channel.guild.id))
    for channel in (club.general, None):
        await club.ask(club.ann, f"{as_dm} {as_far}", channel)
        assert not reached(club)


async def test_a_linked_message_brings_its_files(club):
    message = await club.say(club.bob, "", club.general, mention=False, attachments=[club.file("a.txt", b"Minutes")])
    await club.ask(club.ann, f"sum up <{link(message)}>", club.general)
    assert "Minutes" in request(club)


async def test_a_search_finds_what_was_posted_openly_and_checks_afresh(club):
    club.discord.unindexed_searches = 1
    result = await tool_result(club, club.admin, club.general, SEARCH, query="teapot")
    assert reached(club) == {"general", "lounge", "archived"}
    assert "Go on" not in result
    assert link(club.posted["archived"]) in club.answer.text
    await club.permit(club.posted["lounge"].channel, club.bob, read_message_history=False)
    await tool_result(club, club.admin, club.general, SEARCH, query="teapot")
    assert reached(club) == {"general"}


async def test_a_search_for_the_asker_alone_finds_all_that_they_may_read(club):
    calls_tool(club, SEARCH, query="teapot")
    form = await club.message_command(club.ann, "Ask Parlour", club.posted["general"])
    await club.submit(form, {"question": "more?"})
    await club.idle()
    assert reached(club) == {"general", "lounge", "archived", "all_but_bob", "own_private"}


async def test_a_search_looks_past_hidden_results_and_honours_opting_out(club):
    for _ in range(30):
        earlier(club, club.admin, "a secret teapot", club.posted["staff"].channel)
    assert "lounge" in await tool_result(club, club.ann, club.general, SEARCH, query="teapot")
    await opt_out(club, club.bob)
    assert "teapot in" not in await tool_result(club, club.ann, club.general, SEARCH, query="teapot")
