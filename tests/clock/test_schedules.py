"""/schedule, and the posts that come of it."""

import asyncio
import time

import pytest

from parlour.clock.scheduled_posts import NOTHING
from parlour.policy.budgets import today
from parlour.storage import ledger
from parlour.storage.clock import alarms
from parlour.storage.memory import memory_settings
from tests.bot import admin_steps
from tests.bot.test_access import set_rules
from tests.rig.permissions import BITS
from tests.rig.waiting import until
from tests.web.scripts import script
from tests.web.site import Site

TOOLS = '''
from parlour import tool

@tool(approval=True)
def refund() -> str:
    """Refunds."""
    return "done"

@tool
def order() -> str:
    """Orders."""
    return "done"
'''


async def add(club, when="every 2 hours", prompt="Tell a joke", user=None, **options):
    return await club.slash(user or club.admin, "schedule add", club.general, when=when, prompt=prompt, **options)


async def with_log(club):
    """A log channel."""
    log = club.channel(club.server, "log")
    await club.announce(log)
    await set_rules(club, log_channel=log.id)
    club.log = log
    return log


async def run(club, **options):
    return await club.ring(alarms.schedules, **options)


async def test_an_agent_posts_on_the_servers_budget(club):
    assert "every 2 hours" in (await add(club, agent="poet")).text
    for _ in range(2):
        club.reply("A verse for @everyone")
        [post] = await run(club)
        assert (post.channel, post.text, post.buttons) == (club.general, "A verse for @everyone", [])
    assert club.prompt.startswith("You are a poet.")
    assert club.sent[-1].endswith("Tell a joke")
    accounts = [f"guild:{club.server.id}", f"user:{club.admin.id}"]
    totals = await club.bot.app.database.read(ledger.totals, today(), accounts)
    assert [bool(account in totals and totals[account].tokens) for account in accounts] == [True, False]


async def test_a_character_posts_under_its_own_name(stage):
    stage.server.everyone.permissions |= BITS["manage_webhooks"]
    club = await stage.open(models={"poet": {"displayName": "Byron"}})
    await add(club, agent="poet")
    [post] = await run(club)
    assert post.webhook


@pytest.mark.parametrize("answer", ["", f"{NOTHING}."])
async def test_it_stays_quiet_when_the_agent_has_nothing_to_say(club, answer):
    await add(club)
    club.reply(answer)
    assert not await run(club)


async def test_a_digest_gets_only_new_talk_and_costs_nothing_without_any(club):
    await add(club, prompt="Sum up", digest=True)
    assert not await run(club)
    assert not club.model.calls
    await club.say(club.ann, "the picnic is on Sunday", club.general, mention=False)
    assert len(await run(club)) == 1
    assert "the picnic is on Sunday" in club.sent[-1]
    assert not await run(club)
    await club.say(club.bob, "bring plates", club.general, mention=False)
    await run(club)
    assert "bring plates" in club.sent[-1] and "picnic" not in club.sent[-1]
    assert len(club.model.calls) == 2


async def test_a_digest_opens_the_links_that_members_wrote_and_not_the_bots(stage):
    async with Site() as site:
        club = await stage.open(defaults={"links": True}, web={"allowHosts": [site.host]})
        members, bots, tasks = (site.put(path, "<p>Words.</p>") for path in ("/member", "/bot", "/task"))
        await add(club, prompt=f"Sum up, as {tasks} says", digest=True)
        club.reply(f"See {bots} and {tasks}")
        await club.ask(club.ann, "Hello", club.general)
        await club.say(club.bob, f"Read {members}", club.general, mention=False)
        script(club.model, [("read_page", {"url": members}), ("read_page", {"url": bots})])
        await run(club)
        assert site.paths == ["/task", "/member"]


@pytest.mark.parametrize(("digest", "offered"), [(False, ["order", "server_info"]), (True, ["server_info"])])
async def test_it_gets_no_tool_that_needs_approval_and_nothing_of_its_authors(stage, digest, offered):
    tools = ["refund", "order", "server_info", "set_reminder"]
    club = await stage.open({"tools.py": TOOLS}, toolModules=["tools.py"], defaults={"tools": tools, "memory": True})
    await club.bot.app.database.write(memory_settings.put, club.admin.id, instructions="Call me captain")
    await add(club, digest=digest)
    await club.say(club.ann, "hello", club.general, mention=False)
    await run(club)
    [call] = club.model.calls
    assert [tool.get("function", tool)["name"] for tool in call.body["tools"]] == offered
    assert "captain" not in str(call.turns)


async def test_a_missed_series_posts_once_and_says_that_it_is_late(club):
    await add(club)
    [post] = await run(club, seconds_ago=86_400)
    assert "late" in post.text


async def lose_rights(club):
    club.admin.admin = False


