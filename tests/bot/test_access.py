import pytest

from parlour.policy import access
from parlour.storage import guilds, members
from tests.rig.model_server import Reply

PRIVATE = "This bot is private"
BLOCKED = "admins have not given you access"
MEMBER_ROUTE = "GET /guilds/{guild}/members/{user}"


async def by_dm(club, user):
    return (await club.ask(user, "hi")).text


async def by_mention(club, user):
    return (await club.ask(user, "hi", club.general)).text


def by_chat(place):
    async def ask(club, user):
        interaction = await club.slash(user, "chat", place(club, user), message="hi")
        await club.idle()
        return interaction.text

    return ask


async def by_ask_parlour(club, user):
    target = await club.say(club.bob, "look", club.group_dm(user, club.bob))
    interaction = await club.submit(await club.message_command(user, "Ask Parlour", target))
    await club.idle()
    return interaction.text


OUTSIDE = {
    "dm": by_dm,
    "chat in a dm": by_chat(lambda club, user: None),
    "chat in a group": by_chat(lambda club, user: club.group_dm(user, club.bob)),
    "chat elsewhere": by_chat(lambda club, user: club.channel(club.guild("foreign", joined=False), "lobby")),
    "ask parlour": by_ask_parlour,
}
INSIDE = {"mention": by_mention, "chat in the server": by_chat(lambda club, user: club.general)}
WAYS = OUTSIDE | INSIDE


async def set_rules(club, server=None, **settings):
    guild_id = (server or club.server).id
    await club.bot.app.database.write(guilds.put, guild_id, settings=settings)
    club.bot.app.servers.forget(guild_id)


async def let_membership_age(club, user):
    await club.bot.app.database.write(members.put, user.id, checked_at=0.0)


async def test_a_member_is_answered_and_a_stranger_costs_no_call_whichever_way_they_ask(club):
    club.server.outsiders.add(stranger := club.user("stranger"))
    for name, ask in OUTSIDE.items():
        assert PRIVATE in await ask(club, stranger), name
    assert not club.model.calls
    for name, ask in WAYS.items():
        assert (await ask(club, club.ann)).endswith("ok"), name


async def test_a_server_without_the_owner_is_not_served_nor_are_its_members(stage):
    stage.server.outsiders.add(stage.discord.owner)
    club = await stage.open()
    for name, ask in WAYS.items():
        assert PRIVATE in await ask(club, club.user(name)), name
    assert not club.model.calls


@pytest.mark.parametrize("reason", ["team member", "listed", "public"])
async def test_a_server_without_the_owner_is_served_for_another_reason(stage, reason):
    stage.server.outsiders.add(stage.discord.owner)
    stage.discord.team = [stage.discord.owner, stage.admin] if reason == "team member" else []
    club = await stage.open(access={"guilds": [stage.server.id] * (reason == "listed"), "public": reason == "public"})
    club.server.outsiders.add(stranger := club.user("stranger"))
    assert (await by_mention(club, club.ann), await by_dm(club, club.bob)) == ("ok", "ok")
    assert (await by_dm(club, stranger) == "ok") == (reason == "public")


async def test_a_strangers_flood_gets_one_refusal_and_one_look_up(stage):
    club = await stage.open(limits={"messagesPerMinute": 5})
    club.server.outsiders.add(club.ann)
    await club.ask(club.ann, "hi")
    look_ups = club.discord.requests[MEMBER_ROUTE]
    for _message in range(12):
        await club.say(club.ann, "hi")
    await club.idle()
    assert len(club.dms(club.ann)) == 1
    assert club.discord.requests[MEMBER_ROUTE] == look_ups > 0


async def test_a_members_flood_is_cut_off_with_one_refusal(stage):
    club = await stage.open(limits={"messagesPerMinute": 2})
    for _message in range(6):
        await club.ask(club.ann, "hi")
    assert [message.text[:24] for message in club.dms(club.ann)] == ["ok", "ok", "You have reached the lim"]
    assert await by_dm(club, club.bob) == "ok"


async def test_only_a_first_dm_waits_for_discord_even_across_a_restart(club):
    await by_dm(club, club.ann)
    look_ups = club.discord.requests[MEMBER_ROUTE]
    await club.open()
    assert await by_dm(club, club.ann) == "ok"
    assert club.discord.requests[MEMBER_ROUTE] == look_ups


async def test_a_removed_member_is_refused_and_can_read_nothing_of_the_answer(club):
    await by_dm(club, club.ann)
    club.server.outsiders.add(club.ann)
    await let_membership_age(club, club.ann)
    club.discord.fail(MEMBER_ROUTE, 429, retry_after=0.3)  # so the model has finished before Discord says no
    club.reply("forbidden fruit")
    assert PRIVATE in await by_dm(club, club.ann)
    assert len(club.model.calls) == 2
    assert "fruit" not in (await club.slash(club.ann, "history", conversation="1")).text
    assert not any("fruit" in text for message in club.dms(club.ann) for _at, text in message.versions)

    await club.open()
    assert PRIVATE in await by_dm(club, club.ann)
    assert len(club.model.calls) == 2


async def test_a_removed_member_runs_no_tool(stage):
    club = await stage.open(defaults={"code": True})
    await by_dm(club, club.ann)
    club.server.outsiders.add(club.ann)
    await let_membership_age(club, club.ann)
    club.discord.fail(MEMBER_ROUTE, 429, retry_after=0.3)
    club.model.script = lambda call: Reply([], tool_calls=[("run_python", {"code": "1"})])
    assert PRIVATE in await by_dm(club, club.ann)
    assert len(club.model.calls) == 2


