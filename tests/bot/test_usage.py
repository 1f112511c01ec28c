import csv
import io

import pytest
from PIL import Image

from parlour.discord.ui import chart
from parlour.policy.budgets import today
from parlour.storage import ledger
from parlour.usage import Usage
from tests.bot.test_access import PRIVATE, set_rules
from tests.bot.test_budgets import reported, spend
from tests.rig.waiting import until


async def record(club, user_id, name, agent, used, *, days_ago=0, server=None, nanos=0):
    guild_id = (server or club.server).id
    await club.bot.app.database.write(ledger.record, today() - days_ago, guild_id, user_id, name, agent, used, nanos)


async def press_for(club, label):
    panel = await club.slash(club.admin, "usage", club.general)
    return await club.click(club.admin, panel.message, label)


def rows_of(interaction):
    [data] = interaction.files.values()
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


async def test_a_member_sees_their_own_use_and_what_is_left_and_nobody_elses(club):
    await club.ask(club.ann, "hi", club.general)
    used = reported(club)
    await club.ask(club.bob, "hello", club.general)
    await record(club, club.ann.id, "ann", "helper", Usage(1000), days_ago=3, server=club.guild("other"))
    for channel in (club.general, None):
        shown = await club.slash(club.ann, "usage", channel)
        assert f"{used} of 1,000,000 tokens" in shown.text
        assert f"**{1_000_000 - used:,}** tokens left" in shown.text
        assert f"everywhere: {1000 + used:,} tokens" in shown.text
        assert shown.message.ephemeral
        assert not shown.buttons
        assert "server" not in shown.text


async def test_what_is_left_follows_the_tightest_budget(stage):
    club = await stage.open(limits={"guildTokensPerDay": 7000})
    await set_rules(club, member_tokens={str(club.ann.id): 5000})
    assert "**5,000** tokens left" in (await club.slash(club.ann, "usage", club.general)).text
    assert "**7,000** tokens left" in (await club.slash(club.bob, "usage", club.general)).text


async def test_without_limits_nothing_is_said_to_be_left(stage):
    club = await stage.open(limits=dict.fromkeys(["userTokensPerDay", "guildTokensPerDay", "totalTokensPerDay"]))
    shown = await club.slash(club.admin, "usage", club.general)
    assert "0 tokens" in shown.text
    assert "left" not in shown.text


async def test_a_stranger_has_no_usage(club):
    club.server.outsiders.add(club.ann)
    assert PRIVATE in (await club.slash(club.ann, "usage")).text


async def test_an_admin_sees_this_server_by_day_agent_and_member(database_url, stage):
    stage.database_url = database_url
    club = await stage.open()
    await record(club, club.ann.id, "ann", "poet", Usage(3000, 1000, cached=1500), nanos=1_250_000_000)
    await record(club, club.bob.id, "bob", "helper", Usage(7000, 1000, cached=1000), days_ago=2)
    await record(club, club.bob.id, "bob", "helper", Usage(10**6), days_ago=30)
    await record(club, club.bob.id, "bob", "foreign", Usage(10**6), server=club.guild("other"))
    text = (await club.slash(club.admin, "usage", club.general)).text
    assert "**12,000** tokens · **2** calls · **25%** of input from cache · **$1.25**" in text
    assert "1. helper · 8k\n2. poet · 4k" in text
    assert "Members today\n1. ann · 4k" in text

    drawn = await press_for(club, "Chart")
    assert "1. bob · 8k\n2. ann · 4k" in drawn.text
    assert Image.open(io.BytesIO(drawn.files["usage.png"])).width == chart.WIDTH
    assert drawn.message.ephemeral
    rows = rows_of(await press_for(club, "CSV"))
    assert [(row["kind"], row["name"], row["input_tokens"], row["cached_tokens"]) for row in rows] == [
        ("agent", "poet", "3000", "1500"),
        ("member", "ann", "3000", "1500"),
        ("agent", "helper", "7000", "1000"),
        ("member", "bob", "7000", "1000"),
    ]


