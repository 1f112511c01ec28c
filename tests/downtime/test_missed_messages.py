"""What members sent or deleted while the bot was down."""

import time
from contextlib import closing
from datetime import timedelta

import pytest

from parlour.discord.cogs import downtime
from parlour.discord.downtime import missed
from parlour.discord.process.gateway import Gateway
from parlour.storage import Database, markers
from tests.bot import admin_steps
from tests.bot.test_privacy import delete
from tests.downtime.conftest import caught_up, come_back, go_down
from tests.rig.waiting import until


def asked(club):
    return [call.last_user_text for call in club.model.calls]


async def test_a_dm_and_a_mention_are_answered_once_and_other_talk_is_not(club):
    await club.ask(club.ann, "hello")
    await club.ask(club.ann, "hello", club.general)
    await go_down(club)
    in_dm = await club.say(club.ann, "anyone there?")
    mention = await club.say(club.bob, "and here?", club.general)
    await club.say(club.ann, "it seems to be down", club.general, mention=False)
    await come_back(club)
    assert [len(club.answers(each)) for each in (in_dm, mention)] == [1, 1]
    assert ["hello", "ok", "anyone there?"] in [[text for _role, text in call.turns[1:]] for call in club.model.calls]
    await go_down(club)
    await come_back(club)
    assert len(club.model.calls) == 4


@pytest.mark.parametrize("is_missed", [True, False])
async def test_a_question_comes_with_the_talk_from_before_the_start(stage, is_missed):
    config = {"models": {"helper": {"channelMessages": 15}}}
    club = await stage.open(**config)
    await club.ask(club.ann, "hello", club.general)
    await go_down(club)
    await club.say(club.bob, "tea is better", club.general, mention=False)
    if is_missed:
        await club.say(club.ann, "is he right?", club.general)
    await come_back(club, **config)
    if not is_missed:
        await club.ask(club.ann, "is he right?", club.general)
    assert "tea is better" in club.model.calls[-1].prompt


async def test_the_talk_from_before_the_start_includes_a_message_that_was_fetched_meanwhile(stage, monkeypatch):
    config = {"models": {"helper": {"channelMessages": 15}}}
    club = await stage.open(**config)
    await club.ask(club.ann, "hello", club.general)
    remark = await club.say(club.bob, "tea is better", club.general, mention=False)
    thread = await club.thread(club.bob, remark, "tea")
    await go_down(club)
    monkeypatch.setattr(downtime, "START_SECONDS", 0.5)
    await club.open(**config)
    await club.ask(club.bob, "am I right?", thread)
    await caught_up(club)
    await club.ask(club.ann, "is he right?", club.general)
    assert "tea is better" in club.model.calls[-1].prompt


async def test_messages_from_between_two_sessions_are_answered(club):
    await club.ask(club.ann, "hello")
    await caught_up(club)
    async with club.discord.gateway.outage():
        club.discord.gateway.sessions.clear()
        question = await club.say(club.ann, "lost?")
    await until(lambda: club.answers(question), 20)


async def test_what_was_dealt_with_before_a_kill_is_not_answered_again(club):
    """The time that was noted last is then older than these messages, and their rows are gone."""
    await club.ask(club.ann, "secret")
    await delete(club, club.ann)
    await club.ask(club.bob, "hello", club.general)
    await club.ask(club.ann, "also secret", club.general)
    await delete(club, club.ann)
    await caught_up(club)
    club.bot.get_cog("Downtime")._caught_up.clear()
    await club.bot.app.database.write(markers.put, "heard-until:0", str(time.time() - 60))
    await club.shut()
    await come_back(club)
    assert len(club.model.calls) == 3


async def test_a_message_that_was_ignored_while_the_bot_ran_stays_ignored(club):
    await club.ask(club.ann, "hello", club.general)
    await club.ask(club.bob, "poet, a song", club.general, mention=False)
    await club.ask(club.ann, "more", club.general)
    await go_down(club)
    await come_back(club, models={"poet": {"answersToName": True}})
    assert asked(club) == ["hello", "more"]


async def test_whoever_asks_again_after_the_start_gets_one_answer(club, monkeypatch):
    await club.ask(club.ann, "hello")
    await go_down(club)
    await club.say(club.ann, "what time is it?")
    monkeypatch.setattr(downtime, "START_SECONDS", 0.5)
    await club.open()
    await club.ask(club.ann, "what time is it?")
    await caught_up(club)
    assert asked(club) == ["hello", "what time is it?"]


async def test_the_servers_rules_for_roles_apply(club):
    muted = club.role(club.server, "Muted", club.bob)
    await club.announce(muted)
    await admin_steps.pick(club, await admin_steps.section(club, "Blocked roles and members"), [muted])
    await club.ask(club.ann, "hello", club.general)
    await go_down(club)
    question = await club.say(club.bob, "let me in", club.general)
    await come_back(club)
    assert "not given you access" in club.answer_text(question)
    assert asked(club) == ["hello"]


