import asyncio
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import select, text

from parlour.errors import SetupError, StorageError
from parlour.messages import Message
from parlour.storage import Database, conversations, markers, messages, tables
from parlour.storage.db import direct, location, schema
from parlour.storage.db.locks import claim

NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{current}"

def upgrade():
    rebuild = "always" if op.get_bind().dialect.name == "sqlite" else "auto"
    with op.batch_alter_table("conversations", recreate=rebuild) as table:
        table.add_column(sa.Column("colour", sa.Text))
    op.execute("UPDATE {table} SET colour = 'green'")
"""


def converse(connection):
    conversation = conversations.create(connection, "user:1", "Plans")
    return messages.append(connection, conversation, None, [Message("user", "hello")])[0]


def release_with_a_migration(monkeypatch, tmp_path, table="conversations"):
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (folder / "versions" / "format_9000.py").write_text(NEXT_REVISION.format(current=schema.REVISION, table=table))
    monkeypatch.setattr(schema, "MIGRATIONS", folder)
    monkeypatch.setattr(schema, "REVISION", "9000")


async def test_an_older_database_is_upgraded_and_then_refused_by_the_older_release(
    database, database_url, monkeypatch, tmp_path
):
    message_id = await database.write(converse)
    with monkeypatch.context() as patch:
        release_with_a_migration(patch, tmp_path)
        with closing(Database(database_url)) as upgraded:
            colour = await upgraded.read(lambda connection: connection.scalar(text("SELECT colour FROM conversations")))
            assert colour == "green"
            assert (await upgraded.read(messages.get, message_id)).text == "hello"
    with pytest.raises(StorageError, match="newer release"):
        Database(database_url)


async def test_an_upgrade_that_fails_changes_nothing(database, database_url, monkeypatch, tmp_path):
    await database.write(converse)
    with monkeypatch.context() as patch:
        release_with_a_migration(patch, tmp_path, table="missing")
        with pytest.raises(StorageError):
            Database(database_url)
    with closing(Database(database_url)) as same:
        assert "colour" not in await same.read(lambda c: list(c.execute(text("SELECT * FROM conversations")).keys()))


async def test_deleting_still_reaches_a_conversations_messages_after_opening(database):
    message_id = await database.write(converse)
    await database.write(conversations.delete, [1])
    assert not await database.read(messages.get, message_id)


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    (path := tmp_path / "parlour.db").write_bytes(b"holiday photos" * 1000)
    with pytest.raises(StorageError, match=r"parlour\.db: The database is damaged"):
        Database(f"sqlite:///{path}")
    assert path.read_bytes() == b"holiday photos" * 1000


async def test_once_damage_is_met_nothing_more_is_written(tmp_path):
    url, path = f"sqlite:///{tmp_path / 'parlour.db'}", tmp_path / "parlour.db"
    with closing(Database(url)) as database:
        await database.write(converse)
        where = "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = 'messages'"
        offset = await database.read(lambda connection: connection.scalar(text(where)))
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 100)
    damaged = path.read_bytes()

    with closing(Database(url)) as database:
        with pytest.raises(StorageError, match="damaged"):
            await database.read(messages.get, 1)
        with pytest.raises(StorageError, match="damaged"):
            await database.write(markers.put, "anything")
    assert path.read_bytes() == damaged


async def test_a_locked_database_is_explained_at_start_and_to_every_waiting_write(tmp_path, monkeypatch):
    monkeypatch.setattr(location, "BUSY_SECONDS", 0.05)
    url = f"sqlite:///{tmp_path / 'parlour.db'}"
    with closing(Database(url)) as database, closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="locked by another program"):
            Database(url)
        errors = await asyncio.gather(*(database.write(markers.put, str(n)) for n in range(50)), return_exceptions=True)
        assert all("locked by another program" in str(error) for error in errors)
        other.rollback()
        assert await database.write(markers.put, "free")


def test_a_claim_excludes_another_until_it_ends(database_url):
    with claim(database_url), pytest.raises(SetupError, match="already running"), claim(database_url):
        pass
    with claim(database_url) as held:
        held.confirm()


def test_a_range_of_shards_needs_postgresql(tmp_path):
    with pytest.raises(SetupError, match="need PostgreSQL"), claim(f"sqlite:///{tmp_path}/parlour.db", [0], 2):
        pass


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("shards", "count", "said"),
    [([1, 2], 4, "with shard 1"), ([2], 8, "with --shard-count 4"), (None, None, "with --shard-count 4")],
)
def test_claims_that_would_overlap_are_refused(postgres_url, shards, count, said):
    with claim(postgres_url, [0, 1], 4):
        with pytest.raises(SetupError, match=said), claim(postgres_url, shards, count):
            pass
        with claim(postgres_url, [2, 3], 4) as held:
            held.confirm()


@pytest.mark.postgres
async def test_a_claim_outlives_a_cut_connection_unless_another_process_took_it(postgres_url):
    cut = text("""
        SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()
    """)
    with claim(postgres_url) as held, closing(Database(postgres_url)) as database:
        await database.read(lambda connection: connection.execute(cut).all())
        held.confirm()
        with pytest.raises(SetupError, match="already running"), claim(postgres_url):
            pass
        await database.read(lambda connection: connection.execute(cut).all())
        with claim(postgres_url), pytest.raises(SetupError, match="already running"):
            held.confirm()


@pytest.mark.postgres
async def test_two_processes_that_deadlock_both_get_their_change_made(postgres_url):
    holding = {"a": threading.Event(), "b": threading.Event()}

    def cross(connection, first, second):
        markers.put(connection, first, first)
        holding[first].set()
        holding[second].wait(10)
        markers.put(connection, second, first)
        return first

    with closing(Database(postgres_url)) as one, closing(Database(postgres_url)) as two:
        assert await asyncio.gather(one.write(cross, "a", "b"), two.write(cross, "b", "a")) == ["a", "b"]


def test_a_password_is_never_part_of_a_databases_name():
    for url in ("postgresql://ann:hunter2@localhost/parlour", "postgresql://ann@localhost/parlour?password=hunter2"):
        assert "hunter2" not in str(location.Location(url))


async def test_a_direct_statement_stores_and_reads_what_sqlalchemy_would(database):
    row = {
        "owner": "user:1",
        "title": "Plans",
        "folded_title": "plans",
        "agent": "",
        "created_at": 1.5,
        "updated_at": 2.0,
    }
    rows = [row | {"key": "1", "extra": {"tags": ["ü", None]}}, row | {"key": "2", "extra": None}]
    everything = select(tables.conversations).order_by(tables.conversations.c.id)
    await database.write(direct.execute, tables.conversations.insert(), *rows)
    usual = await database.read(lambda connection: connection.execute(everything).all())
    assert [(each.extra, each.has_documents) for each in usual] == [({"tags": ["ü", None]}, False), (None, False)]
    assert list(map(tuple, await database.read(direct.execute, everything, {}))) == list(map(tuple, usual))
    with pytest.raises(StorageError, match="changed or deleted"):
        await database.write(direct.execute, tables.conversations.insert(), rows[0])


async def test_a_write_that_waits_for_another_keeps_its_place_and_is_made_alone_if_none_comes(database):
    waiting = database.write_with_next(markers.put, "colour", "red")
    await database.write(markers.put, "colour", "green")
    await waiting
    assert await database.read(markers.get, "colour") == "green"
    await database.write_with_next(markers.put, "colour", "blue")
    assert await database.read(markers.get, "colour") == "blue"


async def test_a_write_that_waits_for_another_is_made_before_the_database_closes(tmp_path):
    url = location.sqlite_url(tmp_path / "parlour.db")
    with closing(Database(url)) as database:
        waiting = database.write_with_next(markers.put, "colour", "red")
    await waiting
    with closing(Database(url)) as database:
        assert await database.read(markers.get, "colour") == "red"


async def test_a_step_of_a_long_job_does_not_overtake_a_write_that_waits_for_another(database):
    waiting = database.write_with_next(markers.put, "colour", "red")
    await database.write_bulk(markers.remove, "colour")
    await waiting
    assert await database.read(markers.get, "colour") is None


async def test_a_write_that_waits_for_another_is_made_although_its_caller_is_cancelled(database):
    database.write_with_next(markers.put, "colour", "red").cancel()
    async with asyncio.timeout(10):
        while await database.read(markers.get, "colour") != "red":
            await asyncio.sleep(0.02)


async def test_a_change_that_runs_out_of_items_fails_alone(database):
    faulty = database.write_with_next(lambda connection: next(iter(())))
    assert await database.write(markers.put, "colour", "red")
    with pytest.raises(RuntimeError, match="StopIteration"):
        await faulty
