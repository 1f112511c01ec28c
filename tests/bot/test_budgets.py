import asyncio

import pytest

from parlour.errors import RefusedError
from parlour.policy import billing
from parlour.policy.billing import Billing
from parlour.policy.budget_notices import resets
from parlour.policy.budgets import Payer, today
from parlour.storage import ledger
from parlour.storage.ledger import Cost
from parlour.usage import Usage
from tests.bot.test_access import WAYS, by_dm, by_mention, set_rules
from tests.rig.model_server import Reply
from tests.rig.waiting import until

SHORT = {"responseTokens": 100}
LONG_TEXT = b"Filler about nothing much.\n\n" * 3000


async def spent(club, account="total"):
    await club.idle()
    return (await club.bot.app.database.read(ledger.totals, today(), [account]))[account]


async def spend(club, tokens, user=None):
    """As if a member of the server had used that much."""
    payer = Payer((user or club.bob).id, club.server.id, "helper")
    async with club.bot.app.billing.meter(payer)("openai", "rig-model", Usage()) as charge:
        charge.used = Usage(input=tokens)
    await club.idle()


def reported(club):
    return sum(call.input_tokens + 1 for call in club.model.calls)


async def test_every_way_of_asking_is_charged_to_the_member_their_server_and_the_total(database_url, stage):
    stage.database_url = database_url
    club = await stage.open(prices={"rig-model": {"input": 2, "output": 2}})
    for ask in WAYS.values():
        await ask(club, club.ann)
    await club.click(club.ann, await club.ask(club.ann, "again"), "Retry")
    await club.edit(club.question, "edited")
    await club.idle()
    assert len(club.model.calls) == len(WAYS) + 3
    for account in ("total", f"user:{club.ann.id}", f"guild:{club.server.id}"):
        assert await spent(club, account) == Cost(reported(club), reported(club) * 2000)


async def test_with_the_budget_spent_no_way_of_asking_reaches_the_model_even_after_a_restart(stage):
    club = await stage.open(limits={"userTokensPerDay": 10_000})
    answer, question = await club.ask(club.ann, "hi"), club.question
    await spend(club, 9_950, club.ann)
    await club.open(limits={"userTokensPerDay": 10_000})
    assert "your daily budget" in (await club.click(club.ann, answer, "Retry")).text
    await club.edit(question, "edited")
    await club.idle()
    assert answer.text == "ok"
    for name, ask in WAYS.items():
        if name not in ("dm", "mention"):  # which have had their one refusal
            assert "your daily budget of 10,000 tokens" in await ask(club, club.ann), name
    assert not await club.ask(club.ann, "hi")
    assert not await club.ask(club.ann, "hi", club.general)
    assert len(club.model.calls) == 1
    assert await by_dm(club, club.bob) == "ok"


@pytest.mark.parametrize(
    ("limits", "rules", "named"),
    [
        ({"guildTokensPerDay": 100}, {}, "the server's daily budget of 100 tokens"),
        ({"totalTokensPerDay": 100}, {}, "the bot's total daily budget of 100 tokens"),
        ({"totalDollarsPerDay": 0.0001}, {}, "the bot's total daily budget of $0.0001"),
        ({}, {"tokens_per_member": 100}, "your daily budget of 100 tokens in this server"),
        ({"userTokensPerDay": 100}, {"tokens_per_member": 10**6}, "your daily budget of 100 tokens."),
    ],
)
async def test_a_refusal_names_the_limit_and_when_it_resets(stage, limits, rules, named):
    club = await stage.open(limits=limits, prices={"rig-model": {"input": 1, "output": 1}})
    await set_rules(club, **rules)
    for refusal in (await by_dm(club, club.ann), await by_mention(club, club.bob)):
        assert named in refusal
        assert resets() in refusal
    assert not club.model.calls
    assert await spent(club) == Cost()


