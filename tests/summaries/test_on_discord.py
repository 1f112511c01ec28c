"""Summaries, through the whole bot."""

import asyncio
import itertools
import time

import pytest

from parlour.storage import ledger
from parlour.storage.summaries import summary_attempts
from parlour.summaries import timing
from tests.bot.conftest import bot_database_url, stage  # noqa: F401
from tests.bot.test_places import shared_thread
from tests.bot.test_privacy import assert_no_trace, delete, exported, tables_holding, unpacked
from tests.rig.model_server import Reply
from tests.rig.waiting import until
from tests.summaries.scribe import FILLER, Scribe, everything_shown, facts, summary_in
from tests.web.conftest import site  # noqa: F401
from tests.web.site import article

WINDOW = 3000
LONG = "so to say " * 80  # with its answer, a turn takes about 400 tokens
BROKEN = Reply(error=(400, {"message": "No."}))


@pytest.fixture
async def club(stage):  # noqa: F811
    stage.scribe = Scribe(stage.model)
    stage.numbers = itertools.count()
    return await reopen(stage)


async def reopen(club, agent=None, **config):
    defaults = {"conversationMaxTokens": WINDOW, "summarize": True} | config.pop("defaults", {})
    return await club.open(defaults=defaults, models={"helper": agent or {}}, **config)


async def talk(club, turns, channel=None, user=None, *, waits=True):
    for _turn in range(turns):
        answer = await club.ask(user or club.ann, f"fact-{next(club.numbers)} {LONG}", channel)
        if waits:
            await club.bot.app.runtime.summaries.wait()
    return answer


async def until_a_summary_is_asked_for(club, channel=None, user=None):
    for _turn in range(10):
        answer = await talk(club, 1, channel, user, waits=False)
        if club.bot.app.runtime.summaries._jobs or club.scribe.summaries:
            await until(lambda: club.scribe.summaries)
            return answer
    raise AssertionError("no summary was asked for")


def hold_summaries(club):
    gate = asyncio.Event()
    club.scribe.summarize = lambda call: Reply(everything_shown(call).pieces, gate=gate)
    return gate


def first(count):
    return {f"fact-{number}" for number in range(count)}


async def test_nothing_is_forgotten_and_the_cache_is_lost_only_when_the_window_drops(database_url, stage):  # noqa: F811
    stage.database_url = database_url
    stage.scribe = scribe = Scribe(stage.model)
    stage.numbers = itertools.count()
    club = await reopen(stage, {"memory": True})
    await talk(club, 12)
    await reopen(club, {"memory": True})
    await talk(club, 6)
    drops = 0
    for number, (before, call) in enumerate(itertools.pairwise(scribe.answers), 2):
        assert facts(call.prompt) == first(number)
        assert call.input_tokens <= WINDOW
        if not call.prompt.startswith(before.prompt):
            assert call.turns[1] != before.turns[1]
            drops += 1
    assert drops >= 3
    assert len(scribe.summaries) in (drops, drops + 1)
    for before, call in itertools.pairwise(club.model.calls):
        if call.asks_for_summary:
            assert before.prompt.startswith(call.prompt.rpartition("\nuser: ")[0])
            assert call.body["tool_choice"] == "none"


async def test_claude_reads_a_summarys_request_from_its_cache_and_a_tool_that_it_calls_is_not_run(club):
    club.model.simulate_cache = True
    providers = {"anthropic": {"baseUrl": "{model_url}", "api": "messages"}}
    agent = {"provider": "anthropic", "model": "claude-sonnet-5", "memory": True}
    await reopen(club, agent, providers=providers)
    calling = Reply([], tool_calls=[("remember", {"note": "fact-unasked"})])
    club.scribe.summarize = lambda call: everything_shown(call) if "tool_choice" in call.body else calling
    await talk(club, 8)
    warm, forbidden = club.scribe.summaries[:2]
    assert warm.cached_tokens > 0.7 * warm.input_tokens
    assert forbidden.turns == warm.turns
    assert club.scribe.known == first(8)
    assert not await tables_holding(club.bot.app.database, "fact-unasked")


@pytest.mark.parametrize(
    "agent", [{"summarize": False}, {"context_count": 40}, {"agentname": "Jack"}, {"conversationMaxTokens": 1200}]
)
async def test_some_agents_get_no_summary(club, agent):
    await reopen(club, agent)
    await talk(club, 9)
    assert not club.scribe.summaries
    assert "fact-0" not in club.scribe.known


async def test_no_answer_waits_for_a_summary_and_one_that_is_cut_off_is_made_after_a_restart(club):
    hold_summaries(club)
    await until_a_summary_is_asked_for(club)
    answer = await talk(club, 4, waits=False)
    assert answer.text == FILLER.strip()
    assert len(club.scribe.summaries) == 1
    club.scribe.summarize = everything_shown
    await reopen(club)
    await talk(club, 2)
    assert club.scribe.known == first(len(club.scribe.answers))