async def test_the_csv_keeps_names_as_text_and_holds_no_conversation(stage):
    names = ["=HYPERLINK(1)", "+1", "-1", "@SUM(A1)", "\t=1", "1e5", 'a";=1,\nb', "李 明"]
    people = [stage.user(name) for name in names]
    club = await stage.open()
    for person in people:
        await club.ask(person, "my secret", club.general)
    await record(club, 0, "", "=cmd", Usage(1))
    rows = rows_of(await press_for(club, "CSV"))
    assert {row["name"] for row in rows} == {"helper", "'=cmd", *(f"'{name}" for name in names[:6]), *names[6:]}
    assert {row["member"] for row in rows} == {"", *(person.mention for person in people)}
    assert "secret" not in str(rows)


async def test_a_csv_past_the_upload_limit_keeps_the_newest_days_and_says_so(club):
    for days_ago in range(30):
        await record(club, club.ann.id, "ann", "helper", Usage(1), days_ago=days_ago)
    club.discord.upload_limit = 1000
    sent = await press_for(club, "CSV")
    assert f"The last {len(rows_of(sent)) // 2} days" in sent.text
    assert "do not fit" in sent.text


@pytest.mark.parametrize("label", ["Chart", "CSV"])
async def test_each_button_checks_again_for_manage_server(stage, label):
    role = stage.role(stage.server, "managers", stage.ann, manage_guild=True)
    club = await stage.open()
    panel = await club.slash(club.ann, "usage", club.general)
    role.members.clear()
    refused = await club.click(club.ann, panel.message, label)
    assert "Only admins" in refused.text
    assert not refused.files


async def test_managing_a_server_without_the_bot_shows_nothing_of_the_admitting_server(club):
    lobby = club.channel(club.guild("foreign", joined=False), "lobby")
    shown = await club.slash(club.admin, "usage", lobby)
    assert "tokens left" in shown.text
    assert not shown.buttons


@pytest.mark.parametrize("tokens", [0, 1, 10**13])
def test_the_chart_is_drawn_at_any_scale_and_for_any_name(tokens):
    bars = [chart.Bar(name, tokens, tokens // 3) for name in ("", "李 明", "a\nb", "W" * 100)]
    assert Image.open(io.BytesIO(chart.draw(bars, bars, []))).format == "PNG"


async def test_admins_and_the_operator_are_told_of_an_assumed_price_with_the_line_to_add(stage):
    club = await stage.open(defaults={"model": "claude-not-yet-listed"})
    await until(lambda: club.bot.app.billing.prices.assumed, 20)
    line = '"prices": {"claude-not-yet-listed": {"input": 15.0, "output": 75.0}}'
    assert line in (await club.slash(club.admin, "usage", club.general)).text
    assert line in (await club.slash(club.discord.owner, "usage")).text
    assert "price" not in (await club.slash(club.ann, "usage", club.general)).text


async def test_a_member_with_tokens_left_is_told_when_the_money_is_running_out(stage):
    club = await stage.open(prices={"rig-model": {"input": 1000}})
    assert "money" not in (await club.slash(club.ann, "usage")).text
    await spend(club, 4500)
    assert "90% of its money" in (await club.slash(club.ann, "usage")).text


async def test_a_count_of_one_is_singular(club):
    for days_ago in (0, 1):
        await record(club, club.ann.id, "ann", "helper", Usage(1), days_ago=days_ago)
    club.discord.upload_limit = 300
    assert "The last day." in (await press_for(club, "CSV")).text


def test_names_in_other_scripts_show_in_the_chart():
    days = [chart.Bar("01-01", 1, 0)]
    pictures = {chart.draw(days, [], [chart.Bar(name, 1, 0)]) for name in ("", "李 明", "Иван", "محمد")}
    assert len(pictures) == 4
