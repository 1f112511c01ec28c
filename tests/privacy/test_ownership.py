import json
import time

import pytest
from sqlalchemy import BigInteger, Column, Double, Table, Text, select

from parlour.messages import Message
from parlour.storage import conversations, messages, tables
from parlour.storage.db.schema import all_tables
from parlour.storage.privacy import deletion, holdings, owned_rows, ownership
from parlour.storage.privacy.ownership import belongs_to, older_than
from parlour.storage.tables import RowId, child_of, metadata

ANN = 2**60
BOB = 8


@pytest.mark.parametrize("table", all_tables(), ids=str)
def test_every_table_says_whose_data_it_holds(table):
    assert "ownership" in table.info, "Give it `info=belongs_to(...)` or `info=belongs_to_nobody()`."
    declared = ownership.of(table)
    assert table.primary_key
    assert set(declared.secret) <= set(table.c.keys())
    for by in filter(None, (declared.member, declared.server)):
        assert {by.column, *by.blank} <= set(table.c.keys())
    if declared.parent:
        assert [key.ondelete for key in table.c[declared.parent].foreign_keys] == ["CASCADE"]
    if declared.quotes_conversation:
        assert tables.conversations in owned_rows.lineage(table)
    if "user_id" in table.c:
        assert declared.member, "A table with members' ids must name their column."


@pytest.fixture
async def new_tables(database):
    pets = Table(
        "pets",
        metadata,
        Column("id", RowId, primary_key=True),
        Column("user_id", BigInteger),
        Column("guild_id", BigInteger),
        Column("token", Text),
        Column("seen_at", Double),
        info=belongs_to(member="user_id", server="guild_id", secret=("token",), expires=older_than("seen_at", days=1)),
    )
    tricks = Table(
        "tricks",
        metadata,
        child_of("pets", "pet_id", primary_key=True),
        Column("name", Text, primary_key=True),
        info=belongs_to(parent="pet_id"),
    )
    digests = Table(
        "digests",
        metadata,
        child_of("messages", "message_id", primary_key=True),
        Column("text", Text),
        info=belongs_to(parent="message_id", quotes_conversation=True),
    )

    def fill(connection):
        metadata.create_all(connection)
        now = time.time()
        for row in [
            (1, ANN, None, "hush", now),
            (2, BOB, 5, "hush", now),
            (3, BOB, 6, "hush", 0),
            (4, BOB, 55, "", now),
        ]:
            connection.execute(pets.insert().values(row))
            connection.execute(tricks.insert().values((row[0], "sit")))

    await database.write(fill)
    yield pets, tricks, digests
    for table in (digests, tricks, pets):
        metadata.remove(table)


async def values(database, column):
    return await database.read(lambda connection: sorted(connection.scalars(select(column))))


async def test_export_deletion_and_expiry_follow_from_the_declaration_of_a_new_table(database, new_tables):
    pets, tricks, _digests = new_tables
    exported = await database.read(holdings.declared_rows, ANN)
    assert [pet["user_id"] for pet in exported["pets"]] == [str(ANN)]
    assert exported["tricks"] == [{"pet_id": "1", "name": "sit"}]
    assert "hush" not in json.dumps(exported)

    await deletion.delete_member(database, ANN)
    assert await values(database, pets.c.id) == [2, 3, 4]
    await deletion.delete_server(database, 5)
    assert await values(database, pets.c.id) == [3, 4]
    await deletion.delete_expired(database)
    assert await values(database, tricks.c.pet_id) == [4]


async def test_what_quotes_a_shared_conversation_goes_with_any_speaker_and_is_exported_to_none(database, new_tables):
    digests = new_tables[2]

    def talk(connection, owner, *authors):
        conversation = conversations.create(connection, owner, "")
        head = None
        for author in authors:
            [head] = messages.append(connection, conversation, head, [Message("user", "hi")], author=str(author))
        connection.execute(digests.insert().values(message_id=head, text=owner))

    await database.write(talk, "thread:1", ANN, BOB)
    await database.write(talk, "thread:2", BOB)
    await database.write(talk, f"user:{BOB}", BOB)
    assert [row["text"] for row in (await database.read(holdings.declared_rows, BOB))["digests"]] == [f"user:{BOB}"]
    await deletion.delete_member(database, ANN)
    assert await values(database, digests.c.text) == ["thread:2", f"user:{BOB}"]