@pytest.mark.parametrize("place", ["dm", "server"])
async def test_a_blocked_member_cannot_retry_continue_or_edit(club, place):
    club.reply("cut", finish_reason="length")
    answer = await club.ask(club.ann, "hi", club.general if place == "server" else None)
    await set_rules(club, blocked_members=[club.ann.id])
    for label in ("Retry", "Continue"):
        refusal = (await club.click(club.ann, answer, label)).text
        assert BLOCKED in refusal
    await club.edit(club.question, "hello")
    await club.idle()
    assert len(club.model.calls) == 1


async def test_a_member_blocked_in_one_server_is_admitted_through_another(stage):
    other = stage.guild("other")
    club = await stage.open()
    await by_mention(club, club.ann)
    await set_rules(club, blocked_members=[club.ann.id])
    assert await by_dm(club, club.ann) == "ok"
    assert (await club.bot.app.database.read(members.get, club.ann.id)).guild_id == other.id
    await set_rules(club, other, allowed_members=[club.bob.id])
    assert BLOCKED in await by_dm(club, club.ann)


@pytest.mark.parametrize("is_known", [True, False])
async def test_a_blocked_member_is_told_why_in_a_dm_and_is_answered_as_soon_as_unblocked(club, is_known):
    if is_known:
        await by_mention(club, club.ann)
    await set_rules(club, blocked_members=[club.ann.id])
    for way in ("dm", "chat in a dm", "chat in a group"):
        assert BLOCKED in await OUTSIDE[way](club, club.ann)
    await set_rules(club)
    assert await by_dm(club, club.ann) == "ok"


@pytest.mark.parametrize("rules", [{"hidden_agents": ["poet"]}, {"agent_roles": {"poet": [5]}}])
async def test_an_agent_that_a_server_withholds_does_not_answer_outside_it_either(club, rules):
    await club.slash(club.ann, "agent", name="poet")
    await by_dm(club, club.ann)
    assert club.prompt == "You are a poet."
    await set_rules(club, **rules)
    for ask in OUTSIDE.values():
        await ask(club, club.ann)
        assert club.prompt == "You are a helper."


async def test_a_blocked_member_is_admitted_at_once_after_writing_in_another_server(stage):
    other = stage.guild("other")
    lobby = stage.channel(other, "lobby")
    other.outsiders.add(stage.ann)
    club = await stage.open()
    await set_rules(club, blocked_members=[club.ann.id])
    assert BLOCKED in await by_dm(club, club.ann)
    other.outsiders.clear()
    await club.ask(club.ann, "hi", lobby)
    assert await by_dm(club, club.ann) == "ok"


async def test_a_lost_role_takes_its_agent_with_it_in_dms(stage):
    role = stage.role(stage.server, "patrons", stage.ann)
    club = await stage.open()
    await set_rules(club, agent_roles={"poet": [role.id]})
    await club.slash(club.ann, "agent", name="poet")
    role.members.clear()
    await let_membership_age(club, club.ann)
    assert "roles have changed" in await by_dm(club, club.ann)
    await by_dm(club, club.ann)
    assert club.prompt == "You are a helper."


async def test_a_server_that_the_owner_has_left_admits_nobody_to_dms(club):
    await by_mention(club, club.bob)
    club.server.outsiders.add(club.discord.owner)
    await club.open()
    club.discord.fail(MEMBER_ROUTE, 429, retry_after=0.2)
    assert PRIVATE in await by_mention(club, club.ann)
    assert PRIVATE in await OUTSIDE["chat in a dm"](club, club.ann)


async def test_members_of_a_server_that_removed_the_bot_lose_their_dms(club, monkeypatch):
    monkeypatch.setattr(access, "FRESH_SECONDS", 0)
    await by_dm(club, club.ann)
    await club.remove_bot(club.server)
    assert PRIVATE in await by_dm(club, club.ann)


async def test_when_discord_fails_a_known_server_is_served_and_an_unknown_member_is_asked_to_try_again(club):
    await by_mention(club, club.ann)
    await club.open()
    club.discord.fail(MEMBER_ROUTE, 503, times=100)
    assert await by_mention(club, club.ann) == "ok"
    assert "try again" in await by_dm(club, club.bob)
    assert len(club.model.calls) == 2


@pytest.mark.parametrize("gateway_answers", [True, False])
async def test_a_crowd_is_looked_up_together_and_each_is_judged_alone(stage, gateway_answers):
    crowd = stranger, muted, *welcome = [stage.user(f"member{n}") for n in range(12)]
    role = stage.role(stage.server, "muted", muted)
    stage.server.outsiders.add(stranger)
    stage.discord.gateway.names_members = gateway_answers
    club = await stage.open()
    await set_rules(club, blocked_roles=[role.id])
    questions = [await club.say(member, "hi") for member in crowd]
    await club.idle()
    texts = [club.answer_text(question) for question in questions]
    assert sorted((PRIVATE in text, BLOCKED in text) for text in texts[:2]) == [(False, True), (True, False)]
    assert texts[2:] == ["ok"] * len(welcome)
    assert (club.discord.requests[MEMBER_ROUTE] < len(crowd)) == gateway_answers
