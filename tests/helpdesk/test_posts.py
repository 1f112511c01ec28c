import asyncio
import time

from parlour.storage import guilds
from parlour.storage.tables import conversations
from tests.bot.test_access import set_rules
from tests.bot.test_privacy import delete, exported, tables_holding, unpacked
from tests.rig.waiting import until

BUTTONS = ["Solved", "Ask a human", "Retry"]


async def test_a_new_post_is_answered_from_its_title_tags_text_files_and_the_documents(shop):
    shop.reply("Ten days [1].")
    files = [shop.file("order.txt", b"order 4711")]
    post = await shop.new_post("Refund", "How long must I wait?", tags=[shop.billing], attachments=files)
    [answer] = shop.said_in(post)
    for part in (
        "You are a poet.",
        "Refund\n\nHow long must I wait?",
        "Billing",
        "order 4711",
        "Refunds take ten days",
    ):
        assert part in shop.model.calls[0].prompt
    assert "shared conversation" in answer.text
    assert "(<https://shop.example/docs/shop.md#refunds>)" in answer.text
    assert answer.buttons == BUTTONS
    assert post.name == "Refund"


async def test_a_post_is_one_conversation_that_outlasts_a_pause_and_a_restart(shop):
    await shop.ask(shop.ann, "my secret", shop.general)
    post = await shop.new_post()
    long_ago = conversations.update().values(updated_at=time.time() - 90 * 86_400)
    await shop.bot.app.database.write(lambda connection: connection.execute(long_ago))
    await shop.start_bot()
    answer = await shop.write(shop.ann, "And for gifts?", post)
    assert answer.text == "ok"
    await shop.ask(shop.bob, "Same here", post)
    prompt = shop.model.calls[-1].prompt
    assert "How long do they take?" in prompt
    assert "And for gifts?" in prompt
    assert "my secret" not in prompt


async def test_a_message_right_after_the_first_is_not_lost(shop):
    first = await shop.post(shop.ann, shop.forum, "Refunds", "How long?", mention=False)
    await shop.write(shop.ann, "It was a gift", first.channel)
    assert "It was a gift" in shop.model.calls[-1].prompt
    assert "How long?" in shop.model.calls[-1].prompt


async def test_once_someone_else_writes_it_speaks_only_when_mentioned_and_knows_what_was_said(shop):
    post = await shop.new_post()
    assert not await shop.write(shop.sam, "Try the blue form", post)
    await shop.start_bot()
    assert not await shop.write(shop.ann, "thanks", post)
    assert len(shop.model.calls) == 1
    assert await shop.ask(shop.ann, "Which form?", post)
    assert "Try the blue form" in shop.model.calls[-1].prompt
    assert shop.model.calls[-1].prompt.count("How long do they take?") == 1
    assert not await tables_holding(shop.bot.app.database, "blue form")


async def test_staff_can_reply_to_the_bots_messages_without_calling_it(shop):
    post = await shop.new_post()
    await shop.push(shop.ann, post, "Ask a human")
    answer, hand_over = shop.said_in(post)
    assert not await shop.ask(shop.sam, "On it", reply_to=hand_over)
    assert not await shop.ask(shop.sam, "That is out of date", reply_to=answer, mention=False)
    assert await shop.ask(shop.sam, "Say more", reply_to=answer)


async def test_a_post_gets_none_of_the_posters_instructions(unopened):
    shop = await unopened.start_bot(defaults={"memory": True})
    await shop.open_desk()
    await shop.run(shop.ann, "memory", instructions="Call me Captain")
    await shop.ask(shop.ann, "Hello")
    assert "Captain" in shop.model.calls[-1].prompt
    await shop.new_post()
    assert "Captain" not in shop.model.calls[-1].prompt


async def test_a_character_answers_a_post_with_the_buttons(unopened):
    await unopened.permit(unopened.forum, manage_webhooks=True)
    shop = await unopened.start_bot(defaults={"displayName": "Clerk"})
    await shop.open_desk()
    post = await shop.new_post()
    answer = list(post.messages.values())[-1]
    assert answer.author.name == "Clerk"
    await shop.click(shop.ann, answer, "Ask a human")
    assert shop.discord.pings == [shop.staff.mention]


async def test_an_edit_to_the_post_is_answered_anew_with_its_title(shop):
    post = await shop.new_post()
    shop.reply("Two days.")
    await shop.edit(post.messages[post.id], "I mean delivery")
    await shop.idle()
    assert "Refunds\n\nI mean delivery" in shop.model.calls[-1].prompt
    [answer] = shop.said_in(post)
    assert "Two days." in answer.text
    assert "shared conversation" in answer.text


