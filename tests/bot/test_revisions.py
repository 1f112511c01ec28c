"""Continue, Retry and /resume, where a slip would mislead a member or do something twice."""

import asyncio

import pytest

from parlour.continuation import CONTINUE, join_parts, standing_alone
from parlour.messages import Message
from parlour.storage import conversations, messages, turns
from tests.rig.model_server import Reply

CUT_IN_CODE = "Here:\n```python\nx = 1\n"
HEAD = "| Name | Size |\n|---|---|\n"
TOOL = '''
from pathlib import Path
from parlour import tool

@tool
def order() -> str:
    """Orders a pizza."""
    with Path(__file__).with_name("orders").open("a") as orders:
        orders.write("x")
    return "ordered"
'''


async def continued(club, rest, cut=CUT_IN_CODE):
    club.reply(cut, finish_reason="length")
    first = await club.ask(club.ann, "code please")
    club.reply(rest)
    await club.click(club.ann, first, "Continue")
    return first, club.dms(club.ann)[-1]


@pytest.mark.parametrize("rest", ["y = 2\n```\nDone.", "```python\ny = 2\n```\nDone."])
async def test_continue_inside_a_code_block_goes_on_inside_one(club, rest):
    _first, second = await continued(club, rest)
    assert second.text == "```python\ny = 2\n```\nDone."
    assert join_parts([CUT_IN_CODE, rest]).count("```") == 2


async def test_continue_inside_a_table_goes_on_under_its_names(club):
    _first, second = await continued(club, "| b | 2 |\n", cut=HEAD + "| a | 1 |\n")
    assert second.text == "- **Name:** b · **Size:** 2"


@pytest.mark.parametrize(
    ("cut", "rest"),
    [
        (HEAD + "| a | 1 |", "\n| b | 2 |"),
        (HEAD + "| a | 1 |", "| b | 2 |"),
        (HEAD + "| a | 1 |\n| b", " | 2 |"),
        (HEAD + "| a | 1 |\n| b", "| b | 2 |"),
        (HEAD + "| a | 1 |\n", HEAD + "| b | 2 |"),
        ("Look:\n| Name | Si", "ze |\n|---|---|\n| b | 2 |"),
        ("| Name | Size |\n|--", "-|---|\n| b | 2 |"),
    ],
)
def test_a_table_goes_on_wherever_it_was_cut(cut, rest):
    assert standing_alone(cut, rest) == HEAD + "| b | 2 |"


@pytest.mark.parametrize("cut", [HEAD + "| a | 1 |", HEAD + "| a | 1 |\n\nSo"])
def test_prose_after_a_table_repeats_nothing(cut):
    assert [standing_alone(cut, rest) for rest in ("\n\nDone.", "Done.")] == ["\n\nDone.", "Done."]


def test_continue_inside_a_readme_keeps_the_blocks_inside_it():
    assert standing_alone("```md\nRun:\n", "```sh\nls") == "```md\n```sh\nls"
    assert standing_alone("```md\n```sh\n", "ls") == "```md\n```sh\nls"


@pytest.mark.parametrize(
    ("rest", "shown"), [(" so on||. End", "||so on||. End"), ("||so on||. End", "||so on||. End"), ("|| End", "End")]
)
async def test_a_spoiler_stays_hidden_on_both_sides_of_a_cut(club, rest, shown):
    first, second = await continued(club, rest, cut="It ends: ||Ned dies and")
    assert (first.text.splitlines()[0], second.text) == ("It ends: ||Ned dies and||", shown)


async def test_retry_after_continue_replaces_the_whole_answer(club):
    first, second = await continued(club, "y = 2\n```")
    club.reply("anew")
    await club.click(club.ann, second, "Retry")
    assert club.sent == ["code please"]
    assert (first.text, first.buttons, second.deleted) == ("anew", ["Retry", "Another agent"], True)
    await club.ask(club.ann, "next")
    assert club.sent == ["code please", "anew", "next"]


async def test_two_quick_presses_of_confirm_run_a_tool_once(stage):
    club = await stage.open({"tools.py": TOOL}, toolModules=["tools.py"], defaults={"tools": ["order"]})
    club.model.script = lambda call: (
        Reply(["done"]) if call.turns[-1][0] == "tool" else Reply(tool_calls=[("order", {})])
    )
    answer = await club.ask(club.ann, "pizza")
    await club.click(club.ann, answer, "Retry")
    confirm = answer.buttons[0]
    await asyncio.gather(club.press(club.ann, answer, confirm), club.press(club.ann, answer, confirm))
    await club.idle()
    assert (club.folder / "orders").read_text() == "xx"


async def titles(club):
    found = await club.bot.app.database.read(conversations.page, conversations.user(club.ann.id))
    return sorted(conversation.title for conversation in found)


async def test_resuming_again_makes_a_copy_only_of_what_has_changed(club):
    await club.ask(club.ann, "tea", club.general)
    for _repeat in range(3):
        await club.slash(club.ann, "resume", conversation="1")
    asked = await club.slash(club.ann, "resume", club.general, conversation="2")
    await club.click(club.ann, asked.message, "Confirm")
    assert await titles(club) == ["tea", "tea (copy)"]
    await club.ask(club.ann, "more", club.general)
    await club.slash(club.ann, "resume", conversation="1")
    assert await titles(club) == ["tea", "tea (copy 2)", "tea (copy)"]


