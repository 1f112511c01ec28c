import asyncio
import base64
import random
import threading

import pytest

from parlour.errors import Fault, ProviderError, RefusedError
from parlour.policy.budgets import Payer, today
from parlour.policy.small_budgets import why_too_small
from parlour.providers.pricing import price_table
from parlour.storage import ledger, reports
from parlour.storage.db.faults import UnavailableError
from parlour.storage.ledger import Cost
from parlour.usage import Usage, flat_rate
from tests.bot.test_access import by_dm
from tests.bot.test_budgets import spend, spent
from tests.rig.waiting import until

PRICED = {"rig-model": {"input": 1, "output": 10}}
REASONING = {"reasoningEffort": "high", "responseTokens": 1000}


def meter(club, payer=None):
    return club.bot.app.billing.meter(payer or Payer(club.ann.id, club.server.id, "helper", name="ann"))


async def rows(club):
    return await club.bot.app.database.read(reports.rows_of_day, club.server.id, today())


async def settles_at(club, nanos):
    async with asyncio.timeout(20):
        while (await spent(club)).nanos != nanos:
            await asyncio.sleep(0.02)


def output_limit(call):
    return call.body.get("max_tokens") or call.body["max_completion_tokens"]


@pytest.fixture
def table_gate(monkeypatch):
    """The price table answers only once this is set."""
    gate = threading.Event()
    look_up = price_table.look_up
    monkeypatch.setattr(price_table, "look_up", lambda models: gate.wait(20) and look_up(models))
    yield gate
    gate.set()


async def test_the_first_answer_comes_before_the_price_table_and_its_cost_is_corrected(database_url, stage, table_gate):
    stage.database_url = database_url
    club = await stage.open(defaults={"model": "gpt-6-luna"})
    assert await by_dm(club, club.ann) == "ok"
    tokens = club.model.calls[0].input_tokens
    assert (await spent(club)).nanos == tokens * 15_000 + 75_000
    table_gate.set()
    await settles_at(club, tokens * 100 + 500)
    assert [(row.use.calls, row.use.nanos) for row in await rows(club)] == [(1, tokens * 100 + 500)] * 2


async def test_calls_that_began_at_the_assumed_price_do_not_crowd_out_later_ones(database_url, stage, table_gate):
    stage.database_url = database_url
    club = await stage.open(limits={"totalDollarsPerDay": 0.0751})

    async def call():
        async with meter(club)("openai", "gpt-6-luna", Usage(output=1000)):
            pass

    async with meter(club)("openai", "gpt-6-luna", Usage(output=1000)):
        second = asyncio.create_task(call())
        await club.idle()
        table_gate.set()
        await second
        assert (await spent(club)).nanos == 500_125


