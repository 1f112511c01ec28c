"""A desk in a text channel, where the bot must tell new questions, their further parts and mere talk apart."""

from datetime import timedelta

import pytest

from parlour.conversations.question import Question
from parlour.helpdesk.bursts import PAUSE_SECONDS, Bursts
from parlour.helpdesk.small_talk import is_small_talk
from parlour.policy.caller import Caller
from tests.helpdesk.test_posts import BUTTONS
from tests.rig.waiting import until


@pytest.fixture
async def desk(unopened):
    await unopened.start_bot()
    await unopened.open_desk(unopened.general)
    return unopened


@pytest.fixture
def far_apart(monkeypatch):
    """Every pause is too long for two messages to be one question."""
    monkeypatch.setattr("parlour.helpdesk.bursts.PAUSE_SECONDS", -1)


async def send(desk, text, user=None, **options):
    """The message, once the bot has dealt with it."""
    message = await desk.say(user or desk.ann, text, desk.general, mention=False, **options)
    await desk.idle()
    return message


async def edit(desk, message, text):
    await desk.edit(message, text)
    await desk.idle()


def titles(desk):
    return [thread.name for thread in desk.threads_of(desk.general)]


def links_to(desk, message):
    [thread] = desk.threads_of(desk.general)
    return [each for each in desk.said_in(thread) if each.text.endswith(f"/{desk.general.id}/{message.id}")]


async def test_each_question_gets_one_thread(desk):
    question = await desk.say(desk.ann, "How long do refunds take?", desk.general, mention=False)
    await desk.duplicate(question)
    await send(desk, "good point", desk.bob, reply_to=question)
    [thread] = desk.threads_of(desk.general)
    assert thread.name == "How long do refunds take?"
    assert [answer.buttons for answer in desk.said_in(thread)] == [BUTTONS]
    assert not desk.said_in(desk.general)
    assert [call.last_user_text.count("How long do refunds take?") for call in desk.model.calls] == [1]
    assert await desk.write(desk.ann, "And delivery?", thread)
    await desk.push(desk.ann, thread, "Ask a human")
    assert desk.discord.pings == [desk.staff.mention]


@pytest.mark.parametrize(
    "text",
    [
        *("thanks", "Thank you so much for the help!", "👍", "+1", "Vielen Dank", "ありがとうございます！", "hi all"),
        *("quick question", "hey guys, I have a question", "anyone here?", "hello?", "?", "Can I ask a question?"),
        *("nvm fixed it", "never mind, it works now", "Kurze Frage", "¿Hay alguien aquí?", "質問です", "解決しました"),
        *("Good evening", "good afternoon all", "Guten Abend", "Thanks in advance", "thanks bot", "Thanks a ton"),
        *("that worked", "works now", "Thanks, it's working now", "Thanks, appreciate it"),
    ],
)
def test_a_message_that_asks_nothing_is_small_talk(text):
    assert is_small_talk(Question(text))


@pytest.mark.parametrize(
    "text",
    [
        *("login broken", "help", "help please", "thanks, but it fails", "404", "404?", "返金", "it works?"),
        *("quick question: refunds?", "anyone here use Linux?", "not fixed", "fixed?", "nvm install fails"),
        *("bot not working", "nothing works", "it worked before", "is the bot working", "bot working?"),
    ],
)
def test_a_short_question_is_not_small_talk(text):
    assert not is_small_talk(Question(text))


async def test_small_talk_and_talk_among_people_get_no_thread(desk):
    to_bob = await send(desk, f"{desk.bob.mention} try a restart")
    await send(desk, "or a new cable", reply_to=to_bob)
    for text in ("anyone here?", "login broken", "thanks", f"{desk.bob.mention} did it work?"):
        await send(desk, text)
    assert titles(desk) == ["login broken"]
    assert len(desk.model.calls) == 1


async def test_staff_get_a_thread_only_for_a_question(desk):
    for text in ("Maintenance tonight at 8.", "Refunds?", "I mean for gifts"):
        await send(desk, text, desk.sam)
    assert titles(desk) == ["Refunds?"]
    assert "for gifts" in desk.model.calls[-1].prompt


@pytest.mark.parametrize("is_at_once", [True, False])
async def test_a_question_in_several_messages_is_one_post_with_one_ping(desk, is_at_once):
    desk.hand_over("not_in_documents")
    receipt = [desk.file("receipt.txt", b"order 4711")]
    for text, files in [("I have a problem with my order", None), ("the refund never came", None), ("", receipt)]:
        last = await desk.say(desk.ann, text, desk.general, mention=False, attachments=files)
        if not is_at_once:
            await desk.idle()
    await desk.idle()
    await until(lambda: desk.discord.pings and links_to(desk, last))
    assert desk.discord.pings == [desk.staff.mention]
    for part in ("a problem with my order", "the refund never came", "order 4711"):
        assert part in desk.model.calls[-1].prompt


async def test_a_joined_message_that_is_delivered_twice_counts_once(desk):
    await send(desk, "Refunds?")
    joined = await send(desk, "For gifts")
    await desk.duplicate(joined)
    await desk.idle()
    assert len(desk.model.calls) == 2
    assert len(links_to(desk, joined)) == 1


