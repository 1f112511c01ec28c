"""Notes, reminders and help posts, when they meet Retry, another agent, a link or a shared thread."""

import json

import pytest

from parlour.storage.clock import alarms
from tests.characters.test_guests import ask_another
from tests.helpdesk.conftest import shop, unopened  # noqa: F401
from tests.memory.steps import call_tools
from tests.rig.model_server import Reply
from tests.rig.permissions import BITS
from tests.rig.waiting import until
from tests.web.site import Site

REMINDER = ("set_reminder", {"when": "in 1 hour", "what": "tea"})


@pytest.fixture
async def club(stage):
    return await stage.open(models={"helper": {"tools": ["set_reminder"], "memory": True}})


async def test_another_agents_answer_shows_what_the_first_one_saved(club):
    call_tools(club, REMINDER, ("remember", {"note": "Likes tea"}))
    answer = await club.ask(club.ann, "remind me, and remember", club.general)
    club.reply("verse")
    await ask_another(club, answer, "poet")
    assert "Reminder set" in answer.text and "Noted: Likes tea" in answer.text
    assert "Likes tea" not in club.model.calls[-1].prompt
    await club.click(club.ann, answer, "Cancel reminder")
    assert not await club.bot.app.database.read(alarms.find, alarms.reminders)


async def test_a_reminder_shows_once_whether_or_not_the_new_answer_sets_it_again(club):
    call_tools(club, REMINDER)
    answer = await club.ask(club.ann, "remind me")
    await club.click(club.ann, answer, "Retry")
    await club.click(club.ann, answer, answer.buttons[0])
    assert answer.text.count("Reminder set") == 1
    club.reply("Fine")
    await club.edit(club.question, "never mind")
    await club.idle()
    assert answer.text.startswith("Fine") and answer.text.count("Reminder set") == 1


async def test_a_retry_that_is_called_off_leaves_the_receipts_button(club):
    call_tools(club, REMINDER)
    answer = await club.ask(club.ann, "remind me")
    await club.click(club.ann, answer, "Retry")
    await club.click(club.ann, answer, "Cancel")
    assert answer.buttons == ["Retry", "Another agent", "Cancel reminder"]


async def test_continue_leaves_the_receipts_button(club):
    replies = [Reply([], tool_calls=[REMINDER]), Reply(["Half"], finish_reason="length"), Reply([" more"])]
    club.model.script = lambda call: replies.pop(0)
    answer = await club.ask(club.ann, "remind me")
    await club.click(club.ann, answer, "Continue")
    await until(lambda: answer.buttons == ["Cancel reminder"])
    await club.click(club.ann, answer, "Cancel reminder")
    assert not await club.bot.app.database.read(alarms.find, alarms.reminders)


async def test_a_character_can_tell_another_characters_words_from_its_own(stage):
    stage.server.everyone.permissions |= BITS["manage_webhooks"]
    byron = {"displayName": "Byron", "answersToName": True}
    club = await stage.open(models={"poet": byron, "helper": {"displayName": "Mira", "channelMessages": 5}})
    club.reply("A verse")
    await club.ask(club.ann, "Byron, a poem", club.general, mention=False)
    await club.ask(club.bob, "Is it good?", club.general)
    assert 'in the role of "Byron": "A verse"' in club.model.calls[-1].prompt


async def test_an_agent_with_memory_is_told_that_a_shared_thread_has_none(club):
    await club.slash(club.ann, "new", club.general, thread=True)
    await club.ask(club.ann, "remember that I am tall", club.server.channels[-1])
    assert "cannot keep notes here" in club.model.calls[-1].prompt


async def test_a_desk_that_has_read_a_page_hands_over_without_confirm(shop):  # noqa: F811
    async with Site() as site:
        await shop.start_bot(defaults={"links": True}, web={"allowHosts": [site.host]})
        shop.hand_over("not_in_documents")
        await shop.new_post("Error", f"See {site.put('/log', 'Error 42', 'text/plain')}")
    await until(lambda: shop.discord.pings)
    assert "Error 42" in shop.model.calls[-1].prompt


async def test_a_help_post_keeps_its_desks_agent(shop):  # noqa: F811
    post = await shop.new_post()
    assert "its own agent" in (await shop.slash(shop.ann, "agent", post, name="helper")).text
    await shop.write(shop.ann, "And by card?", post)
    assert shop.prompt.startswith("You are a poet.")


async def test_a_desks_text_channel_offers_no_switch_that_would_not_hold(shop):  # noqa: F811
    await shop.open_desk(shop.general)
    assert "its own agent" in (await shop.run(shop.ann, "agent", name="helper")).text


async def test_the_draft_of_what_people_solved_leaves_out_what_was_said_to_the_bot(shop):  # noqa: F811
    post = await shop.new_post()
    shop.hand_over("person_wanted")
    await shop.write(shop.ann, "bot please stop", post)
    await shop.write(shop.sam, "Twelve days", post)
    await shop.push(shop.ann, post, "Solved")
    assert 'Answer:\\n\\nTwelve days"' in json.dumps((await shop.push(shop.sam, post, "Add to documents")).modal)
