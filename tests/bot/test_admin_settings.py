import asyncio

import discord

from parlour.admin import lists
from parlour.storage import guilds
from tests.bot.admin_steps import change, create, offered, pick, run, section
from tests.rig.waiting import until


async def settings(club):
    return await club.bot.app.servers.settings(club.server.id)


async def present(club):
    return set(await club.bot.app.database.read(guilds.present))


def said(channel):
    return [message.text for message in channel.messages.values()]


async def test_a_channels_agent_comes_before_the_servers_and_threads_inherit_it(stage, database_url):
    stage.database_url, forum = database_url, stage.channel(stage.server, "ideas", forum=True)
    club = await stage.open()
    await create(club)
    await pick(club, await section(club, "Default agent"), "poet")
    await pick(club, panel := await section(club, "Agents by channel"), forum)
    await pick(club, panel, "pirate")
    post = await club.thread(club.ann, forum, "An idea")
    for where, prompt in [(club.general, "You are a poet."), (post, "You are a pirate.")]:
        await club.ask(club.ann, "hi", where)
        assert club.prompt == prompt
    assert f"{forum.mention} → `pirate`" in (await run(club, "settings")).text

    await club.click(club.admin, await section(club, "Default agent"), "operator's default")
    await club.ask(club.bob, "hi", club.general)
    assert club.prompt == "You are a helper."


async def test_the_panel_names_the_agent_that_stands_in_for_a_hidden_default(club):
    await create(club, hidden=True)
    saved = await pick(club, await section(club, "Default agent"), "pirate")
    assert "`helper`, for those who cannot use `pirate`" in saved.text


async def test_channels_can_be_switched_off_or_need_no_mention(club):
    thread = await club.thread(club.ann, club.general, "side")
    await pick(club, await section(club, "Channels that need no mention"), thread)
    assert await club.ask(club.ann, "hi", thread, mention=False)
    assert not await club.ask(club.ann, "hi", club.general, mention=False)

    await pick(club, panel := await section(club, "Channels where I am off"), club.general)
    assert not await club.ask(club.ann, "hi", thread)
    await pick(club, panel, "1. #general", "Remove")
    assert await club.ask(club.ann, "hi", thread)


async def test_blocked_beats_allowed_and_admins_cannot_lock_themselves_out_of_the_panel(stage):
    crew = stage.role(stage.server, "crew", stage.ann, stage.bob)
    club, cy = await stage.open(), stage.user("cy")
    await pick(club, await section(club, "Allowed roles and members"), crew)
    await pick(club, panel := await section(club, "Blocked roles and members"), club.bob)
    assert [(await club.ask(user, "hi", club.general)).text == "ok" for user in (club.ann, club.bob, cy)] == [
        True,
        False,
        False,
    ]

    assert "1. @everyone" in (await pick(club, panel, club.server.everyone)).text
    assert "not given you access" in (await club.ask(club.ann, "hi", club.general)).text
    await pick(club, panel, "1. @everyone", "Remove")
    assert (await club.ask(club.ann, "hi", club.general)).text == "ok"


async def test_an_agent_kept_for_a_role_is_offered_only_to_it_and_so_is_its_copy(stage):
    crew = stage.role(stage.server, "crew", stage.ann)
    club = await stage.open()
    await pick(club, panel := await section(club, "Agents kept for roles"), "poet")
    await pick(club, panel, crew)
    await run(club, "agents copy", agent="poet", name="bard")
    assert (await offered(club, club.ann), await offered(club, club.bob)) == (["helper", "poet", "bard"], ["helper"])
    await pick(club, panel, "1. @crew", "Remove")
    assert "poet" in await offered(club, club.bob)
    await club.click(club.admin, panel, "Settings")
    assert "Settings of club" in panel.text


async def test_budgets_apply_and_stay_within_the_operators(stage):
    guests = stage.role(stage.server, "guests", stage.ann, stage.bob)
    club = await stage.open()
    panel = await section(club, "Budgets")
    assert "at most 1,000,000 tokens" in (await change(club, panel, "Set a budget", tokens="1000001")).text
    await change(club, panel, "Set a budget", tokens="50 000")
    await change(club, panel, "Set a budget", tokens="0", who=[guests])
    await change(club, panel, "Set a budget", tokens="20.000", who=[club.bob])
    assert "1. @everyone → 50,000" in panel.text
    assert "budget of 0 tokens in this server" in (await club.ask(club.ann, "hi", club.general)).text
    assert (await club.ask(club.bob, "hi", club.general)).text == "ok"
    await pick(club, panel, "1. @everyone", "Remove")
    assert (await settings(club)).tokens_per_member is None


async def test_retention_needs_confirming_and_stays_within_the_operators(stage):
    club = await stage.open(privacy={"retentionDays": 90})
    panel = await section(club, "Retention")
    assert "90 days" in panel.text
    for days in ("0", "91"):
        assert "1 to 90 days" in (await change(club, panel, "Set the days", days=days)).text
    await change(club, panel, "Set the days", days="30")
    assert (await settings(club)).retention_days is None
    assert "30 days" in (await club.click(club.admin, panel, "Confirm")).text
    assert "90 days" in (await club.click(club.admin, await section(club, "Retention"), "Lift")).text


