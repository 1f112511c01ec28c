import asyncio
import json

import pytest

from parlour.conversations.turns import turn
from parlour.storage import conversations, messages, places
from tests.local_model import TOOL_QUESTION, TOOL_TEMPLATE, gguf, worked_examples  # noqa: F401
from tests.rig.model_server import Reply
from tests.rig.waiting import until

MODULE = '''
import asyncio, pathlib, time
from parlour import ToolContext, tool

meeting = asyncio.Barrier(2)

@tool
async def whoami(ctx: ToolContext) -> dict:
    """Waits for a second call, then reports."""
    await meeting.wait()
    return ctx.user_data

@tool
def block() -> str:
    """Blocks until it is let go."""
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return "unblocked"

@tool
def order(ctx: ToolContext) -> str:
    """Places an order."""
    with open("orders", "a") as orders:
        orders.write("x")
    ctx.attach("receipt.txt", "one order")
    return "ordered"

@tool(approval=True)
def refund(amount: int) -> str:
    """Pays money back."""
    return "refunded"
'''
TOOLS = ["whoami", "block", "order", "refund", "server_info", "channel_info", "recent_messages"]


def config(**defaults):
    agent = {"tools": TOOLS, "userData": {"shop": "north", "user_id": "forged"}}
    return {"toolModules": ["shop.py"], "models": {"helper": agent}, "defaults": defaults}


@pytest.fixture
async def club(stage):
    stage.far = stage.channel(stage.guild("far"), "lobby")
    return await stage.open({"shop.py": MODULE}, **config())


def calling(club, *calls, **options):
    """The model makes these calls, then answers with their results."""

    def script(call):
        results = [text for role, text in call.turns[-len(calls) :] if role == "tool"]
        if "plain" in call.last_user_text:
            return Reply()
        return Reply([" | ".join(results)]) if results else Reply([], tool_calls=list(calls), **options)

    club.model.script = script


async def shown(club, question, text):
    await until(lambda: text in club.answer_text(question))
    return club.answers(question)[-1]


async def test_two_members_at_once_each_get_their_own_user_data(club):
    calling(club, ("whoami", {}))
    asked = [await club.say(club.ann, "who", club.general), await club.say(club.bob, "who", club.far)]
    await club.idle()
    ann, bob = (json.loads(club.answer_text(question)) for question in asked)
    assert ann == {
        "shop": "north",
        "server": {},
        "user_id": str(club.ann.id),
        "user_name": "ann",
        "role_ids": [],
        "guild_id": str(club.server.id),
        "guild_name": "club",
        "channel_id": str(club.general.id),
        "channel_name": "general",
        "thread_id": None,
        "conversation_id": "1",
    }
    assert (bob["user_name"], bob["guild_name"], bob["channel_name"]) == ("bob", "far", "lobby")
    assert "north" not in json.dumps(club.model.calls[0].body)


async def test_parallel_calls_run_at_once(club):
    calling(club, ("whoami", {}), ("whoami", {}))
    assert (await club.ask(club.ann, "who")).text.count('"guild_id"') == 2


async def test_a_blocking_tool_shows_a_status_line_and_holds_up_nobody(club, tmp_path):
    calling(club, ("block", {}))
    question = await club.say(club.ann, "wait")
    answer = await shown(club, question, "-# Using block…")
    await shown(club, await club.say(club.bob, "plain"), "ok")
    (tmp_path / "go").touch()
    await club.idle()
    assert answer.text == "unblocked"


async def test_stop_between_a_call_and_its_result_leaves_a_valid_history(club, tmp_path):
    calling(club, ("block", {}))
    await club.click(club.ann, await shown(club, await club.say(club.ann, "wait"), "Using"), "Stop")
    (tmp_path / "go").touch()
    await club.ask(club.ann, "plain")
    assert [role for role, _text in club.model.calls[-1].turns[1:4]] == ["user", "assistant", "tool"]