OBSTACLES = {
    "Its channel is gone": lambda club: club.delete(club.general),
    "I may not post": lambda club: club.permit(club.general, send_messages=False),
    "Its author lacks Manage Server": lose_rights,
    "Its agent is no longer available": lambda club: set_rules(club, hidden_agents=["poet"], log_channel=club.log.id),
}


@pytest.mark.parametrize("reason", OBSTACLES)
async def test_it_pauses_and_says_why_in_the_log_channel(club, reason):
    await add(club, agent="poet")
    log = await with_log(club)
    await OBSTACLES[reason](club)
    await club.idle()
    [warning] = await run(club)
    assert warning.channel is log
    assert reason in warning.text
    assert not club.model.calls


async def test_a_paused_schedule_can_be_resumed_and_deleted(club):
    await add(club)
    await club.permit(club.general, send_messages=False)
    await club.idle()
    await run(club)
    await club.permit(club.general, send_messages=True)
    listed = (await club.slash(club.admin, "schedule list", club.general)).message
    assert "Paused" in listed.text
    await club.choose(club.admin, listed, ["1"], "Resume a schedule")
    await club.idle()
    [row] = await club.rows(alarms.schedules)
    assert row.wake_at and not row.paused_for
    assert "Deleted" in (await club.slash(club.admin, "schedule remove", club.general, schedule=row.id)).text
    assert not await club.rows(alarms.schedules)


async def test_a_spent_budget_skips_one_post_and_tells_the_admins(stage):
    club = await stage.open(limits={"guildTokensPerDay": 10})
    await add(club)
    log = await with_log(club)
    told = await run(club)
    assert {message.channel for message in told} == {log}
    assert any("skipped" in message.text and "budget" in message.text for message in told)
    assert not club.model.calls
    assert not (await club.rows(alarms.schedules))[0].paused_for


async def test_only_this_servers_admins_manage_its_schedules(stage):
    elsewhere = stage.channel(stage.guild("other"), "general")
    club = await stage.open()
    assert "Manage Server" in (await add(club, user=club.ann)).text
    assert "once in 60 minutes" in (await add(club, when="every 30 minutes")).text
    await add(club)
    assert "no such schedule" in (await club.slash(club.admin, "schedule remove", elsewhere, schedule=1)).text
    assert len(await club.rows(alarms.schedules)) == 1


async def test_it_pauses_when_the_servers_own_agent_is_deleted_though_another_takes_its_name(club):
    await admin_steps.create(club, "pirate")
    await add(club, agent="pirate")
    await run(club)
    assert club.prompt.startswith("You are a pirate.")
    asked = await admin_steps.run(club, "agents delete", agent="pirate")
    await club.click(club.admin, asked.message, asked.buttons[0])
    await admin_steps.create(club, "pirate")
    assert not await run(club)
    assert (await club.rows(alarms.schedules))[0].paused_for == "agent"


async def cut_off(club, calls, **config):
    """Restarts the bot once the model has had so many calls."""
    await until(lambda: len(club.model.calls) == calls)
    await club.bot.close()
    await club.open(**config)


async def make_due(club):
    [row] = await club.rows(alarms.schedules)
    await club.bot.app.schedule_ticker.update(row, due_at=time.time(), wake_at=time.time())


async def test_a_post_that_is_cut_off_is_reported_and_not_paid_for_again(club):
    await add(club)
    log = await with_log(club)
    club.reply("half a ", stall=True)
    await make_due(club)
    await cut_off(club, 1)
    await until(lambda: any("interrupted" in message.text for message in log.messages.values()))
    await until(lambda: not club.bot.app.schedule_ticker._running_ids)
    assert (await club.rows(alarms.schedules))[0].wake_at > time.time() + 3600
    assert len(club.model.calls) == 1


async def test_a_schedule_that_is_deleted_while_its_agent_writes_posts_nothing(club):
    await add(club)
    gate = asyncio.Event()
    club.reply("A ", "joke", gate=gate)
    await make_due(club)
    await until(lambda: club.model.calls)
    await club.slash(club.admin, "schedule remove", club.general, schedule=1)
    gate.set()
    await until(lambda: not club.bot.app.schedule_ticker._running_ids)
    assert not club.posted


async def test_a_hidden_default_is_passed_over_and_a_hidden_agent_is_called_so(club):
    assert "Added" in (await add(club)).text
    await set_rules(club, hidden_agents=["helper"])
    assert "⚠️ Its agent is no longer available" in (await admin_steps.run(club, "schedule list")).text
    assert "`helper` is hidden from members" in (await add(club, agent="helper")).text
    assert "Added" in (await add(club)).text
    await run(club)
    assert club.prompt.startswith("You are a poet.")


async def test_a_schedule_in_a_thread_takes_the_agent_of_its_channel(stage):
    lounge = stage.channel(stage.server, "lounge")
    club = await stage.open()
    await set_rules(club, channel_agents={str(lounge.id): "poet"})
    await add(club, channel=await club.thread(club.ann, lounge, "verses"))
    assert "poet" in (await admin_steps.run(club, "schedule list")).text