async def test_a_copy_holds_a_continued_answer_in_one_piece(club):
    await continued(club, "```python\ny = 2\n```")
    asked = await club.slash(club.ann, "resume", club.general, conversation="1")
    await club.click(club.ann, asked.message, "Confirm")
    await club.ask(club.ann, "thanks", club.general)
    assert club.sent == ["code please", "Here:\n```python\nx = 1\ny = 2\n```", "thanks"]


async def test_someone_who_is_no_longer_admitted_cannot_resume(club):
    await club.ask(club.ann, "tea")
    elsewhere = club.channel(club.guild("other", joined=False), "lobby")
    club.server.outsiders.add(club.ann)
    await club.bot.app.database.write(lambda connection: connection.exec_driver_sql("DELETE FROM members"))
    assert "private" in (await club.slash(club.ann, "resume", elsewhere, conversation="1")).text
    assert await titles(club) == ["tea"]


async def test_a_reply_that_discord_hides_gets_a_hint_and_no_branch(stage):
    stage.discord.content_intent_granted = False
    club = await stage.open()
    earlier = (await club.slash(club.ann, "chat", club.general, message="one")).message
    await club.idle()
    await club.ask(club.ann, "two", club.general)
    reply = await club.say(club.ann, "", club.general, reply_to=earlier, mention=True)
    await club.idle()
    assert len(club.model.calls) == 2
    assert club.answer_text(reply) == "Discord hid that message from me. Type a mention of me in it, or use /chat."


async def test_the_operator_is_alerted_in_english_whatever_the_members_language(stage, caplog):
    eva = stage.user("eva", locale="de")
    club = await stage.open()
    await club.slash(eva, "help")
    club.reply(error=(401, {"message": "Incorrect API key", "code": "invalid_api_key"}))
    answer = await club.ask(eva, "hallo")
    assert "refused" not in answer.text
    assert caplog.text.count("refused the API key") == 2


async def test_a_continue_that_fails_can_be_pressed_again_and_does_not_go_with_the_next_question(club):
    club.reply("half", finish_reason="length")
    await club.ask(club.ann, "story")
    club.reply(error=(400, {"message": "no"}))
    for _again in range(2):
        await club.click(club.ann, club.dms(club.ann)[-1], "Continue")
        assert club.sent == ["story", "half", CONTINUE]
    await club.ask(club.ann, "next")
    assert club.sent == ["story", "half", "next"]


async def test_an_answer_can_be_retried_after_the_filter_rejects_its_continue(club):
    club.reply("half", finish_reason="length")
    await club.ask(club.ann, "story")
    club.reply(finish_reason="content_filter")
    await club.click(club.ann, club.dms(club.ann)[-1], "Continue")
    assert "content filter" in club.dms(club.ann)[-1].text
    club.reply("whole")
    await club.click(club.ann, club.dms(club.ann)[-1], "Retry")
    await club.ask(club.ann, "next")
    assert club.sent == ["story", "whole", "next"]


async def test_a_continue_that_a_kill_cut_off_does_not_go_with_the_next_question(club):
    club.reply("half", finish_reason="length")
    await club.ask(club.ann, "story")

    def begin_continue(connection):
        [conversation] = conversations.page(connection, conversations.user(club.ann.id))
        press = Message("user", "", CONTINUE)
        [press_id] = messages.append(connection, conversation, conversation.head, [press], author=str(club.ann.id))
        turns.begin(connection, press_id)

    await club.bot.app.database.write(begin_continue)
    await club.open()
    while await club.bot.app.database.read(turns.still_open):
        await club.idle()
    assert club.dms(club.ann)[-1].buttons == ["Continue", "Retry"]
    await club.ask(club.ann, "next")
    assert club.sent == ["story", "half", "next"]


async def test_an_answer_is_the_latest_again_once_the_question_after_it_is_deleted(club):
    async def ask_and_delete():
        question = await club.say(club.ann, "oops")
        await club.idle()
        await club.delete(question)
        await club.idle()

    first = await club.say(club.ann, "first")
    await club.idle()
    [answer] = club.answers(first)
    await ask_and_delete()
    club.reply("again")
    await club.click(club.ann, answer, "Retry")
    assert (answer.text, club.sent) == ("again", ["first"])
    await ask_and_delete()
    await club.edit(first, "edited")
    await club.idle()
    assert club.sent == ["edited"]


async def test_a_refused_question_does_not_keep_the_answer_before_it_from_going_on(club):
    club.reply("half", finish_reason="length")
    answer = await club.ask(club.ann, "story")
    club.reply(error=(400, {"code": "content_policy_violation", "message": "Refused."}))
    await club.ask(club.ann, "refused")
    club.reply(" rest")
    await club.click(club.ann, answer, "Continue")
    assert club.sent == ["story", "half", CONTINUE]


async def test_a_reply_to_the_answer_before_a_deleted_question_does_not_quote_it(club):
    answer = await club.ask(club.ann, "first")
    await club.ask(club.ann, "oops")
    await club.delete(club.question)
    await club.idle()
    await club.ask(club.ann, "why?", reply_to=answer)
    assert club.sent == ["first", "ok", "why?"]
