"""An agent with a display name or an avatar posts through a webhook of its own."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from parlour.discord.answers import posts, webhook_outlet
from parlour.errors import SetupError
from tests.bot.conftest import merged
from tests.characters.conftest import MIRA, colour_of, png, words
from tests.rig.discord_server import DROP
from tests.rig.waiting import until
from tests.rig.world import Webhook

SEND = "POST /webhooks/{app}/{token}"
CREATE = "POST /channels/{channel}/webhooks"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(webhook_outlet, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(posts, "RETRY_SECONDS", (0, 0, 0))


def with_avatar(avatar):
    return merged(MIRA, {"models": {"poet": {"avatar": avatar}}})


async def test_it_streams_under_its_own_name_and_shows_whom_it_answers(inn):
    post = await inn.midway(inn.ann, "hello", inn.general)
    assert (post.author.name, words(post).strip(), post.buttons) == ("Mira", "first", ["Stop"])
    await inn.finish()
    link = f"https://discord.com/channels/{inn.server.id}/{inn.general.id}/{inn.question.id}"
    assert post.text == f"-# ↳ [Reply to](<{link}>) {inn.ann.mention}\nfirst second"
    assert "Retry" in post.buttons
    assert post.hides_embeds


async def test_the_model_does_not_wait_for_the_webhook(inn):
    inn.discord.fail("GET /channels/{channel}/webhooks", 429, retry_after=0.3)
    await inn.say(inn.ann, "hello", inn.general)
    await until(lambda: inn.model.calls)
    assert not inn.discord.webhooks
    await inn.idle()


async def test_one_webhook_serves_the_channel_its_threads_and_a_restart(inn):
    await asyncio.gather(inn.say(inn.ann, "one", inn.general), inn.say(inn.bob, "two", inn.general))
    await inn.idle()
    await inn.open(**MIRA)
    thread = await inn.thread(inn.ann, inn.general, "aside")
    post = await inn.ask(inn.ann, "three", thread)
    await inn.click(inn.ann, post, "Retry")
    assert (post.channel, post.deleted) == (thread, False)
    assert list(inn.discord.webhooks.values()) == [post.webhook]


async def test_it_answers_in_a_forum_post(tavern):
    forum = tavern.channel(tavern.server, "tales", forum=True)
    await tavern.open(**MIRA)
    question = await tavern.post(tavern.ann, forum, "A tale", "begin")
    await tavern.idle()
    assert [post.author.name for post in tavern.answers(question)] == ["Mira"]


async def test_at_a_help_desk_its_post_has_the_desks_buttons(tavern):
    forum = tavern.channel(tavern.server, "help", forum=True)
    await tavern.open(**MIRA)
    await tavern.slash(tavern.admin, "helpdesk open", tavern.general, channel=forum, agent="poet")
    question = await tavern.post(tavern.ann, forum, "Refunds", "How long?", mention=False)
    await tavern.idle()
    post = tavern.answers(question)[-1]
    assert (post.author.name, post.buttons) == ("Mira", ["Solved", "Ask a human", "Retry"])
    await tavern.click(tavern.ann, post, "Solved")


async def test_the_webhook_holds_the_operators_picture_and_follows_a_change(tavern):
    for colour, pixel in [("red", (255, 0, 0)), ("blue", (0, 0, 255))]:
        (tavern.folder / "mira.png").write_bytes(png(colour))
        await tavern.open(**with_avatar("mira.png"))
        post = await tavern.ask(tavern.ann, "hello", tavern.general)
        assert colour_of(post.webhook.avatar) == pixel
    assert len(tavern.discord.webhooks) == 1


@pytest.mark.parametrize("path", ["/mira.png", "/missing.png"])
async def test_the_operators_address_may_be_private_and_a_dead_one_costs_only_the_picture(tavern, path):
    async def picture(_request):
        return web.Response(body=png())

    site = web.Application()
    site.router.add_get("/mira.png", picture)
    async with TestServer(site) as server:
        await tavern.open(**with_avatar(str(server.make_url(path))))
        post = await tavern.ask(tavern.ann, "hello", tavern.general)
    assert (post.author.name, bool(post.webhook.avatar)) == ("Mira", path == "/mira.png")


@pytest.mark.parametrize(
    ("setting", "cause"), [({"avatar": "nowhere.png"}, "is not a file"), ({"displayName": "Bonnie & CLYDE"}, "clyde")]
)
async def test_a_wrong_look_in_the_config_is_named(tavern, setting, cause):
    with pytest.raises(SetupError, match=cause):
        await tavern.open(models={"poet": setting})


async def test_replies_continue_and_branch(inn):
    first = await inn.ask(inn.ann, "one", inn.general)
    await inn.ask(inn.ann, "two", reply_to=first, mention=False)
    assert inn.sent == ["one", "Well met", "two"]
    branch = await inn.ask(inn.ann, "three", reply_to=first, mention=False)
    assert inn.sent == ["one", "Well met", "three"]
    assert "Branched" in branch.text


async def test_someone_elses_reply_reaches_the_character_without_the_addressee_line(inn):
    await inn.slash(inn.bob, "agent", inn.general, name="helper")
    post = await inn.ask(inn.ann, "one", inn.general)
    answer = await inn.ask(inn.bob, "and me?", reply_to=post, mention=False)
    assert answer.author.name == "Mira"
    assert "Well met" in inn.sent[-1]
    assert "↳" not in inn.sent[-1]


async def test_retry_an_edit_and_continue_work_on_its_posts(inn):
    inn.reply("word " * 500)
    await inn.ask(inn.ann, "one", inn.general)
    question = inn.question
    first, second = inn.answers(question)
    inn.reply("short")
    await inn.click(inn.ann, second, "Retry")
    assert (inn.answers(question), words(first)) == ([first], "short")
    inn.reply("cut", finish_reason="length")
    await inn.edit(question, "two")
    await inn.idle()
    assert (inn.answers(question), words(first)) == ([first], "cut")
    inn.reply(" and the rest")
    await inn.click(inn.ann, first, "Continue")
    assert (first.buttons, inn.answers(question)[1].webhook) == ([], first.webhook)


async def test_a_very_long_answer_comes_with_its_file(inn):
    inn.reply("word " * 3000)
    post = await inn.ask(inn.ann, "one", inn.general)
    assert (post.author.name, list(post.files)) == ("Mira", ["answer.md"])


@pytest.mark.parametrize("status", [500, 502, 503, DROP])
@pytest.mark.parametrize("arrived", [True, False])
async def test_a_send_that_discord_does_not_confirm_is_posted_once(inn, status, arrived):
    inn.discord.fail(SEND, status, after_effect=arrived)
    await inn.ask(inn.ann, "hello", inn.general)
    assert [words(post) for post in inn.answers(inn.question)] == ["Well met"]


async def test_a_webhook_whose_making_was_not_confirmed_is_used(inn):
    inn.discord.fail(CREATE, 502, after_effect=True)
    assert words(await inn.ask(inn.ann, "one", inn.general)) == "Well met"
    post = await inn.ask(inn.ann, "two", inn.general)
    assert list(inn.discord.webhooks.values()) == [post.webhook]


async def test_a_webhook_that_is_deleted_midway_is_replaced_and_not_used_again(inn):
    half = await inn.midway(inn.ann, "hello", inn.general)
    await inn.discord.delete_webhook(half.webhook)
    await inn.finish()
    whole = inn.answers(inn.question)[-1]
    assert (whole.author.name, words(whole)) == ("Mira", "first second")
    assert len([request for request in inn.discord.log if request.code == 10015]) == 1


@pytest.mark.parametrize("is_announced", [True, False])
async def test_no_answer_stays_in_a_channel_that_its_webhook_was_moved_to(tavern, is_announced):
    elsewhere = tavern.channel(tavern.server, "elsewhere")
    await tavern.open(**MIRA)
    await tavern.ask(tavern.ann, "one", tavern.general)
    hook = (await tavern.ask(tavern.ann, "two", tavern.general)).webhook
    hook.channel = elsewhere
    if is_announced:
        await tavern.discord.announce_webhooks(tavern.general)
    assert (await tavern.ask(tavern.ann, "three", tavern.general)).author.name == "Mira"
    assert not elsewhere.messages


async def test_a_small_line_names_it_in_a_dm_and_after_a_command(inn):
    assert (await inn.ask(inn.ann, "hello")).text == "-# **Mira**\nWell met"
    asked = await inn.slash(inn.ann, "chat", inn.general, message="hello")
    await inn.idle()
    assert asked.text == "-# **Mira**\n> hello\nWell met"


@pytest.mark.parametrize("obstacle", ["permission", "cap", "intent", "refusal"])
async def test_where_a_webhook_will_not_do_the_bot_replies_and_names_the_speaker(tavern, obstacle):
    tavern.discord.content_intent_granted = obstacle != "intent"
    await tavern.open(**MIRA)
    if obstacle == "permission":
        await tavern.permit(tavern.general, manage_webhooks=False)
    if obstacle == "cap":
        hooks = [Webhook(tavern.general, "Mira", "theirs") for _number in range(15)]
        tavern.discord.webhooks |= {hook.id: hook for hook in hooks}
    if obstacle == "refusal":
        tavern.discord.fail(SEND, 400, code=50035, times=2)
    for _question in range(2):
        post = await tavern.ask(tavern.ann, "hello", tavern.general)
        assert (post.text, post.reply_to) == ("-# **Mira**\nWell met", tavern.question)
    assert tavern.discord.requests[CREATE] <= 1


async def test_retry_after_the_permission_is_taken_away_leaves_one_answer(inn):
    post = await inn.ask(inn.ann, "hello", inn.general)
    await inn.permit(inn.general, manage_webhooks=False)
    await inn.click(inn.ann, post, "Retry")
    [answer] = inn.answers(inn.question)
    assert (answer.text, answer.reply_to) == ("-# **Mira**\nWell met", inn.question)


async def test_the_webhook_of_an_agent_that_is_gone_makes_room(inn):
    await inn.ask(inn.ann, "hello", inn.general)
    await inn.open(models={"helper": {"displayName": "Otto"}})
    await inn.ask(inn.bob, "hello", inn.general)
    assert [hook.name for hook in inn.discord.webhooks.values()] == ["Otto"]


async def test_no_token_is_stored(inn):
    token = (await inn.ask(inn.ann, "hello", inn.general)).webhook.token
    stored = b"".join(path.read_bytes() for path in inn.folder.rglob("*") if path.is_file())
    assert token.encode() not in stored


async def test_many_answers_keep_within_the_webhooks_rate_limit(inn):
    inn.discord.rate_limits = True
    inn.discord._buckets.clear()
    questions = [await inn.say(inn.user(f"guest{number}"), "hello", inn.general) for number in range(7)]
    await inn.idle()
    assert [words(post) for post in inn.answers(questions[0])] == ["Well met"] * 7
    assert not inn.discord.rate_limited