async def test_only_so_many_members_and_their_latest_messages_are_answered(club, monkeypatch):
    monkeypatch.setattr(missed, "MAX_ASKERS", 1)
    await club.ask(club.ann, "hello", club.general)
    await go_down(club)
    for number in range(7):
        await club.say(club.ann, f"part {number}", club.general)
    await club.say(club.bob, "too late", club.general)
    await come_back(club)
    assert "\n\n".join(asked(club)).split("\n\n") == ["hello", *(f"part {number}" for number in range(2, 7))]


async def test_a_message_that_is_too_old_gets_no_answer(club, monkeypatch):
    monkeypatch.setattr(downtime, "MISSED_FOR", timedelta(0))
    await club.ask(club.ann, "hello")
    await go_down(club)
    await club.say(club.ann, "long ago")
    await come_back(club)
    assert asked(club) == ["hello"]


@pytest.mark.parametrize("is_dm", [True, False])
async def test_a_question_that_was_deleted_meanwhile_is_no_longer_sent(club, is_dm):
    channel = None if is_dm else club.general
    await club.ask(club.ann, "keep", channel)
    await club.ask(club.ann, "my password is hunter2", channel)
    await go_down(club)
    await club.delete(club.question)
    await club.say(club.ann, "next", channel)
    await come_back(club)
    assert club.sent == ["keep", "ok", "next"]


async def test_a_history_that_discord_withholds_is_not_taken_for_deletions(club):
    await club.ask(club.ann, "keep", club.general)
    await go_down(club)
    await club.permit(club.general, read_message_history=False)
    await come_back(club)
    await club.say(club.ann, "next", club.general)
    await club.idle()
    assert club.sent == ["keep", "ok", "next"]


async def restart_shop(shop):
    await shop.start_bot()
    await caught_up(shop)


async def test_a_desks_text_channel_catches_up_and_its_earlier_question_stands(shop):
    await shop.open_desk(shop.general)
    earlier = await shop.say(shop.ann, "How long do refunds take?", shop.general, mention=False)
    await shop.idle()
    await go_down(shop)
    await shop.say(shop.ann, "And for gifts?", shop.discord.channels[earlier.id], mention=False)
    new = await shop.say(shop.bob, "How long does delivery take?", shop.general, mention=False)
    await restart_shop(shop)
    assert len(shop.said_in(shop.discord.channels[new.id])) == 1
    [follow_up] = [call for call in shop.model.calls if "And for gifts?" in call.last_user_text]
    assert "How long do refunds take?" in follow_up.turns[1][1]


async def test_missed_messages_of_one_question_at_a_desk_are_one_post(shop):
    await shop.open_desk(shop.general)
    await go_down(shop)
    for text in ("My order is late", "It was a gift"):
        await shop.say(shop.ann, text, shop.general, mention=False)
    await restart_shop(shop)
    assert [thread.name for thread in shop.threads_of(shop.general)] == ["My order is late"]
    assert "My order is late" in shop.model.calls[-1].prompt
    assert "It was a gift" in shop.model.calls[-1].prompt


async def test_a_message_that_joined_a_post_stands_unless_it_was_deleted_meanwhile(shop):
    await shop.open_desk(shop.general)
    for text in ("My order is late", "It was a gift", "My card is 4711"):
        last = await shop.say(shop.ann, text, shop.general, mention=False)
        await shop.idle()
    await go_down(shop)
    await shop.delete(last)
    await restart_shop(shop)
    await shop.write(shop.ann, "Any news?", shop.general)
    assert len(shop.model.calls) == 4
    assert "It was a gift" in shop.model.calls[-1].prompt
    assert "4711" not in shop.model.calls[-1].prompt


async def test_a_poster_whom_a_person_has_answered_meanwhile_gets_no_answer(shop):
    post = await shop.new_post()
    await go_down(shop)
    await shop.say(shop.ann, "And for gifts?", post, mention=False)
    await shop.say(shop.sam, "The same.", post, mention=False)
    await restart_shop(shop)
    assert len(shop.model.calls) == 1


async def test_a_question_is_answered_after_an_upgrade_from_a_release_that_noted_no_time(club):
    await club.ask(club.ann, "hello")
    url = club.bot.app.config.database_url
    await go_down(club)
    with closing(Database(url)) as database:
        await database.write(markers.remove, "heard-until:0")
    await club.say(club.ann, "anyone there?")
    await come_back(club)
    assert asked(club) == ["hello", "anyone there?"]


async def test_a_new_shard_catches_up_although_an_earlier_one_has_answered_since(stage, monkeypatch):
    stage.discord.gateway.shards = 2
    far = stage.channel(stage.guild("far", shard=1), "general")
    stage.discord.gateway.shards = 1
    club = await stage.open()
    await club.ask(club.ann, "hello", far)
    await go_down(club)
    question = await club.say(club.bob, "anyone there?", far)

    async def before_identify(_gateway, shard_id, _is_first):
        if shard_id == 1:
            await caught_up(club)
            await club.ask(club.ann, "live")

    monkeypatch.setattr(Gateway, "before_identify", before_identify)
    club.discord.gateway.shards = 2
    await come_back(club)
    await until(lambda: club.answers(question))