async def test_without_the_intent_it_answers_the_title_and_says_what_it_cannot_see(unopened):
    unopened.discord.content_intent_granted = False
    shop = await unopened.start_bot()
    assert "Message Content Intent" in (await shop.open_desk()).text
    post = await shop.new_post("How long do refunds take?", "hidden words")
    assert "Refunds take ten days" in shop.model.calls[0].prompt
    assert "only its title" in shop.said_in(post)[0].text
    assert "Mention me" in (await shop.write(shop.ann, "more hidden words", post)).text
    assert not await shop.write(shop.sam, "hidden advice", post)
    assert "only the messages here that mention me" in (await shop.ask(shop.ann, "It was a gift", post)).text
    assert len(shop.model.calls) == 2


async def test_a_blocked_members_post_costs_nothing_and_pings_nobody(shop):
    await shop.open_desk(shop.general)
    earlier = await shop.new_post()
    rules = await shop.bot.app.database.read(guilds.settings, shop.server.id)
    await set_rules(shop, **rules, blocked_members=[shop.ann.id])
    assert not shop.said_in(await shop.new_post())
    assert not await shop.write(shop.ann, "Refunds?", shop.general)
    assert "not given you access" in (await shop.push(shop.ann, earlier, "Ask a human")).text
    assert len(shop.model.calls) == 1
    assert not shop.discord.pings


async def test_a_server_that_is_no_longer_served_costs_nothing_and_pings_nobody(shop):
    earlier = await shop.new_post()
    shop.server.outsiders.add(shop.discord.owner)
    await shop.start_bot()
    assert not shop.said_in(await shop.new_post())
    await shop.write(shop.ann, "Hello?", earlier)
    assert len(shop.model.calls) == 1
    assert not shop.discord.pings


async def test_an_older_post_joins_at_a_mention_and_stays_quiet(unopened):
    shop = await unopened.start_bot()
    post = await shop.new_post()
    await shop.open_desk()
    assert not await shop.write(shop.ann, "Anyone?", post)
    assert (await shop.ask(shop.ann, "You then", post)).buttons == BUTTONS
    assert not await shop.write(shop.ann, "thanks", post)


async def test_a_post_made_while_the_bot_was_down_is_answered_unless_someone_has_replied(shop):
    await shop.shut()
    helped = await shop.post(shop.bob, shop.forum, "Delivery", "When?", mention=False)
    await shop.say(shop.sam, "Soon", helped.channel, mention=False)
    waiting = await shop.post(shop.ann, shop.forum, "Refunds", "When?", mention=False)
    await shop.start_bot()
    await until(lambda: shop.answers(waiting))
    await shop.idle()
    assert len(shop.model.calls) == 1


async def test_posts_whose_answers_failed_do_not_crowd_out_one_that_was_missed(shop, monkeypatch):
    monkeypatch.setattr("parlour.discord.helpdesk.catching_up.MAX_MISSED_POSTS", 1)
    script = shop.model.script
    await shop.shut()
    missed = await shop.post(shop.ann, shop.forum, "Refunds", "When?", mention=False)
    shop.discord.fail(f"GET /channels/{missed.channel.id}/messages", 403)
    await shop.start_bot()
    shop.reply()
    await shop.new_post(user=shop.bob)
    assert not shop.answers(missed)
    shop.model.script = script
    await shop.start_bot()
    await until(lambda: shop.answers(missed))


async def test_it_steps_back_for_someone_who_wrote_while_it_was_down(shop):
    post = await shop.new_post()
    await shop.shut()
    await shop.say(shop.sam, "Ten days", post, mention=False)
    await shop.start_bot()
    async with asyncio.timeout(5):
        while not (await shop.bot.app.desks.post(post.id)).is_quiet:
            await asyncio.sleep(0.01)
    assert not await shop.write(shop.ann, "thanks", post)


async def test_a_post_is_in_its_posters_export_and_stays_quiet_after_their_deletion(shop):
    post = await shop.new_post()
    assert "help_posts" in str(unpacked(await exported(shop, shop.ann)))
    await delete(shop, shop.ann)
    assert (await shop.bot.app.desks.post(post.id)).poster_id is None
    assert not await shop.write(shop.ann, "Hello?", post)


async def test_after_closing_its_posts_need_a_mention_and_have_no_buttons(shop):
    post = await shop.new_post()
    await shop.run(shop.admin, "helpdesk close", channel=shop.forum)
    assert not await shop.write(shop.ann, "Hello?", post)
    assert not shop.said_in(await shop.new_post())
    assert "closed" in (await shop.push(shop.ann, post, "Ask a human")).text
    assert "Solved" not in (await shop.ask(shop.ann, "Hello?", post)).buttons