async def test_each_member_has_their_own_post(desk):
    await send(desk, "Refunds?")
    await send(desk, "Delivery?", desk.bob)
    await send(desk, "For gifts")
    assert titles(desk) == ["Refunds?", "Delivery?"]
    assert "Delivery?" not in desk.model.calls[-1].prompt


async def test_the_pause_counts_from_the_latest_message_of_a_post(desk):
    question = await send(desk, "Refunds?")
    post = await desk.bot.app.desks.post(question.id)
    ann = Caller(id=desk.ann.id, name="ann", channel_id=desk.general.id)
    bursts = Bursts(desk.bot.app.database)
    later = post.created_at + 1.5 * PAUSE_SECONDS
    assert not await bursts.under_way(ann, later)
    bursts.note(post, question.id + 1, post.created_at + PAUSE_SECONDS)
    assert await bursts.under_way(ann, later)


async def test_after_a_pause_only_a_reply_joins_a_post(desk, far_apart):
    question = await send(desk, "Refunds?")
    await send(desk, "Delivery?")
    await desk.archive(desk.discord.channels[question.id])
    reply = await send(desk, "I paid by voucher", reply_to=question)
    await desk.start_bot()
    await send(desk, "Last May", reply_to=reply)
    assert titles(desk) == ["Refunds?", "Delivery?"]
    assert [text for _role, text in desk.model.calls[-1].turns].count("ok") == 2
    assert "Last May" in desk.model.calls[-1].last_user_text


async def test_a_question_that_replies_to_ones_own_greeting_opens_a_post(desk):
    await send(desk, "Refunds?", reply_to=await send(desk, "hi"))
    assert titles(desk) == ["Refunds?"]


async def test_a_greeting_that_is_edited_into_a_question_is_answered(desk):
    message = await send(desk, "hi")
    await edit(desk, message, "hi all")
    assert not titles(desk)
    await edit(desk, message, "Delivery?")
    await send(desk, "To Spain")
    assert titles(desk) == ["Delivery?"]
    assert len(desk.model.calls) == 2


async def test_an_edit_to_an_old_message_opens_no_post(desk, monkeypatch):
    monkeypatch.setattr("parlour.discord.helpdesk.text_channels.EDITED_WITHIN", timedelta(seconds=-1))
    await edit(desk, await send(desk, "hi"), "Delivery?")
    assert not titles(desk)


async def test_a_joined_message_can_be_edited_and_deleted_after_a_restart(desk):
    await send(desk, "Refunds?")
    joined = await send(desk, "I paid by card")
    await desk.start_bot()
    await edit(desk, joined, "I paid by voucher")
    assert "by voucher" in desk.model.calls[-1].prompt
    assert "by card" not in desk.model.calls[-1].prompt
    await desk.delete(joined)
    await desk.idle()
    await send(desk, "Last May")
    assert "I paid" not in desk.model.calls[-1].prompt
    assert titles(desk) == ["Refunds?"]


@pytest.mark.parametrize("ending", ["solved", "locked", "question deleted", "thread deleted"])
async def test_after_a_post_has_ended_the_next_question_opens_another(desk, ending):
    question = await send(desk, "Refunds?")
    thread = desk.discord.channels[question.id]
    endings = {
        "solved": lambda: desk.push(desk.ann, thread, "Solved"),
        "locked": lambda: desk.archive(thread, locked=True),
        "question deleted": lambda: desk.delete(question),
        "thread deleted": lambda: desk.delete(thread),
    }
    await endings[ending]()
    await desk.idle()
    await send(desk, "thanks", reply_to=None if question.deleted else question)
    assert len(desk.model.calls) == 1
    await send(desk, "Delivery?")
    assert titles(desk)[-1] == "Delivery?"


@pytest.mark.parametrize("has_staff_written", [True, False])
async def test_a_post_that_is_left_to_people_gets_only_a_link_to_a_further_message(desk, has_staff_written):
    thread = desk.discord.channels[(await send(desk, "Refunds?")).id]
    if has_staff_written:
        await desk.write(desk.sam, "Let me look", thread)
    else:
        await desk.push(desk.ann, thread, "Ask a human")
    joined = await send(desk, "It was a gift")
    await until(lambda: links_to(desk, joined))
    assert len(desk.model.calls) == 1
    await desk.ask(desk.ann, "What do you think?", desk.general)
    assert len(desk.model.calls) == 2
    assert titles(desk) == ["Refunds?"]


async def test_a_question_counts_once_against_the_rate(unopened, far_apart):
    desk = await unopened.start_bot(limits={"messagesPerMinute": 3})
    await desk.open_desk(desk.general)
    await send(desk, "For gifts", reply_to=await send(desk, "Refunds?"))
    await send(desk, "Delivery?")
    assert len(desk.model.calls) == 3
    assert "limit of 3 messages" in (await desk.write(desk.ann, "Gifts?", desk.general)).text
    assert titles(desk) == ["Refunds?", "Delivery?"]


async def test_a_deleted_question_leaves_the_name_of_its_thread(desk):
    question = await send(desk, "Where is order 4711?")
    await desk.delete(question)
    await desk.idle()
    [title] = titles(desk)
    assert "4711" not in title
