import asyncio
import json

import pytest

from tests.bot.test_privacy import assert_no_trace, delete, exported, unpacked

FIX = "Rotate the flux gasket"


async def solved_by_sam(shop):
    post = await shop.new_post("Kettle whistles", "My kettle whistles all night")
    await shop.push(shop.ann, post, "Ask a human")
    await shop.write(shop.sam, "Turn the gasket over", post)
    await shop.push(shop.ann, post, "Solved")
    return post


async def add(shop, post, text=f"A kettle whistles? {FIX}."):
    form = await shop.push(shop.sam, post, "Add to documents")
    saved = await shop.submit(form, {"text": text})
    await shop.idle()
    return saved


async def is_found(shop, **options):
    await shop.new_post("Whistling", "Why does my kettle whistle?", shop.bob, **options)
    return FIX in shop.model.calls[-1].prompt


async def test_staff_see_and_edit_the_text_and_the_next_answer_links_to_the_post(shop):
    post = await solved_by_sam(shop)
    draft = json.dumps((await shop.push(shop.sam, post, "Add to documents")).modal)
    assert "Question: My kettle whistles all night\\n\\nAnswer:\\n\\nTurn the gasket over" in draft
    assert not await is_found(shop)
    await add(shop, post)
    shop.reply("Rotate it [1].")
    later = await shop.new_post("Whistling", "Why does my kettle whistle?", shop.bob)
    assert f"[1] Kettle whistles\nA kettle whistles? {FIX}." in shop.model.calls[-1].prompt
    link = f"[Kettle whistles](<https://discord.com/channels/{shop.server.id}/{post.id}>)"
    assert link in shop.said_in(later)[0].text


async def test_the_draft_of_a_post_that_was_not_handed_over_has_the_bots_answer_without_numbers(shop):
    shop.reply("Ten days[1].")
    post = await shop.new_post()
    await shop.write(shop.bob, "Same for me", post)
    await shop.push(shop.ann, post, "Solved")
    assert "Answer:\\n\\nTen days.\\n\\nSame for me" in json.dumps(
        (await shop.push(shop.sam, post, "Add to documents")).modal
    )


async def draft_of(shop, post):
    await shop.push(shop.sam, post, "Solved")
    form = await shop.push(shop.sam, post, "Add to documents")
    return form.modal["components"][1]["component"]["value"].split("\n\n")


async def test_the_draft_has_what_the_poster_added_before_the_hand_over(shop):
    shop.reply("What is the error?")
    post = await shop.new_post("Kettle", "It does not work")
    shop.hand_over("not_in_documents")
    await shop.write(shop.ann, "It shows error [77]", post)
    await shop.write(shop.sam, FIX, post)
    assert await draft_of(shop, post) == ["Question: It does not work", "It shows error [77]", "Answer:", FIX]


async def test_the_draft_loses_citations_but_no_index_in_code(shop):
    shop.reply("Read `sys.argv[1]` first [1].\n```py\nx = a[2]\n```")
    post = await shop.new_post("Kettle", "It whistles")
    assert (await draft_of(shop, post))[2:] == ["Read `sys.argv[1]` first.\n```py\nx = a[2]\n```"]


async def test_the_draft_keeps_the_order_of_the_post(shop):
    shop.reply("Descale it.")
    post = await shop.new_post("Kettle", "It whistles")
    await shop.write(shop.sam, "Which model?", post)
    shop.reply(FIX)
    await shop.ask(shop.ann, "The K2", post)
    assert (await draft_of(shop, post))[2:] == ["Descale it.", "Which model?", "The K2", FIX]


async def test_the_draft_of_a_post_from_before_the_desk_has_its_question(unopened):
    shop = await unopened.start_bot()
    post = await shop.new_post("Kettle", "Kettle whistles all night")
    await shop.open_desk()
    shop.reply(FIX)
    await shop.ask(shop.ann, "Any idea?", post)
    assert await draft_of(shop, post) == ["Question: Kettle whistles all night", "Any idea?", "Answer:", FIX]


async def test_a_match_in_a_long_question_brings_the_answer_too_and_only_once(shop):
    log = "\n".join(f"line {number}: the valve is stuck" for number in range(80))
    await add(shop, await solved_by_sam(shop), f"Question: {log}\n\nAnswer:\n\n## Steps\n\n{FIX}.")
    await shop.new_post("Stuck valve", "What now?", shop.bob)
    assert shop.model.calls[-1].prompt.count(FIX) == 1


async def test_only_staff_add_and_only_that_desk_searches(shop):
    other = shop.channel(shop.server, "other", forum=True)
    await shop.announce(other)
    await shop.open_desk(other)
    post = await solved_by_sam(shop)
    assert "staff" in (await shop.push(shop.ann, post, "Add to documents")).text
    await add(shop, post)
    assert not await is_found(shop, forum=other)
    await shop.slash(shop.bob, "agent", shop.general, name="poet")
    await shop.ask(shop.bob, "Why does my kettle whistle?", shop.general)
    assert FIX not in shop.model.calls[-1].prompt


async def test_a_form_that_is_sent_after_the_role_was_lost_adds_nothing(shop):
    form = await shop.push(shop.sam, await solved_by_sam(shop), "Add to documents")
    shop.staff.members.clear()
    assert "staff" in (await shop.submit(form)).text


@pytest.mark.parametrize("what", ["post", "first message", "forum", "data", "replier", "text"])
async def test_it_goes_with_what_it_came_from(shop, what):
    post = await solved_by_sam(shop)
    await add(shop, post)
    if what == "data":
        await delete(shop, shop.ann)
        assert "cannot be added" in (await shop.push(shop.sam, post, "Add to documents")).text
    elif what == "replier":
        await delete(shop, shop.sam)
    elif what == "text":
        await add(shop, post, "")
    else:
        await shop.delete({"post": post, "first message": post.messages[post.id], "forum": shop.forum}[what])
    await shop.idle()
    assert not await shop.bot.app.solutions.saved_posts(shop.server.id, shop.forum.id)
    await assert_no_trace(shop, FIX)


async def test_it_goes_when_its_post_was_deleted_while_the_bot_was_down(shop):
    post = await solved_by_sam(shop)
    await add(shop, post)
    await shop.shut()
    await shop.delete(post)
    await shop.start_bot()
    async with asyncio.timeout(5):
        while await shop.bot.app.solutions.saved_posts(shop.server.id, shop.forum.id):
            await asyncio.sleep(0.01)
    assert not await is_found(shop)


async def test_it_is_the_data_of_those_who_wrote_it_and_of_nobody_else(shop):
    await add(shop, await solved_by_sam(shop))
    await shop.ask(shop.bob, "hello", shop.general)
    for user in (shop.ann, shop.sam, shop.bob):
        account = unpacked(await exported(shop, user, shop.general))["account.json"].decode()
        assert (FIX in account) == (user is not shop.bob)
    await delete(shop, shop.bob)
    assert await is_found(shop)
