"""An agent answers one question as a guest: when it is called by name, or chosen beside Retry."""

import pytest

from parlour.characters.names import called_by_name
from parlour.config import Agent
from tests.bot.admin_steps import change, create
from tests.characters.conftest import words
from tests.rig.messages import Message
from tests.rig.world import User, Webhook

LISTENING = {"models": {"poet": {"displayName": "Mira", "answersToName": True}}}


async def open_menu(club, answer):
    return (await club.click(club.ann, answer, "Another agent")).messages[-1]


async def ask_another(club, answer, label):
    """Returns the menu's message."""
    shown = await open_menu(club, answer)
    [value] = [
        option["value"] for menu in shown.components for option in menu.get("options", ()) if option["label"] == label
    ]
    await club.choose(club.ann, shown, value)
    await club.idle()
    return shown


@pytest.mark.parametrize(
    ("text", "called"),
    [
        ("mira, a song please", "Mira"),
        ("What does MIRA's cat eat?", "Mira"),
        ("hello _Mira_", "Mira"),
        ("Mira  Bell, and Mira", "Mira Bell"),
        ("Dr. No, ask Mira", "✨ Dr. No ✨"),
        ("请问小明在吗", "小明"),
        ("Miraさん、こんにちは", "Mira"),
        ("an admiral's miracle", None),
        ("`mira` https://example.org/mira <:mira:123>\n> Mira said", None),
    ],
)
def test_a_name_calls_only_where_it_is_spoken(text, called):
    agents = [Agent(id=name, display_name=name) for name in ("Mira", "Mira Bell", "✨ Dr. No ✨", "小明")]
    found = called_by_name(text, agents)
    assert (found and found.id) == called


async def test_it_answers_to_its_name_and_the_member_keeps_their_agent(tavern):
    await tavern.open(**LISTENING)
    assert await tavern.ask(tavern.ann, "nice weather", tavern.general, mention=False) is None
    post = await tavern.ask(tavern.ann, "Mira, a song", tavern.general, mention=False)
    await tavern.click(tavern.ann, post, "Retry")
    assert (post.author.name, post.deleted, len(tavern.model.calls)) == ("Mira", False, 2)
    assert "poet" in tavern.prompt
    assert (await tavern.ask(tavern.ann, "and you?", tavern.general)).text == "Well met"
    assert "helper" in tavern.prompt


async def test_a_reply_reaches_a_character_that_has_no_webhook(stage):
    await stage.open(**LISTENING)
    post = await stage.ask(stage.ann, "Mira, a song", stage.general, mention=False)
    assert (await stage.ask(stage.ann, "one more", reply_to=post)).text.startswith("-# **Mira**\n")


async def test_a_name_is_just_a_word_until_it_is_switched_on(inn):
    assert await inn.ask(inn.ann, "Mira, a song", inn.general, mention=False) is None


async def test_bots_and_webhooks_get_no_answer(tavern):
    await tavern.open(**LISTENING)
    await tavern.say(tavern.user("robot", bot=True), "Mira!", tavern.general, mention=False)
    hook = Webhook(tavern.general, "feed", "theirs")
    post = Message(tavern.general, User("feed", bot=True, id=hook.id), {"content": "Mira!"}, webhook=hook)
    await tavern.discord.announce("MESSAGE_CREATE", tavern.discord.store(post))
    assert await tavern.ask(tavern.ann, "old news", reply_to=post, mention=False) is None
    tavern.reply("I am Mira")
    await tavern.ask(tavern.ann, "Mira, who are you?", tavern.general, mention=False)
    assert len(tavern.model.calls) == 1


async def test_a_hidden_agent_is_neither_called_nor_offered(tavern):
    await tavern.open(**LISTENING)
    answer = await tavern.ask(tavern.ann, "hello", tavern.general)
    menu = await open_menu(tavern, answer)
    panel = await tavern.slash(tavern.admin, "agents show", tavern.general, agent="poet")
    await tavern.press(tavern.admin, panel.message, "Hide")
    assert "no longer available" in (await tavern.choose(tavern.ann, menu, "agent:poet")).text
    assert await tavern.ask(tavern.ann, "Mira?", tavern.general, mention=False) is None
    assert (await tavern.ask(tavern.ann, "hello", tavern.general)).buttons == ["Retry"]


async def test_another_agent_answers_in_place_without_a_switch(club):
    club.reply("prose")
    answer = await club.ask(club.ann, "hello", club.general)
    assert (answer.buttons, answer.options) == (["Retry", "Another agent"], [])
    club.reply("verse", finish_reason="length")
    await ask_another(club, answer, "poet")
    assert (words(answer), club.sent, answer.options) == ("verse", ["hello"], [])
    assert answer.text.startswith("-# Answered by **poet**\n")
    await club.click(club.ann, answer, "Continue")
    assert "poet" in club.prompt
    club.reply("prose")
    assert (await club.ask(club.ann, "next", club.general)).text == "prose"
    assert "helper" in club.prompt


async def test_only_the_asker_sees_the_menu_and_it_outlasts_a_restart(club):
    answer = await club.ask(club.ann, "hello", club.general)
    assert "Only the person who asked" in (await club.click(club.bob, answer, "Another agent")).text
    menu = await open_menu(club, answer)
    assert (menu.ephemeral, menu.options, answer.options) == (True, ["poet"], [])
    await club.open()
    await club.choose(club.ann, menu, "agent:poet")
    await club.idle()
    assert (answer.text.splitlines()[0], menu.options) == ("-# Answered by **poet**", [])


async def test_the_menu_of_a_commands_answer_is_private_too_and_says_when_it_has_lapsed(club):
    asked = await club.slash(club.ann, "chat", club.general, message="hello")
    await club.idle()
    menu = await open_menu(club, asked.message)
    assert (menu.ephemeral, menu.options, asked.message.options) == (True, ["poet"], [])
    await club.open()
    assert "Press Another agent again" in (await club.choose(club.ann, menu, "agent:poet")).text


async def test_an_answer_passes_between_a_character_and_the_bot_and_leaves_one_post(inn):
    answer = await inn.ask(inn.ann, "hello", inn.general)
    for label, author in [("helper", "RigBot"), ("Mira", "Mira")]:
        await ask_another(inn, answer, label)
        [answer] = [post for post in inn.answers(inn.question) if not post.ephemeral]
        assert (answer.author.name, words(answer)) == (author, "Well met")


async def test_a_commands_answer_can_be_given_to_another_agent(inn):
    asked = await inn.slash(inn.ann, "chat", inn.general, message="hello")
    await inn.idle()
    await ask_another(inn, asked.message, "helper")
    assert asked.message.text == "-# Answered by **helper**\n> hello\nWell met"


async def test_the_menu_turns_pages(stage):
    await stage.open(models={f"agent{number}": {"agent_file": "agents/poet.txt"} for number in range(30)})
    answer = await stage.ask(stage.ann, "hello")
    assert "agent29" in (await ask_another(stage, answer, "More agents…")).options


async def test_a_guest_that_was_renamed_still_answers_the_retry(club):
    panel = (await create(club)).message
    answer = await club.ask(club.ann, "hi", club.general)
    await ask_another(club, answer, "pirate")
    await change(club, panel, "Edit", name="sailor")
    await club.click(club.ann, answer, "Retry")
    assert (len(club.model.calls), club.prompt) == (3, "You are a pirate.")