async def test_the_settings_say_that_the_log_channel_is_gone(stage):
    log = stage.channel(stage.server, "log")
    club = await stage.open()
    assert "cannot see the log channel" not in (await pick(club, await section(club, "Log channel"), log)).text
    await club.delete(log)
    assert "cannot see the log channel" in (await club.slash(club.admin, "settings", club.general)).text


async def test_the_log_channel_must_be_writable_and_hears_of_its_own_end(stage):
    log, foreign = stage.channel(stage.server, "log"), stage.channel(stage.guild("other"), "lobby")
    club = await stage.open()
    panel = await section(club, "Log channel")
    assert "cannot see that channel" in (await pick(club, panel, foreign)).text
    await club.permit(log, send_messages=False)
    assert "without Send Messages" in (await pick(club, panel, log)).text
    await club.permit(log, send_messages=True)
    await pick(club, panel, log)
    await pick(club, await section(club, "Blocked roles and members"), club.bob)
    await club.click(club.admin, await section(club, "Log channel"), "Stop logging")
    await until(lambda: len(log.messages) == 3)
    news = [f"Log channel: {log.mention}", f"Blocked: added {club.bob.mention}", "Log channel: none"]
    assert said(log) == [f"{club.admin.mention} · {line}" for line in news]


async def test_two_admins_changing_one_list_at_once_lose_nothing(club):
    panels = [await section(club, "Blocked roles and members") for _admin in range(2)]
    await asyncio.gather(pick(club, panels[0], club.ann), pick(club, panels[1], club.bob))
    assert (await settings(club)).blocked_members == {club.ann.id, club.bob.id}


async def test_long_lists_are_paged_limited_and_fit_the_panel(stage, monkeypatch):
    monkeypatch.setattr(lists, "MAX_ENTRIES", 50)
    channels = [stage.channel(stage.server, f"c{number}") for number in range(50)]
    roles = [stage.role(stage.server, f"r{number}") for number in range(50)]
    club = await stage.open()
    titles = {"Channels that need no mention": channels, "Allowed roles and members": roles}
    for title, targets in (titles | {"Blocked roles and members": roles, "Channels where I am off": channels}).items():
        await pick(club, panel := await section(club, title), targets[:25])
        await pick(club, panel, targets[25:])
    assert "can hold 50 entries" in (await pick(club, panel, club.general)).text
    for _page in range(3):
        await club.click(club.admin, panel, "Next")
    assert "Page 3 of 3" in (await pick(club, panel, panel.options, "Remove")).text
    assert (await settings(club)).off_channels == {channel.id for channel in channels[:45]}
    assert "more" in (await run(club, "settings")).text


async def test_the_panel_names_missing_permissions_and_the_intent_once_it_is_needed(stage):
    stage.discord.content_intent_granted = False
    club = await stage.open()
    await club.permit(club.general, attach_files=False)
    text = (await run(club, "settings")).text
    assert "In this channel I lack Attach Files." in text
    assert "Message Content Intent" not in text

    await pick(club, await section(club, "Channels that need no mention"), club.general)
    assert "Message Content Intent" in (await run(club, "settings")).text


async def test_a_new_server_is_welcomed_once_where_the_bot_can_write(stage):
    server = stage.guild("new", joined=False)
    server.everyone.permissions &= ~discord.Permissions(embed_links=True).value
    rules, lobby = stage.channel(server, "rules", system=True), stage.channel(server, "lobby")
    await stage.permit(rules, send_messages=False)
    club = await stage.open()
    for _delivery in range(2):
        await club.add_bot(server)
        await club.idle()
    await club.open()
    [welcome] = said(lobby)
    assert "/help" in welcome
    assert "My role lacks Embed Links." in welcome
    assert not said(club.general)


async def test_a_server_that_is_not_served_is_told_so(stage):
    server = stage.guild("strangers", stage.ann, joined=False)
    server.outsiders.add(stage.discord.owner)
    lobby, club = stage.channel(server, "lobby"), await stage.open()
    await club.add_bot(server)
    await club.idle()
    assert f"add {server.id} to `access.guilds`" in said(lobby)[0]


async def test_a_removal_is_recorded_even_if_the_bot_was_offline(stage, database_url):
    stage.database_url, live, offline = database_url, stage.guild("live"), stage.guild("offline")
    club = await stage.open()
    await club.remove_bot(live)
    await club.idle()
    assert await present(club) == {club.server.id, offline.id}
    await club.shut()
    offline.joined, live.joined = False, True
    await club.open()
    assert await present(club) == {club.server.id, live.id}


async def test_a_shard_leaves_other_shards_servers_alone(stage):
    stage.discord.gateway.shards = 2
    club = await stage.open()
    even, odd = 2 << 22, 3 << 22
    await club.bot.app.database.write(guilds.mark_present, [even, odd])
    club.bot.dispatch("shard_ready", 1)
    await club.idle()
    assert await present(club) == {club.server.id, even}


async def test_whether_a_server_is_served_is_known_before_its_first_question(club):
    async with asyncio.timeout(10):
        while not await club.bot.app.database.read(guilds.was_served, club.server.id):
            await asyncio.sleep(0.01)
    club.discord.log.clear()
    assert await club.ask(club.ann, "hi", club.general)
    assert not [request for request in club.discord.log if "members" in request.route]