async def test_budgets_start_afresh_at_midnight(stage, monkeypatch):
    club = await stage.open(limits={"userTokensPerDay": 10_000})
    await spend(club, 9_999, club.ann)
    assert "budget" in await by_dm(club, club.ann)
    monkeypatch.setattr(billing, "today", lambda tomorrow=today() + 1: tomorrow)  # noqa: B008
    assert await by_dm(club, club.ann) == "ok"


async def test_a_rush_on_the_last_cent_does_not_overshoot(database_url, stage):
    stage.database_url = database_url
    prices = {"rig-model": {"input": 0, "output": 40}}  # a full answer costs 0.4 cents
    club = await stage.open(defaults=SHORT, limits={"totalDollarsPerDay": 0.01}, prices=prices)
    club.reply(*["w "] * 100, first_token_after=0.3)
    questions = [await club.say(club.user(f"member{n}"), "hi") for n in range(5)]
    assert (await spent(club)).nanos == 8_000_000
    assert len(club.model.calls) == 2
    assert sum(resets() in club.answer_text(question) for question in questions) == 3


async def test_two_processes_do_not_overshoot_between_them(database_url, database, stage):
    stage.database_url = database_url
    app = (await stage.open(limits={"totalTokensPerDay": 1010}, prices={"m": {"input": 0}})).bot.app
    other = Billing(app.config, database, app.platform, app.tasks)

    async def call(whose, user_id):
        async with whose.meter(Payer(user_id))("openai", "m", Usage(output=100)) as charge:
            charge.used = Usage(output=100)

    calls = [call(whose, n) for n in range(1, 21) for whose in (app.billing, other)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert outcomes.count(None) == 10
    assert all(isinstance(outcome, RefusedError) for outcome in filter(None, outcomes))


async def test_endless_tool_rounds_end_at_the_budget(stage):
    club = await stage.open(defaults=SHORT | {"tools": ["channel_info"]}, limits={"userTokensPerDay": 700})
    club.model.script = lambda call: Reply(["."], tool_calls=[("channel_info", {})])
    assert "your daily budget" in await by_dm(club, club.ann)
    assert 1 < len(club.model.calls) < 10
    assert (await spent(club)).tokens == reported(club) <= 700


async def test_a_stopped_answer_is_charged_for_what_it_used(club):
    club.reply("word " * 80, stall=True)
    question = await club.say(club.ann, "go")
    await until(lambda: club.answers(question))
    await club.click(club.ann, club.answers(question)[0], "Stop")
    assert 100 < (await spent(club)).tokens < 300


async def test_a_call_that_the_provider_refuses_costs_nothing(club):
    club.reply(error=(400, {"message": "No"}))
    await club.ask(club.ann, "go")
    assert await spent(club) == Cost()


async def test_a_call_stopped_while_it_is_being_reserved_holds_nothing_back(stage):
    club = await stage.open(prices={"m": {"input": 1}})

    async def call():
        async with club.bot.app.billing.meter(Payer(1))("openai", "m", Usage(output=100)):
            await asyncio.Event().wait()

    calling = asyncio.create_task(call())
    await asyncio.sleep(0)
    calling.cancel()
    await asyncio.wait([calling])
    await club.idle()
    assert await spent(club) == Cost()


async def test_hosted_tools_count_as_extra_calls_until_there_is_no_room_for_more(stage):
    club = await stage.open(defaults={"api": "responses", "webSearch": True}, limits={"extraCallsPerDay": 12})
    club.reply("found", items=[{"type": "web_search_call", "id": f"search{n}"} for n in range(2)])
    while "hosted tool calls" not in await by_dm(club, club.ann):
        assert len(club.model.calls) <= 6
    assert 0 < (await spent(club)).extra_calls == 2 * len(club.model.calls)


async def test_transcription_counts_as_an_extra_call_and_needs_a_member_with_tokens(stage):
    config = {"providers": {"openai": {"transcriptionModel": "ears"}}, "limits": {"extraCallsPerDay": 1}}
    club = await stage.open(**config, prices={"ears": {"input": 0}})
    await set_rules(club, member_tokens={str(club.bob.id): 0})
    answers = []
    for user in (club.bob, club.ann, club.ann):
        question = await club.voice(user, b"OggS")
        await club.idle()
        answers.append(club.answer_text(question))
    assert "0 tokens in this server" in answers[0]
    assert answers[1] == "ok"
    assert "transcriptions" in answers[2]
    assert [call.api for call in club.model.other_calls].count("transcriptions") == 1


async def test_embeddings_are_charged_to_the_member_and_refused_past_their_budget(stage):
    club = await stage.open(embeddings={"model": "vectors"}, prices={"vectors": {"input": 1}})
    await set_rules(club, member_tokens={str(club.bob.id): 2000})
    assert "budget" in (await club.ask(club.bob, "what?", attachments=[club.file("long.txt", LONG_TEXT)])).text
    assert not any(call.api == "embeddings" for call in club.model.other_calls)

    await club.ask(club.ann, "what?", attachments=[club.file("long.txt", LONG_TEXT)])
    cost = await spent(club, f"user:{club.ann.id}")
    assert cost.nanos == (cost.tokens - reported(club)) * 1000 > len(LONG_TEXT) * 200


async def test_at_80_percent_the_log_channel_and_the_owner_are_each_told_once(stage):
    log, german = stage.channel(stage.server, "log"), stage.user("greta", locale="de")
    limits = {"guildTokensPerDay": 100_000, "totalTokensPerDay": 110_000}
    club = await stage.open(limits=limits)
    await set_rules(club, log_channel=log.id)
    await club.slash(german, "help")
    await spend(club, 79_999)
    assert not log.messages
    await by_dm(club, club.ann)
    await until(lambda: log.messages)
    assert not club.dms(club.discord.owner)

    await spend(club, 87_999 - (await spent(club)).tokens)
    await by_dm(club, german)
    await until(lambda: club.dms(club.discord.owner))
    await club.open(limits=limits)
    await by_dm(club, club.ann)
    [to_admins], [to_owner] = log.messages.values(), club.dms(club.discord.owner)
    assert to_admins.text.startswith("80% of the server's daily budget of 100,000 tokens")
    assert to_owner.text.startswith("80% of the bot's total daily budget of 110,000 tokens")


async def test_what_is_only_reserved_raises_no_warning(stage):
    club = await stage.open(limits={"totalTokensPerDay": 100_000})
    await club.bot.app.database.write(ledger.reserve, 0, today(), ["total"], Cost(90_000))
    assert await by_dm(club, club.ann) == "ok"
    await club.idle()
    assert not club.dms(club.discord.owner)


async def test_a_refused_edit_or_continue_leaves_the_answer_as_it_was(stage):
    club = await stage.open()
    club.reply("half", finish_reason="length")
    answer, question = await club.ask(club.ann, "hi"), club.question
    await club.open(limits={"userTokensPerDay": 10})
    assert "your daily budget" in (await club.click(club.ann, answer, "Continue")).text
    await club.edit(question, "edited")
    await club.idle()
    assert answer.buttons == ["Continue", "Retry", "Another agent"]

    await club.open()
    club.reply("again")
    await club.click(club.ann, answer, "Retry")
    assert (answer.text, club.sent) == ("again", ["hi"])
    await club.edit(question, "edited twice")
    await club.idle()
    assert club.sent == ["edited twice"]


async def test_the_owner_is_warned_of_a_server_that_has_no_log_channel(stage):
    club = await stage.open(limits={"guildTokensPerDay": 100_000, "userTokensPerDay": None})
    await spend(club, 85_000)
    await until(lambda: club.dms(club.discord.owner))
    [warning] = club.dms(club.discord.owner)
    assert str(club.server.id) in warning.text
    assert "80% of the server's daily budget" in warning.text
