import time

from parlour.storage.helpdesk import help_posts
from parlour.storage.helpdesk.help_posts import Post
from tests.bot.admin_steps import create


def links(report):
    fields = report.message.body["embeds"][0].get("fields", [])
    return {field["name"]: {int(url.rpartition("/")[2]) for url in field["value"].split()} for field in fields}


async def test_settings_shows_a_desk_that_lacks_nothing(shop):
    assert "⚠️" not in (await shop.open_desk(agent=" Poet ")).text
    shown = (await shop.run(shop.admin, "settings")).text
    assert f"**Help desks:** {shop.forum.mention} → `poet` · {shop.staff.mention}" in shown
    assert "⚠️" not in shown


async def test_opening_names_what_is_optional_and_refuses_without_what_is_needed(unopened):
    unopened.staff.mentionable = False
    unopened.forum.tags.clear()
    shop = await unopened.start_bot()
    await shop.permit(shop.forum, manage_threads=False, read_message_history=False)
    opened = (await shop.open_desk(agent="helper")).text
    for lack in ("Manage Threads", "Read Message History", "no tag called Solved", "Mention Everyone", "no documents"):
        assert lack in opened
    assert shop.said_in(await shop.new_post())

    await shop.permit(shop.general, create_public_threads=False)
    assert "cannot work without Create Public Threads" in (await shop.open_desk(shop.general)).text
    assert "@everyone" in (await shop.open_desk(staff=shop.server.everyone)).text
    assert "no agent called" in (await shop.open_desk(agent="nobody")).text
    assert list(await shop.bot.app.desks.of_server(shop.server.id)) == [shop.forum.id]


async def test_each_subcommand_checks_who_runs_it(shop):
    for user in (shop.ann, shop.sam):
        assert "Manage Server" in (await shop.run(user, "helpdesk open", channel=shop.general, agent="poet")).text
        assert "Manage Server" in (await shop.run(user, "helpdesk close", channel=shop.forum)).text
        assert not (await shop.run(user, "helpdesk open", typing_in="agent")).choices
    assert "for admins" in (await shop.run(shop.ann, "helpdesk report")).text
    assert "Left open" in (await shop.run(shop.sam, "helpdesk report")).text
    [registered] = [command for command in shop.discord.commands if command["name"] == "helpdesk"]
    assert not registered["default_member_permissions"]


async def test_a_desk_follows_its_agents_new_name(shop):
    panel = (await create(shop)).message
    await shop.open_desk(agent="pirate")
    await shop.submit(await shop.click(shop.admin, panel, "Edit"), {"name": "captain"})
    await shop.new_post()
    assert "You are a pirate." in shop.model.calls[-1].prompt


async def test_the_report_counts_and_links_what_came_of_each_post(shop):
    by_bot, by_people, handed_over, left_open, deleted = [await shop.new_post() for _number in range(5)]
    unknown = await shop.new_post("Llamas", "Alpacas?")
    await shop.write(shop.ann, "cheers", left_open)
    await shop.write(shop.sam, "Ten days", by_people)
    await shop.push(shop.ann, by_bot, "Solved")
    await shop.push(shop.sam, by_people, "Solved")
    await shop.push(shop.ann, handed_over, "Ask a human")
    await shop.delete(deleted)
    shop.hand_over("not_in_documents")
    near_miss = await shop.new_post("Refunds", "In cash?")

    report = await shop.run(shop.sam, "helpdesk report")
    assert "Solved by the bot: **1**\nSolved by people: **1**\nHanded over: **2**\nLeft open: **2**" in report.text
    assert links(report) == {
        "Handed over": {handed_over.id, near_miss.id},
        "Left open": {left_open.id, unknown.id},
        "The documents had nothing": {unknown.id, near_miss.id},
    }
    assert report.message.ephemeral


async def test_the_report_covers_only_what_its_reader_can_view(shop):
    hidden = shop.channel(shop.server, "private-help", staff_only=True, forum=True)
    await shop.announce(hidden)
    await shop.open_desk(hidden)
    secret = await shop.new_post(user=shop.admin, forum=hidden)
    public = await shop.new_post()
    report = await shop.run(shop.sam, "helpdesk report")
    assert links(report) == {"Left open": {public.id}}
    assert "Left open: **1**" in report.text
    assert links(await shop.run(shop.admin, "helpdesk report")) == {"Left open": {public.id, secret.id}}


async def test_a_long_report_has_pages_and_leaves_out_old_posts(shop):
    for age in range(15):
        post = Post(shop.forum.id + age + 1, shop.server.id, shop.forum.id, shop.ann.id, time.time() - age * 86_400)
        await shop.bot.app.database.write(help_posts.add, post)
    report = await shop.run(shop.sam, "helpdesk report", days=12)
    first_page = links(report)["Left open"]
    await shop.click(shop.sam, report.message, "Next")
    assert len(first_page) == 10
    assert len(first_page | links(report)["Left open"]) == 12