async def test_a_tool_that_the_agent_lacks_is_refused(club, tmp_path):
    await club.slash(club.ann, "agent", name="poet")
    calling(club, ("order", {}))
    assert "Error" in (await club.ask(club.ann, "order")).text
    assert not (tmp_path / "orders").exists()


async def test_a_model_that_never_stops_calling_must_answer_after_ten_rounds(club):
    club.model.script = lambda call: Reply(
        ["done"] * (call.body.get("tool_choice") == "none"), tool_calls=[("server_info", {})]
    )
    assert (await club.ask(club.ann, "loop", club.general)).text == "done"
    assert len(club.model.calls) == 11


async def test_calls_and_opaque_fields_are_replayed_after_a_restart_and_only_to_their_provider(club):
    calling(club, ("server_info", {}), raw_deltas=[{"reasoning_content": "private thought"}])
    answer = await club.ask(club.ann, "info", club.general)
    assert not any("private thought" in text for _at, text in answer.versions)

    await club.open(**config())
    await club.ask(club.ann, "plain", club.general)
    assert "private thought" in json.dumps(club.model.calls[-1].body)

    other = {"other": {"baseUrl": "{model_url}", "api": "responses"}}
    await club.open(**config(provider="other"), providers=other)
    await club.ask(club.ann, "plain", club.general)
    items = club.model.calls[-1].body["input"]
    assert "private thought" not in json.dumps(items)
    assert [i["type"] for i in items if "call_id" in i] == ["function_call", "function_call_output"]


@pytest.mark.parametrize(("label", "result"), [("Confirm", "refunded"), ("Cancel", "did not approve")])
async def test_a_guarded_tool_waits_for_the_asker_with_its_arguments_shown(club, label, result):
    calling(club, ("refund", {"amount": 25}))
    answer = await shown(club, await club.say(club.ann, "refund", club.general), '"amount": 25')
    assert "Only the person who asked" in (await club.press(club.admin, answer, "Confirm")).text
    await club.click(club.ann, answer, label)
    assert result in answer.text


async def test_the_askers_next_message_refuses_a_waiting_call(club):
    calling(club, ("refund", {"amount": 25}))
    answer = await shown(club, await club.say(club.ann, "refund"), "amount")
    assert (await club.ask(club.ann, "plain")).text == "ok"
    assert "did not approve" in answer.text


async def test_silence_refuses_a_waiting_call(club, monkeypatch):
    monkeypatch.setattr(turn, "APPROVAL_SECONDS", 0.1)
    calling(club, ("refund", {"amount": 25}))
    assert "did not approve" in (await club.ask(club.ann, "refund")).text


async def test_repeating_a_turn_that_ran_a_custom_tool_asks_first(club, tmp_path):
    calling(club, ("order", {}))
    answer = await club.ask(club.ann, "order")
    assert answer.files == {"receipt.txt": b"one order"}
    await club.click(club.ann, answer, "Retry")
    await club.click(club.ann, answer, "Cancel")
    await club.click(club.ann, answer, "Retry")
    assert (tmp_path / "orders").read_text() == "x"
    await club.click(club.ann, answer, "Confirm")
    assert (tmp_path / "orders").read_text() == "xx"

    await club.edit(club.question, "order, please")
    await shown(club, club.question, "May I run")
    await club.click(club.ann, answer, "Cancel")
    assert (tmp_path / "orders").read_text() == "xx"
    assert not answer.files


async def test_recent_messages_reads_this_channel_as_far_as_the_asker_may(club):
    await club.say(club.bob, "here", club.general, mention=False)
    await club.say(club.bob, "elsewhere", club.far, mention=False)
    calling(club, ("recent_messages", {}), ("channel_info", {}))
    answer = await club.ask(club.ann, "what did I miss?", club.general)
    assert "here" in answer.text
    assert "general" in answer.text
    assert "elsewhere" not in answer.text
    await club.permit(club.general, club.ann, read_message_history=False)
    assert "may not read" in (await club.ask(club.ann, "again", club.general)).text


