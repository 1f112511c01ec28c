import asyncio
import random

import pytest
from sqlalchemy import func, select

from parlour.memory import keywords
from parlour.memory.recall import Recall
from parlour.memory.upkeep import Upkeep
from parlour.retrieval.query import Query
from parlour.storage import conversations
from parlour.storage.search import message_blocks, tables
from tests.memory.test_search import OWNER, found, store


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(message_blocks, "MAX_MESSAGES", 10)
    monkeypatch.setattr(message_blocks, "MAX_LOOSE", 4)
    monkeypatch.setattr(message_blocks, "FILTER_BITS", 256)


async def seeming_holders(database, term):
    return (await database.read(message_blocks.look_up, OWNER, [term])).holders[term].bit_count()


async def rows_in(database, table):
    return await database.read(lambda connection: connection.scalar(select(func.count()).select_from(table)))


async def test_every_message_stays_findable_while_others_are_added_and_deleted(database):
    chance = random.Random(1)
    kept = {}
    for number in range(1000, 1030):
        kept[number] = await store(database, *(f"{number} part{part}" for part in range(chance.randint(1, 12))))
        if chance.random() < 0.4:
            deleted = kept.pop(chance.choice(list(kept)))
            await database.write(conversations.delete, [deleted.id])
        if kept:
            sought = chance.choice(list(kept))
            assert f"{sought} part0" in await found(database, str(sought))
    for number in range(1000, 1030):
        assert bool(await found(database, str(number))) == (number in kept)


async def test_a_deleted_message_leaves_no_bit_behind(database):
    first = await store(database, "oboe")
    second = await store(database, *["tuba"] * 25)
    assert await found(database, "oboe")
    assert await seeming_holders(database, "oboe") == 1
    await database.write(conversations.delete, [first.id])
    assert await seeming_holders(database, "oboe") == 0
    assert await found(database, "tuba")
    assert await seeming_holders(database, "tuba") == 25
    await database.write(conversations.delete, [second.id])
    assert await rows_in(database, tables.message_blocks) == await rows_in(database, tables.block_bits) == 0


async def test_a_block_is_not_stored_if_a_message_was_deleted_while_it_was_made(database):
    conversation = await store(database, "oboe")
    await store(database, *["tuba"] * 5)
    block = await database.read(message_blocks.make_next, OWNER)
    await database.write(conversations.delete, [conversation.id])
    await database.write(message_blocks.put, block)
    assert await rows_in(database, tables.message_blocks) == 0


async def test_a_deletion_in_another_process_waits_for_a_block_and_then_deletes_it(database):
    conversation = await store(database, *["oboe"] * 5)
    block = await database.read(message_blocks.make_next, OWNER)
    with database.transaction() as connection:
        message_blocks.put(connection, block)
        deletion = database.write(conversations.delete, [conversation.id])
        await asyncio.sleep(0.1)
    await deletion
    assert await rows_in(database, tables.message_blocks) == 0


async def test_an_old_match_is_found_behind_many_that_only_seem_to_match(database, monkeypatch):
    monkeypatch.setattr(message_blocks, "FILTER_BITS", 1)
    monkeypatch.setattr(message_blocks, "MAX_MESSAGES", 200)
    await store(database, "An oboe is an instrument with two reeds")
    await store(database, *["tuba"] * 150)
    await Recall(database, None).prepare_some(OWNER)
    assert await seeming_holders(database, "oboe") == 151
    assert "An oboe" in await found(database, "oboe")


async def test_a_message_scores_the_same_in_a_block_as_outside(database):
    for texts in (["oboe reed"], ["tuba"] * 18, ["oboe reed"]):
        await store(database, *texts)
    await store(database, "oboe reed")
    await found(database, "oboe")
    oldest, *others = (await database.read(keywords.rank, OWNER, Query("oboe reeds"))).scores.values()
    assert others == [oldest, oldest]


async def test_blocks_are_made_in_the_background(database):
    await store(database, *["tuba"] * 20)
    upkeep = Upkeep(Recall(database, None), database)
    upkeep.catch_up("1")
    async with asyncio.timeout(10):
        while await seeming_holders(database, "tuba") < 20:
            await asyncio.sleep(0.01)
    await upkeep.close()