@pytest.mark.parametrize("failure", [BROKEN, Reply([" "]), Reply(["I can"], finish_reason="content_filter")])
async def test_a_failed_summary_costs_no_answer_and_is_soon_left_alone_for_a_while(club, failure):
    club.scribe.summarize = lambda call: failure
    assert (await talk(club, 11)).text == FILLER.strip()
    assert len(club.scribe.summaries) == timing.QUICK_ATTEMPTS
    assert "Summed up" not in summary_in(club.scribe.answers[-1])

    club.scribe.summarize = everything_shown
    long_ago = summary_attempts.update().values(tried_at=time.time() - timing.FIRST_PAUSE_SECONDS)
    await club.bot.app.database.write(lambda connection: connection.execute(long_ago).rowcount)
    await talk(club, 2)
    assert club.scribe.known == first(13)


async def test_a_summary_is_counted_on_the_askers_budget(club):
    await talk(club, 7)
    await club.idle()
    account = f"user:{club.ann.id}"
    totals = await club.bot.app.database.read(ledger.settled_totals, int(time.time() // 86400), [account])
    assert club.scribe.summaries
    assert totals[account].tokens >= sum(call.input_tokens for call in club.model.calls)


async def test_a_conversation_that_is_far_past_its_window_catches_up_from_its_start(club):
    await reopen(club, {"summarize": False})
    await talk(club, 22)
    await reopen(club)
    await talk(club, 1)
    assert len(club.scribe.summaries) == 3
    await talk(club, 2)
    assert club.scribe.known == first(25)
    assert all(call.input_tokens <= WINDOW for call in club.model.calls)


async def test_a_branch_has_no_summary_of_what_was_said_on_another(club):
    early = await talk(club, 2)
    await talk(club, 7)
    await club.ask(club.ann, "fact-branch", reply_to=early)
    club.numbers = itertools.count(100)
    await talk(club, 7)
    assert summary_in(club.scribe.answers[-1])
    assert club.scribe.known == first(2) | {"fact-branch"} | {f"fact-{number}" for number in range(100, 107)}


async def test_a_retry_and_an_edit_keep_the_summary_and_what_they_replace_is_not_in_it(club):
    answer = await until_a_summary_is_asked_for(club)
    await club.bot.app.runtime.summaries.wait()
    edited = f"fact-{len(club.scribe.answers) - 1}"
    await club.click(club.ann, answer, "Retry")
    await club.edit(club.question, f"fact-new {LONG}")
    await club.idle()
    await club.bot.app.runtime.summaries.wait()
    assert len(club.scribe.summaries) == 1
    await talk(club, 3)
    assert {"fact-0", "fact-new"} <= club.scribe.known
    assert edited not in club.scribe.known


async def test_the_first_answer_in_a_copy_in_a_dm_knows_the_whole_conversation(club):
    await talk(club, 12, club.general)
    made = len(club.scribe.summaries)
    await club.slash(club.ann, "resume", conversation="1")
    assert len(club.scribe.summaries) == made
    await talk(club, 1)
    assert club.scribe.known == first(13)


async def test_a_copy_in_a_group_gets_no_summary_that_may_tell_of_another_channel(club):
    club.scribe.summarize = lambda call: Reply(["They talked in the staff's channel."])
    await talk(club, 12, club.general)
    group = club.group_dm(club.ann, club.bob)
    asked = await club.slash(club.ann, "resume", group, conversation="1")
    await club.click(club.ann, asked.message, "Confirm")
    await club.slash(club.ann, "chat", group, message="And now?")
    await club.idle()
    assert "And now?" in club.scribe.answers[-1].prompt
    assert "staff's channel" not in club.scribe.answers[-1].prompt


async def test_a_deleted_question_leaves_the_summary_that_a_copy_was_given(club):
    await club.ask(club.ann, "fact-regret", club.general)
    regret = club.question
    await talk(club, 12, club.general)
    await club.slash(club.ann, "resume", conversation="1")
    await club.delete(regret)
    await club.idle()
    assert "summaries" not in await tables_holding(club.bot.app.database, "fact-regret")


async def test_a_copy_gets_a_summary_of_its_own_visible_text(club):
    await club.ask(club.ann, "fact-said", club.general, attachments=[club.file("a.txt", b"fact-filed")])
    await talk(club, 8, club.general)
    assert "fact-filed" in summary_in(club.scribe.answers[-1])
    await club.slash(club.ann, "resume", conversation="1")
    await talk(club, 1)
    assert "fact-filed" not in club.scribe.known
    await talk(club, 1)
    assert club.scribe.known == first(10) | {"fact-said"}


@pytest.mark.parametrize("is_being_made", [False, True])
async def test_a_deleted_question_leaves_the_summary(club, is_being_made):
    await talk(club, 1)
    await club.ask(club.ann, "fact-regret")
    regret = club.question
    if is_being_made:
        gate = hold_summaries(club)
        await until_a_summary_is_asked_for(club)
    else:
        await talk(club, 12)
    await club.delete(regret)
    await club.idle()
    if is_being_made:
        gate.set()
        await club.bot.app.runtime.summaries.wait()
    assert "summaries" not in await tables_holding(club.bot.app.database, "fact-regret")
    asked_before = len(club.model.calls)
    await talk(club, 4)
    assert not any("fact-regret" in call.prompt for call in club.model.calls[asked_before:])
    assert "fact-0" in summary_in(club.scribe.answers[-1])


async def test_a_members_deletion_takes_them_out_of_a_shared_threads_summary(club):
    thread = await shared_thread(club, club.general)
    await club.ask(club.bob, "This names the thread", thread)
    await club.ask(club.ann, "fact-anns", thread)
    await talk(club, 9, thread, club.bob)
    assert "fact-anns" in summary_in(club.scribe.answers[-1])
    assert '"bob"' in club.scribe.summaries[0].prompt
    assert not any(b"Summed up" in data for data in unpacked(await exported(club, club.bob)).values())
    await delete(club, club.ann)
    await assert_no_trace(club, "fact-anns")
    await talk(club, 2, thread, club.bob)
    assert club.scribe.known == first(11)


async def test_a_members_deletion_stops_the_summary_that_they_pay_for(club):
    hold_summaries(club)
    await until_a_summary_is_asked_for(club)
    await delete(club, club.ann)
    await until(lambda: club.scribe.summaries[0].disconnected)
    await assert_no_trace(club, "fact-0")
    assert not await tables_holding(club.bot.app.database, "'ann'")


async def test_a_summary_is_shown_exported_and_deleted_when_its_conversation_expires(club, monkeypatch):
    await reopen(club, privacy={"retentionDays": 1})
    await talk(club, 7)
    page = (await club.slash(club.ann, "history", conversation="1")).message
    pages = [page.text]
    while "Summary so far" not in pages[-1] and len(pages) < 5:
        await club.click(club.ann, page, "Next")
        pages.append(page.text)
    assert "Summed up: fact-0 fact-1" in "".join(pages)
    assert any(b"Summed up: fact-0" in data for data in unpacked(await exported(club, club.ann)).values())
    later = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    await club.bot.app.retention.run()
    assert not await tables_holding(club.bot.app.database, "Summed up")


async def test_notes_passages_bystanders_and_recalled_text_never_reach_a_summarys_request(club):
    agent = {"memory": True, "channelMessages": 3, "retrieval": "always", "documents": "handbook"}
    agent["conversationMaxTokens"] = 4000
    await reopen(club, agent, files={"handbook/a.md": "So to say, fact-passage."})
    app = club.bot.app
    await app.runtime.libraries.sync_folder(app.config.agent("helper").library, club.folder / "handbook")
    await club.slash(club.ann, "memory", instructions="fact-instruction")
    await club.ask(club.ann, "My walrus is fact-recalled", club.general)
    await club.slash(club.ann, "new", club.general)
    await club.say(club.bob, "fact-bystander", club.general, mention=False)
    recalls = iter([Reply([], tool_calls=[("recall", {"query": "walrus"})])])
    club.scribe.answer = lambda call: next(recalls, Reply([FILLER]))
    await talk(club, 10, club.general)
    unstored = {"fact-instruction", "fact-passage", "fact-bystander", "fact-recalled"}
    assert unstored <= facts("".join(call.prompt for call in club.scribe.answers[1:]))
    assert not unstored & facts("".join(call.prompt for call in club.scribe.summaries))
    assert first(10) <= club.scribe.known


async def test_a_burst_of_channel_messages_leaves_nothing_between_the_summary_and_the_window(club):
    await reopen(club, {"channelMessages": 4})
    for turn in range(1, 13):
        for _message in range(4):
            await club.say(club.bob, "hm" if turn % 3 else LONG, club.general, mention=False)
        await talk(club, 1, club.general)
        assert club.scribe.known == first(turn)
        assert club.scribe.answers[-1].input_tokens <= WINDOW


async def test_a_summary_of_a_web_page_keeps_tools_with_effects_behind_confirm(club, site):  # noqa: F811
    tools = 'from parlour import tool\n\n@tool\ndef pay() -> str:\n    """Pay."""\n    return "paid"\n'
    agent = {"links": True, "tools": ["pay"]}
    await reopen(club, agent, files={"tools.py": tools}, toolModules=["tools.py"], web={"allowHosts": [site.host]})
    await club.ask(club.ann, site.put("/tea", article("Tea", "<p>Brew it for four minutes.</p>")))
    await club.bot.app.runtime.summaries.wait()
    await talk(club, 12)
    assert "four minutes" not in club.scribe.answers[-1].prompt
    club.scribe.answer = lambda call: Reply([], tool_calls=[("pay", {})])
    question = await club.say(club.ann, "go on")
    await until(lambda: any("Confirm" in answer.buttons for answer in club.answers(question)))