async def test_recent_messages_is_offered_only_with_the_content_intent(club):
    club.discord.content_intent_granted = False
    await club.open(**config())
    await club.ask(club.ann, "hi", club.general)
    assert "recent_messages" not in json.dumps(club.model.calls[-1].body["tools"])


async def test_an_answer_from_documents_lists_its_sources(stage):
    club = await stage.open(
        {"handbook/hours.md": "The shop opens at nine."}, defaults={"retrieval": True, "documents": "handbook"}
    )
    agent = club.bot.app.config.default_agent
    await club.bot.app.runtime.libraries.sync_folder(agent.library, agent.documents)
    calling(club, ("search_documents", {"query": "when does the shop open"}))
    answer = await club.ask(club.ann, "hours?")
    assert "opens at nine" in answer.text
    assert answer.text.endswith("-# Sources: hours.md")


@pytest.mark.local_model
async def test_a_real_model_runs_python_for_a_member(stage, gguf):  # noqa: F811
    defaults = {"provider": "local", "model": str(gguf), "code": True, "temperature": 0, "responseTokens": 60}
    club = await stage.open(
        {"tools.jinja": TOOL_TEMPLATE}, defaults=defaults, providers={"local": {"chatTemplate": "tools.jinja"}}
    )
    owner, home = conversations.user(club.ann.id), club.discord.dm(club.ann).id

    def teach(connection):
        conversation = conversations.create(connection, owner, "Sums", "helper", home=home)
        places.put(connection, owner, home, conversation_id=conversation.id)
        messages.append(connection, conversation, None, worked_examples())
        return conversation

    conversation = await club.bot.app.database.write(teach)
    question = await club.say(club.ann, TOOL_QUESTION)
    await until(lambda: any("Retry" in answer.buttons for answer in club.answers(question)), 120)
    record = await club.bot.app.database.read(messages.everything, conversation.id)
    assert "391" in [message.text.strip() for message in record if message.role == "tool"]


async def test_the_first_words_after_a_status_line_do_not_wait_for_the_next_progress_edit(club, monkeypatch):
    monkeypatch.setattr("parlour.discord.answers.posts.FIRST_INTERVAL", 600)
    await club.open(models={"helper": {"tools": ["server_info"]}})
    answer = Reply(["First ", "second"], first_token_after=0.1, gate=asyncio.Event())
    club.model.script = lambda call: (
        answer if len(club.model.calls) > 1 else Reply([], tool_calls=[("server_info", {})])
    )
    question = await club.say(club.ann, "Where are we?", club.general)
    await until(lambda: club.answer_text(question) == "First")


async def test_a_call_waiting_for_approval_is_shown_though_progress_edits_have_failed(club, monkeypatch):
    monkeypatch.setattr("parlour.discord.answers.streaming.MAX_FAILED_EDITS", 0)
    calling(club, ("refund", {"amount": 25}))
    assert "Confirm" in (await shown(club, await club.say(club.ann, "refund"), "amount")).buttons


@pytest.mark.parametrize(("call", "status"), [(("refund", {"amount": 25}), "amount"), (("block", {}), "Using block")])
async def test_an_answer_that_a_restart_cut_off_no_longer_says_what_it_was_waiting_for(club, call, status):
    club.model.script = lambda _call: Reply(["Let me see."], tool_calls=[call])
    answer = await shown(club, await club.say(club.ann, "go on"), status)
    for task in asyncio.all_tasks():
        if task.get_name() == "discord.py: on_message":
            task.cancel()
    await club.open({"shop.py": MODULE}, **config())
    (club.folder / "go").touch()
    await until(lambda: answer.buttons == ["Retry"])
    assert answer.text == "Let me see.\n-# Interrupted by a restart."
