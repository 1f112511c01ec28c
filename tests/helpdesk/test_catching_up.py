"""What a desk makes up for after a restart."""

import time

import pytest

from parlour.storage.helpdesk import help_posts
from parlour.storage.helpdesk.help_posts import HandOver, Post
from tests.rig.waiting import until


async def store_only_the_post(shop):
    """As a kill leaves it that comes just after the post was seen."""
    async with shop.discord.gateway.outage():
        database = shop.bot.app.database
        first = await shop.post(shop.ann, shop.forum, "Refunds", "When?", mention=False)
        await database.write(help_posts.add, Post(first.id, shop.server.id, shop.forum.id, shop.ann.id, time.time()))
        await shop.shut()
    return first


@pytest.mark.parametrize("rule", ["public", "guilds"])
async def test_a_server_that_the_operator_lists_catches_up_too(unopened, rule):
    shop = unopened
    access = {"public": True} if rule == "public" else {"guilds": [shop.server.id]}
    await shop.start_bot(access=access)
    await shop.open_desk()
    handed_over = await shop.new_post()
    await shop.bot.app.database.write(help_posts.hand_over, handed_over.id, HandOver.AGENT)
    await shop.shut()
    waiting = await shop.post(shop.bob, shop.forum, "Delivery", "When?", mention=False)
    await shop.start_bot(access=access)
    await until(lambda: shop.answers(waiting), 5)
    assert shop.discord.pings == [shop.staff.mention]


async def test_a_post_whose_question_was_not_yet_stored_is_answered(shop):
    first = await store_only_the_post(shop)
    await shop.start_bot()
    await until(lambda: shop.answers(first), 5)
    await shop.idle()
    assert len(shop.model.calls) == 1
