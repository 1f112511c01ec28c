import asyncio
import time

import pytest

from parlour.messages import File
from parlour.policy.budgets import DAY_SECONDS, today
from parlour.storage import conversations, guilds, ledger, markers, reports, tables
from parlour.storage.ledger import Cost
from parlour.storage.privacy import deletion
from parlour.usage import Usage
from tests.bot.test_access import set_rules
from tests.bot.test_budgets import spent
from tests.bot.test_places import shared_thread
from tests.bot.test_privacy import SECRET, add_conversation, assert_no_trace, files_holding, tables_holding
from tests.bot.test_usage import record


@pytest.fixture
async def club(database_url, stage):
    stage.database_url = database_url
    return await stage.open()


def days_ago(days):
    return time.time() - days * DAY_SECONDS


async def age_conversations(club, days):
    change = tables.conversations.update().values(updated_at=days_ago(days))
    await club.bot.app.database.write(lambda connection: connection.execute(change))


async def titles(club, user):
    found = await club.bot.app.database.read(conversations.page, conversations.user(user.id))
    return {conversation.title for conversation in found}


async def keep_house(club):
    await club.bot.app.retention.run()


async def test_without_retention_nothing_expires(club):
    await club.ask(club.ann, "old")
    await age_conversations(club, 5000)
    await keep_house(club)
    assert await titles(club, club.ann) == {"old"}


async def test_the_operators_retention_runs_by_itself_and_leaves_no_trace(club):
    await club.open(logPath="logs")
    thread = await shared_thread(club, club.general)
    for channel in (None, club.general, thread):
        await club.ask(club.ann, SECRET, channel)
    await age_conversations(club, 31)
    await club.bot.app.database.write(add_conversation, club.ann.id, "recent", created_at=days_ago(29))
    await club.open(logPath="logs", privacy={"retentionDays": 30})
    async with asyncio.timeout(10):
        while await files_holding(club.folder, SECRET) or await tables_holding(club.bot.app.database, SECRET):
            await asyncio.sleep(0.05)
    assert await titles(club, club.ann) == {"recent"}
    await club.ask(club.bob, "anew", thread, mention=False)
    assert club.sent == ["anew"]


async def test_a_servers_retention_reaches_only_conversations_held_in_it(club):
    await club.ask(club.ann, "in a dm")
    await club.ask(club.ann, SECRET, club.general)
    await set_rules(club, retention_days=7)
    await age_conversations(club, 8)
    await club.ask(club.bob, "recent", club.general)
    await keep_house(club)
    await assert_no_trace(club)
    assert (await titles(club, club.ann), await titles(club, club.bob)) == ({"in a dm"}, {"recent"})


async def test_a_servers_agents_documents_and_settings_go_30_days_after_the_bot_left(club):
    app = club.bot.app
    for guild_id, days, word in ((1, 31, SECRET), (12, 29, "walrus")):
        agent = tables.guild_agents.insert().values(guild_id=guild_id, definition={"prompt": word}, changed_at=0)
        await app.database.write(lambda connection, agent=agent: connection.execute(agent))
        await app.runtime.libraries.add(f"guild:{guild_id}:1", File("a.txt", "text/plain", word.encode()))
        await app.database.write(ledger.record, today(), guild_id, 5, "ann", word, Usage(1), 0)
        await app.database.write(guilds.put, guild_id, removed_at=days_ago(days), settings={"default_agent": word})
    await app.database.write(add_conversation, club.ann.id, "her own", guild_id=1)
    await keep_house(club)
    await assert_no_trace(club)
    assert await tables_holding(app.database, "walrus") == {"guilds", "guild_agents", "passages", "usage"}
    assert await titles(club, club.ann) == {"her own"}


async def test_a_server_starts_afresh_when_another_process_has_deleted_its_data(club):
    await set_rules(club, blocked_members=[club.ann.id])
    assert (await club.ask(club.ann, "hi", club.general)).text != "ok"
    await club.remove_bot(club.server)
    await club.idle()
    await deletion.delete_server(club.bot.app.database, club.server.id)
    await club.add_bot(club.server)
    assert (await club.ask(club.ann, "hi", club.general)).text == "ok"


async def test_conversations_do_not_outlive_the_retention_of_a_server_that_is_forgotten(club):
    await club.bot.app.database.write(add_conversation, club.ann.id, SECRET, guild_id=1, created_at=days_ago(40))
    await club.bot.app.database.write(guilds.put, 1, removed_at=days_ago(31), settings={"retention_days": 90})
    await keep_house(club)
    await assert_no_trace(club)


async def test_a_deletion_that_a_kill_cut_off_is_finished(club):
    await club.ask(club.ann, SECRET)
    await club.bot.app.database.write(deletion.hide, [1])
    assert not await titles(club, club.ann)
    await keep_house(club)
    await assert_no_trace(club)


async def test_old_counts_notes_and_abandoned_reservations_are_cleared(club):
    database = club.bot.app.database
    await club.ask(club.ann, "hi")
    before = await spent(club)
    for day in (today(), today() - 2):
        await database.write(ledger.reserve, 99, day, ["total"], Cost(500))
    await database.write(lambda connection: connection.execute(tables.reservations.update().values(made_at=0)))
    await database.write(ledger.reserve, 99, today(), ["total"], Cost(7))
    await database.write(markers.put, "warned:total:tokens", str(today() - 1))
    await database.write(markers.put, "warned:total:nanos", str(today()))
    await record(club, club.ann.id, "ann", "helper", Usage(9), days_ago=91)
    await keep_house(club)
    assert (await spent(club)).tokens == before.tokens + 500 + 7  # an abandoned call may have run
    assert await tables_holding(database, f"{today() - 2}, 'total'") == set()
    assert [await database.read(markers.get, f"warned:total:{name}") for name in ("tokens", "nanos")] == [
        None,
        str(today()),
    ]
    assert [row.agent for row in await database.read(reports.rows_of_day, club.server.id, today() - 91)] == ["helper"]
