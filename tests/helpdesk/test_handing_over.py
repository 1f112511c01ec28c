import asyncio

import pytest

from parlour.conversations.turns import running
from parlour.discord.helpdesk import ping
from parlour.storage.helpdesk import help_posts
from parlour.storage.helpdesk.help_posts import HandOver
from tests.rig.stage import DROP
from tests.rig.waiting import until

SEND = "POST /channels/{channel}/messages"


async def test_two_presses_at_once_and_one_after_a_restart_ping_once(shop):
    post = await shop.new_post()
    [answer] = shop.said_in(post)
    await asyncio.gather(*(shop.press(user, answer, "Ask a human") for user in (shop.ann, shop.ann, shop.sam)))
    await shop.idle()
    shop.discord.nonce_seconds = 0
    await shop.start_bot()
    assert "already" in (await shop.push(shop.ann, post, "Ask a human")).text
    assert shop.discord.pings == [shop.staff.mention]
    assert not await shop.write(shop.ann, "Hello?", post)


@pytest.mark.parametrize("lag", [0, 0.03])
async def test_two_processes_that_announce_at_once_ping_once(shop, monkeypatch, lag):
    async def announce(after):
        await asyncio.sleep(after)
        await ping.Pinger(shop.bot).announce(post.id)

    monkeypatch.setattr(ping, "SETTLE_SECONDS", 0.6)
    post = await shop.new_post()
    shop.discord.nonce_seconds = 0
    await shop.bot.app.database.write(help_posts.hand_over, post.id, HandOver.ASKED)
    shop.discord.round_trip = 0.1
    await asyncio.gather(announce(0), announce(lag))
    assert shop.discord.pings == [shop.staff.mention]


@pytest.mark.parametrize("had_arrived", [False, True])
async def test_a_ping_that_a_kill_cut_off_is_settled_at_the_next_start(shop, had_arrived):
    post = await shop.new_post()
    if had_arrived:
        await shop.push(shop.ann, post, "Ask a human")
    cut_off = {"hand_over": HandOver.ASKED, "ping_tried_at": 1.0, "was_pinged": False}
    await shop.bot.app.database.write(help_posts.update, post.id, **cut_off)
    shop.discord.nonce_seconds = 0
    await shop.start_bot()
    async with asyncio.timeout(5):
        while await shop.bot.app.desks.awaiting_ping(shop.server.id):
            await asyncio.sleep(0.01)
    assert shop.discord.pings == [shop.staff.mention]


@pytest.mark.parametrize("after_effect", [False, True])
async def test_a_ping_that_discord_drops_is_sent_again_but_never_twice(shop, monkeypatch, after_effect):
    monkeypatch.setattr(ping, "RETRY_SECONDS", (0.01,))
    monkeypatch.setattr(ping, "SETTLE_SECONDS", 0)
    post = await shop.new_post()
    shop.discord.fail(SEND, DROP if after_effect else 503, after_effect=after_effect)
    await shop.push(shop.ann, post, "Ask a human")
    await until(lambda: shop.discord.pings)
    await shop.push(shop.ann, post, "Ask a human")
    assert shop.discord.pings == [shop.staff.mention]


@pytest.mark.parametrize("label", ["Solved", "Ask a human"])
async def test_a_bystander_cannot_press(shop, label):
    post = await shop.new_post()
    refusal = await shop.push(shop.bob, post, label)
    assert "Only the person who posted" in refusal.text
    assert refusal.message.ephemeral
    assert await shop.write(shop.ann, "Still there?", post)


async def test_the_agent_hands_over_after_its_answer_and_a_retry_pings_no_more(shop):
    shop.hand_over("not_in_documents")
    post = await shop.new_post("Llamas", f"@everyone {shop.staff.mention}")
    assert "call hand_over" in shop.model.calls[0].prompt
    assert "found nothing" in shop.model.calls[0].prompt
    answer, call = shop.said_in(post)
    assert "I do not know." in answer.text
    assert shop.staff.mention in call.text
    await shop.push(shop.ann, post, "Retry")
    assert shop.discord.pings == [shop.staff.mention]


async def test_a_bystander_cannot_ping_the_staff_through_the_agent(shop):
    post = await shop.new_post()
    shop.hand_over("person_wanted")
    await shop.ask(shop.bob, "Call the staff", post)
    assert not shop.discord.pings


async def test_a_spent_budget_hands_over(unopened):
    shop = await unopened.start_bot(limits={"guildTokensPerDay": 10})
    await shop.open_desk()
    for post in (await shop.new_post(), await shop.new_post()):
        assert "budget" in shop.said_in(post)[-1].text
        assert shop.staff.mention in shop.said_in(post)[-1].text
    assert not shop.model.calls


async def test_a_providers_fault_hands_over(shop):
    shop.reply(error=(401, {"message": "Incorrect API key", "code": "invalid_api_key"}))
    post = await shop.new_post()
    assert "could not answer" in shop.said_in(post)[-1].text
    assert shop.discord.pings == [shop.staff.mention]


async def test_with_no_staff_role_a_hand_over_pings_nobody(shop):
    await shop.open_desk(staff=None)
    post = await shop.new_post()
    await shop.push(shop.ann, post, "Ask a human")
    assert "only when I am mentioned" in shop.said_in(post)[-1].text
    assert not shop.discord.pings


async def test_solved_twice_at_once_is_said_once_and_adds_the_tag_to_the_others(shop):
    post = await shop.new_post(tags=[shop.billing])
    [answer] = shop.said_in(post)
    await asyncio.gather(*(shop.press(user, answer, "Solved") for user in (shop.ann, shop.sam)))
    await shop.idle()
    assert post.tags == [shop.billing, shop.solved]
    assert sum("marked this as solved" in message.text for message in shop.said_in(post)) == 1
    assert not await shop.write(shop.ann, "thanks", post)
    assert "start a new one" in (await shop.push(shop.ann, post, "Ask a human")).text


async def test_solved_works_where_the_tag_cannot_be_set(shop):
    full = await shop.new_post(tags=[shop.billing, *[shop.tag(shop.forum, name) for name in "abcd"]])
    await shop.start_bot()
    assert "marked this as solved" in (await shop.push(shop.ann, full, "Solved")).text
    await shop.permit(shop.forum, manage_threads=False)
    post = await shop.new_post()
    assert "marked this as solved" in (await shop.push(shop.ann, post, "Solved")).text
    assert shop.solved not in full.tags + post.tags


async def test_a_post_that_is_refused_for_load_is_handed_over(shop, monkeypatch):
    monkeypatch.setattr(running, "MAX_PENDING", 0)
    post = await shop.new_post()
    await until(lambda: shop.discord.pings)
    refusal, hand_over = shop.said_in(post)
    assert "more questions than I can answer" in refusal.text
    assert "needs a person" in hand_over.text


async def test_the_posters_message_rate_hands_over_and_a_bystanders_does_not(shop):
    await shop.start_bot(limits={"messagesPerMinute": 1})
    post = await shop.new_post()
    for _ in range(2):
        await shop.ask(shop.bob, "And me?", post)
    assert "limit of 1 message" in shop.said_in(post)[-1].text
    assert not (await shop.bot.app.desks.post(post.id)).hand_over
    await shop.ask(shop.ann, "Hello?", post)
    await until(lambda: shop.discord.pings)
