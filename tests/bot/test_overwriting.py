import asyncio
import random
import signal
import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import select

from parlour.privacy.overwriter import Overwriter
from parlour.storage import markers
from parlour.storage.db import leftovers, overwriting
from parlour.storage.privacy import deletion
from parlour.storage.search.fulltext import Sealer
from parlour.storage.search.tables import documents, libraries, passage_terms, passages
from tests.bot.test_privacy import SECRET, delete, files_holding, run

pytestmark = pytest.mark.sqlite


@pytest.fixture
def database_url(tmp_path):
    """Only SQLite has files that a client can overwrite."""
    return f"sqlite:///{tmp_path / 'storage' / 'parlour.db'}"


# Sweeps in tiny steps, so that many changes fall between them.
SWEEP = """
import pathlib, runpy, sys
program = runpy.run_path(sys.argv[1])["main"]
program.__globals__["STEP_PAGES"] = 16
program(pathlib.Path(sys.argv[2]))
"""


def connect(path, *first):
    connection = sqlite3.connect(path, isolation_level=None, timeout=30)
    for pragma in (*first, "journal_mode=WAL", "synchronous=OFF", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute("CREATE TABLE IF NOT EXISTS said (id INTEGER PRIMARY KEY, member, title, text)")
    connection.execute("CREATE INDEX IF NOT EXISTS titles ON said (title)")
    return connection


def change_at_random(connection, rows, chance, member):
    key = chance.randrange(3000)
    text = f"zq{member}qz " * chance.choice((2, 20, 100, 100, 1500))
    if chance.random() < 0.2:
        connection.execute("DELETE FROM said WHERE id = ?", (key,))
        rows.pop(key, None)
    else:
        rows[key] = (key, member, f"{chance.random()} {text[:60]}", text)
        connection.execute("REPLACE INTO said VALUES (?, ?, ?, ?)", rows[key])


@pytest.mark.parametrize(
    ("seed", "layout"), [(1, "page_size=4096"), (2, "page_size=2048"), (3, "page_size=65536"), (4, "auto_vacuum=FULL")]
)
async def test_no_byte_keeps_deleted_text_and_nothing_else_changes_while_another_process_writes(tmp_path, seed, layout):
    chance = random.Random(seed)
    path = tmp_path / "data.db"
    rows = {}
    with closing(connect(path, layout)) as connection:
        connection.execute("BEGIN")
        for _change in range(2500):
            change_at_random(connection, rows, chance, chance.choice(("gone", "gone", "kept")))
        connection.execute("DELETE FROM said WHERE member = 'gone'")
        connection.execute("COMMIT")
        rows = {key: row for key, row in rows.items() if row[1] == "kept"}
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert await files_holding(tmp_path, "gone"), "SQLite left nothing behind, so this would prove nothing."

        sweep = asyncio.create_task(run("-S", "-c", SWEEP, leftovers.__file__, path))
        while not sweep.done():
            change_at_random(connection, rows, chance, "kept")
            await asyncio.sleep(0.001)
        assert sweep.result() == ""
        for _change in range(200):  # would write back any old page that is still cached
            change_at_random(connection, rows, chance, "kept")
        assert not await files_holding(tmp_path, "gone")
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("SELECT * FROM said ORDER BY id").fetchall() == sorted(rows.values())


async def test_a_connection_that_was_idle_does_not_write_back_the_leftovers_in_its_cache(tmp_path):
    chance = random.Random(5)
    path = tmp_path / "data.db"
    with closing(connect(path, "cache_size=100000")) as connection:
        for _change in range(1500):
            change_at_random(connection, {}, chance, chance.choice(("gone", "kept")))
        connection.execute("DELETE FROM said WHERE member = 'gone'")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.execute("UPDATE said SET member = 'keps'")  # fills the cache again
        await overwriting.overwrite_leftovers(path)
        connection.execute("UPDATE said SET member = 'kept'")
        assert not await files_holding(tmp_path, "gone")


# Kills itself, with the write lock held, halfway through a given write to the file.
KILLED_SWEEP = """
import io, os, pathlib, runpy, signal, sys
class File(io.FileIO):
    writes_left = int(sys.argv[3])
    def write(self, data):
        File.writes_left -= 1
        if not File.writes_left:
            super().write(data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        return super().write(data)
program = runpy.run_path(sys.argv[1])["main"]
program.__globals__["STEP_PAGES"] = 16
io.FileIO = File
program(pathlib.Path(sys.argv[2]))
"""


async def test_a_kill_in_the_middle_of_a_pass_damages_nothing_and_the_next_pass_finishes_it(tmp_path):
    chance = random.Random(6)
    live = tmp_path / "live"
    live.mkdir()
    path = live / "data.db"
    rows = {}
    with closing(connect(path)) as connection:
        for _change in range(2500):
            change_at_random(connection, rows, chance, chance.choice(("gone", "kept")))
        connection.execute("DELETE FROM said WHERE member = 'gone'")
        rows = {key: row for key, row in rows.items() if row[1] == "kept"}
        for writes in (1, 2, 5, 9):
            command = (sys.executable, "-S", "-c", KILLED_SWEEP, leftovers.__file__, path, str(writes))
            sweep = await asyncio.create_subprocess_exec(*command)
            while sweep.returncode is None:
                change_at_random(connection, rows, chance, "kept")
                await asyncio.sleep(0.001)
            assert sweep.returncode == -signal.SIGKILL
            # The files as they would be had the bot died too. Copying them here would drop this process's locks.
            crashed = tmp_path / f"crashed-{writes}"
            await (await asyncio.create_subprocess_exec("cp", "-r", live, crashed)).wait()
            with closing(sqlite3.connect(crashed / path.name)) as recovered:
                for survivor in (connection, recovered):
                    assert survivor.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                    assert survivor.execute("SELECT * FROM said ORDER BY id").fetchall() == sorted(rows.values())
        await overwriting.overwrite_leftovers(path)
        assert not await files_holding(live, "gone")


def test_pointer_maps_are_found_behind_the_locks_page_and_with_reserved_bytes():
    locks_page = leftovers.LOCK_OFFSET // 1024 + 1
    assert leftovers.is_pointer_map(locks_page + 1, 1024, 0)
    assert not leftovers.is_pointer_map(leftovers.LOCK_OFFSET // 4096 + 2, 4096, 0)
    assert [number for number in range(2, 1000) if leftovers.is_pointer_map(number, 4096, 12)] == [2, 819]


def test_a_damaged_page_is_left_as_it_is():
    page = bytes([13, 0, 0, 0, 1, 8, 0, 0, 4, 0]).ljust(4096, b"x")  # its one cell lies in the "unused" middle
    assert not leftovers.is_consistent(page, leftovers.unused_middle(page))


@pytest.fixture
def passes(monkeypatch):
    made = []
    overwrite = overwriting.overwrite_leftovers

    async def counted(path):
        made.append(path)
        await overwrite(path)

    monkeypatch.setattr(overwriting, "overwrite_leftovers", counted)
    return made


async def test_deleting_nothing_overwrites_nothing(club, passes):
    await club.ask(club.ann, SECRET)
    for _again in range(3):
        assert "are gone" in await delete(club, club.ann)
    assert len(passes) == 1


async def test_deletions_that_come_together_share_one_pass(database, passes):
    overwriter = Overwriter(database)
    for _deletion in range(10):
        await database.write(markers.mark_overwrite_due)
    await asyncio.gather(*(overwriter.run() for _deletion in range(10)))
    assert len(passes) == 1


async def test_the_index_keeps_no_entry_of_a_document_deleted_from_a_library_that_stays(database):
    def fill(connection, number, word):
        row = {"id": number, "library": "shared", "name": word, "pages": 1, "passages": 1, "stamp": ""}
        connection.execute(documents.insert(), row)
        connection.execute(passages.insert(), {"id": number, "document_id": number, "text": word})
        connection.execute(passage_terms.insert(), {"passage_id": number, "terms": Sealer(b"key")[word]})

    library = libraries.insert().values(name="shared", secret=b"key", has_removals=False)
    await database.write(lambda connection: connection.execute(library))
    for number, word in enumerate(("gone", "kept", "also"), 1):
        await database.write(fill, number, word)
    await deletion.delete_documents(database, [1])
    entries = [Sealer(b"key")[word][2:] for word in ("gone", "kept")]  # FTS5 may share the start with a neighbour
    await Overwriter(database).run()
    assert [bool(await files_holding(database.path.parent, entry)) for entry in entries] == [False, True]
    assert await database.read(lambda connection: connection.scalars(select(passages.c.text)).all()) == ["kept", "also"]
