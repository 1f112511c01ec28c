"""Summaries in the terminal and in Python."""

import asyncio
from pathlib import Path

import pytest

from parlour import ConversationManager
from parlour.summaries import feature
from tests.api.home import configure, home, python  # noqa: F401
from tests.rig.model_server import Reply
from tests.summaries.scribe import Scribe, everything_shown, summary_in

pytestmark = pytest.mark.usefixtures("home")
LONG = "so to say " * 80
HELPER = {"agent_file": "agents/helper.txt", "conversationMaxTokens": 3000}


async def talk(manager, numbers):
    for number in numbers:
        manager.add_message(f"fact-{number} {LONG}")
        await manager.call_api()
        await manager.wait_for_summary()


@pytest.mark.parametrize(("memory", "summarize"), [(False, False), (True, False), (False, True)])
async def test_a_program_gets_summaries_if_its_agent_has_memory_or_it_asks_for_them(model, memory, summarize):
    configure({"helper": HELPER | {"memory": memory}})
    scribe = Scribe(model)
    await talk(ConversationManager("ada", summarize=summarize), range(14))
    assert bool(scribe.summaries) == (memory or summarize)
    assert (len(scribe.known) == 14) == (memory or summarize)


async def test_a_conversation_that_is_not_saved_has_summaries_and_leaves_nothing_on_disk(model):
    configure({"helper": HELPER})
    scribe = Scribe(model)
    await talk(ConversationManager(summarize=True), range(14))
    assert len(scribe.known) == 14
    assert not await asyncio.to_thread(Path("storage").exists)


async def test_a_one_shot_chat_leaves_its_summary_for_the_next(model):
    configure({"helper": HELPER})
    scribe = Scribe(model)
    scribe.summarize = lambda call: Reply(everything_shown(call).pieces, first_token_after=0.2)
    first = await python("-m", "parlour", "chat", "fact-first " + LONG * 10)
    second = await python("-m", "parlour", "chat", "-c", LONG * 5)
    assert (first.status, first.err, second.status) == (0, "", 0)
    assert "fact-first" in summary_in(scribe.answers[-1])


async def test_waiting_for_a_summary_that_never_comes_ends(model, monkeypatch):
    configure({"helper": HELPER})
    monkeypatch.setattr(feature, "WAIT_SECONDS", 0.05)
    scribe = Scribe(model)
    scribe.summarize = lambda call: Reply(stall=True)
    await talk(ConversationManager("ada", summarize=True), range(9))
    assert len(scribe.answers) == 9
    assert [call.completed for call in scribe.summaries] == [False]


async def test_a_turn_larger_than_the_window_is_summed_up_from_its_start(model):
    configure({"helper": HELPER})
    scribe = Scribe(model)
    manager = ConversationManager("ada", summarize=True)
    await talk(manager, ["huge " + LONG * 30, 1])
    assert scribe.summaries[0].input_tokens <= 3000
    assert "fact-huge" in summary_in(scribe.answers[-1])


async def test_deleting_the_history_deletes_its_summary(model):
    configure({"helper": HELPER})
    scribe = Scribe(model)
    manager = ConversationManager("ada", summarize=True)
    await talk(manager, range(9))
    await manager.delete_history()
    await talk(manager, range(100, 109))
    assert scribe.known == {f"fact-{number}" for number in range(100, 109)}