async def test_the_cost_that_a_server_reports_comes_before_any_price(stage):
    club = await stage.open(prices=PRICED)
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "cost": 0.25}
    club.reply(raw=[{"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}], "usage": usage}])
    await by_dm(club, club.ann)
    assert await spent(club) == Cost(11, 250_000_000)


async def test_an_alias_on_a_private_proxy_pays_for_the_model_that_answered(club):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    choices = [{"delta": {"content": "ok"}, "finish_reason": "stop"}]
    club.reply(raw=[{"model": "gpt-6-sol", "choices": choices, "usage": usage}])
    await by_dm(club, club.ann)
    await settles_at(club, 3_000_000)


async def test_stopped_reasoning_is_charged_up_to_the_output_limit(stage):
    club = await stage.open(defaults=REASONING, prices=PRICED)
    club.reply("first", stall=True)
    question = await club.say(club.ann, "go")
    await until(lambda: club.answers(question))
    await club.click(club.ann, club.answers(question)[0], "Stop")
    assert (await spent(club)).nanos > output_limit(club.model.calls[0]) * 10_000 > 10**8


async def test_every_attempt_that_is_cut_off_while_reasoning_is_charged(stage):
    club = await stage.open(defaults=REASONING, prices=PRICED)
    club.reply(hang_up=True)
    await by_dm(club, club.ann)
    assert len(club.model.calls) > 1
    assert (await spent(club)).tokens > sum(map(output_limit, club.model.calls))


async def test_stopped_dense_input_is_charged_by_its_density(club):
    club.reply("first", stall=True)
    question = await club.say(club.ann, base64.b64encode(random.Random(1).randbytes(1200)).decode())
    await until(lambda: club.answers(question))
    await club.click(club.ann, club.answers(question)[0], "Stop")
    assert (await spent(club)).tokens > 1100


async def test_a_call_killed_with_the_process_is_charged_in_full_to_its_agent_and_member(database_url, stage):
    stage.database_url = database_url
    club = await stage.open()
    accounts = ["total", f"user:{club.ann.id}", f"guild:{club.server.id}"]
    await club.bot.app.database.write(ledger.reserve, 0, today(), accounts, Cost(5000, 70), "poet", 1500)
    await club.open()
    await club.open()
    assert await spent(club) == Cost(5000, 70)
    use = reports.Use(calls=1, input=3500, output=1500, nanos=70)
    assert [(row.agent, row.user_id, row.use) for row in await rows(club)] == [("poet", 0, use), ("", club.ann.id, use)]


async def test_a_settlement_that_meets_a_database_fault_is_made_once_the_fault_passes(stage, monkeypatch):
    club = await stage.open(prices=PRICED)
    faults = [UnavailableError("locked")] * 3
    record = ledger.record

    def flaky(*arguments):
        if faults:
            raise faults.pop()
        record(*arguments)

    monkeypatch.setattr(ledger, "record", flaky)
    monkeypatch.setattr("parlour.storage.db.database.RETRY_SECONDS", 0.01)
    async with meter(club)("openai", "rig-model", Usage(5000)) as charge:
        charge.used = Usage(7)
    await settles_at(club, 7000)
    assert not faults


async def test_hosted_tools_are_each_charged_at_their_own_price(stage):
    agent = {"api": "responses", "webSearch": True, "imageGeneration": True, "code": "hosted"}
    club = await stage.open(defaults=agent, prices={"rig-model": {"input": 1e-9}})
    kinds = ["web_search_call", "image_generation_call", "code_interpreter_call", "code_interpreter_call"]
    club.reply("done", items=[{"type": kind, "id": f"call{n}"} for n, kind in enumerate(kinds)])
    await by_dm(club, club.ann)
    assert (await spent(club))[1:] == (290_000_000, 4)


async def test_a_server_pays_for_flat_priced_calls_without_a_member_unless_they_are_refused(stage):
    club = await stage.open(limits={"totalDollarsPerDay": 0.05}, prices={"painter": {"input": 0, "image": 0.04}})
    servers = meter(club, Payer(guild_id=club.server.id, agent="poet"))
    image = Usage(extra_calls=1, images=1)
    with pytest.raises(ProviderError):
        async with flat_rate(servers, "openai", "painter", image):
            raise ProviderError("Filtered.", Fault.REJECTED)
    async with flat_rate(servers, "openai", "painter", image):
        pass
    async with flat_rate(servers, "web", "brave", Usage(extra_calls=1, dollars=0.005)):
        pass
    assert await spent(club, f"guild:{club.server.id}") == Cost(0, 45_000_000, 2)
    with pytest.raises(RefusedError):
        async with flat_rate(servers, "openai", "painter", image):
            pass
    assert not club.bot.app.billing.prices.assumed


@pytest.mark.parametrize("limits", [{"userTokensPerDay": 1500}, {"totalDollarsPerDay": 0.014}])
async def test_an_answer_is_shortened_to_fit_a_small_budget_and_the_member_is_told(database_url, stage, limits):
    stage.database_url = database_url
    club = await stage.open(limits=limits, prices=PRICED)
    club.reply("long", finish_reason="length")
    answer = await club.ask(club.ann, "hi")
    assert 1200 < output_limit(club.model.calls[0]) < 1500 - club.model.calls[0].input_tokens
    assert "budget" in answer.text
    assert "Continue" in answer.buttons


async def test_a_budget_that_can_never_pay_for_an_answer_says_so_to_the_member_and_the_admin(stage):
    club = await stage.open(defaults=REASONING, limits={"userTokensPerDay": 1500})
    assert "whole budget is too small" in await by_dm(club, club.ann)
    assert not club.model.calls
    agents = club.bot.app.config.agents.values()
    providers = club.bot.app.runtime.providers
    assert "helper, poet" in why_too_small(1500, agents, providers)
    assert not any(why_too_small(tokens, agents, providers) for tokens in (None, 0, 20_000))


async def test_a_refusal_says_when_a_shorter_question_or_a_short_wait_would_help(stage):
    club = await stage.open(limits={"userTokensPerDay": 10_000})
    async with meter(club)("openai", "rig-model", Usage(9900)):
        assert "try again in a moment" in await by_dm(club, club.ann)
    await spend(club, 9400, club.ann)
    assert "A shorter question" in (await club.ask(club.ann, "word " * 390)).text


async def test_a_rename_keeps_an_agents_usage_together_and_a_blank_name_replaces_none(database_url, stage):
    stage.database_url = database_url
    club = await stage.open()
    write = club.bot.app.database.write
    for name, agent in (("ann", "old"), ("", "new")):
        await write(ledger.record, today(), club.server.id, club.ann.id, name, agent, Usage(5), 0)
    await write(ledger.record, today(), 1, 0, "", "old", Usage(5), 0)
    await write(ledger.rename_agent, club.server.id, "old", "new")
    assert [(row.agent, row.name, row.use.input) for row in await rows(club)] == [("new", "", 10), ("", "ann", 10)]
    assert list(await club.bot.app.database.read(reports.by_agent, 1, range(today(), today() + 1))) == ["old"]
