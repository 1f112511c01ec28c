import asyncio
from contextlib import closing

import pytest
from click.testing import CliRunner

from parlour.cli import main
from parlour.messages import File, Message
from parlour.storage import Database, conversations, files, messages
from parlour.storage.db.locks import claim
from parlour.storage.search import message_index
from tests.operations.conftest import PRICED

BYTES = bytes(range(256)) * 3000


async def parlour(*arguments, url=None):
    """The command's exit code and output."""
    env = {"DATABASE_URL": url} if url else {}
    result = await asyncio.to_thread(
        CliRunner().invoke, main, list(map(str, arguments)), env=env, catch_exceptions=False
    )
    return result.exit_code, result.output


def converse(connection, text):
    conversation = conversations.create(connection, "user:1", text, extra={"mood": [1.5, None, "é"]})
    return messages.append(connection, conversation, None, [Message("user", text)])[0]


async def furnish(database):
    await files.save(database, await database.write(converse, "the 🦜 parrot"), "1", File("a.bin", "", BYTES))
    await database.write(converse, "deleted")
    await database.write(conversations.delete, [2])


async def assert_furnished(url):
    with closing(Database(url)) as database:
        assert [hit.snippet for hit in await database.read(message_index.find, "user:1", "parrot", 5)] == [
            "the 🦜 parrot"
        ]
        assert await database.read(files.read, 1) == BYTES
        assert await database.write(converse, "next") == 3  # the deleted id is not used again


async def test_a_backup_taken_while_the_bot_answers_restores_its_conversations(stage, tmp_path):
    club = await stage.open(**PRICED)
    await club.ask(club.ann, "I am Ann")
    await club.midway(club.bob, "still going")
    assert (await parlour("backup", url=club.database_url))[0] == 0
    await club.finish()
    await club.ask(club.ann, "after the backup")

    [backup] = (club.folder / "storage" / "backups").iterdir()
    assert backup.stat().st_mode & 0o777 == 0o600
    kept, club.database_url = backup.read_bytes(), f"sqlite:///{tmp_path / 'restored.db'}"
    assert (await parlour("restore", backup, url=club.database_url))[0] == 0
    assert list(backup.parent.iterdir()) == [backup]
    assert backup.read_bytes() == kept

    await club.open(**PRICED)
    club.reply("ok")
    await club.ask(club.ann, "Who am I?")
    assert club.sent == ["I am Ann", "ok", "Who am I?"]


async def test_a_backup_keeps_files_search_and_ids_and_overwrites_nothing(database, database_url, tmp_path):
    await furnish(database)
    assert (await parlour("backup", "copy.db", url=database_url))[0] == 0
    assert "never overwrites" in (await parlour("backup", "copy.db", url=database_url))[1]
    assert "already holds data" in (await parlour("restore", "copy.db", url=database_url))[1]
    restored = f"sqlite:///{tmp_path / 'restored.db'}"
    assert (await parlour("restore", "copy.db", url=restored))[0] == 0
    await assert_furnished(restored)


async def test_a_path_that_ends_in_a_slash_is_a_folder_even_if_it_is_new(database, database_url, tmp_path):
    assert (await parlour("backup", "safe/", url=database_url))[0] == 0
    assert len(list((tmp_path / "safe").glob("parlour-*.db"))) == 1


async def test_what_is_not_a_database_is_neither_backed_up_nor_restored(tmp_path):
    assert "There is no database" in (await parlour("backup", "copy.db"))[1]
    (tmp_path / "notes.txt").write_text("not a backup" * 100)
    assert "is not a backup" in (await parlour("restore", "notes.txt"))[1]
    assert "damaged" in (await parlour("backup", "copy.db", url="sqlite:///notes.txt"))[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.txt", "storage"]


async def test_a_copy_that_differs_is_not_kept(database, database_url, tmp_path):
    await furnish(database)
    await parlour("backup", "copy.db", url=database_url)
    url = f"sqlite:///{tmp_path / 'lossy.db'}"
    with closing(Database(url)) as lossy:
        trigger = "CREATE TRIGGER lose AFTER INSERT ON messages BEGIN UPDATE messages SET text = ''; END"
        await lossy.write(lambda connection: connection.exec_driver_sql(trigger))
        assert '"messages" differs' in (await parlour("restore", "copy.db", url=url))[1]
        assert await lossy.read(conversations.count, "user:1") == 0


@pytest.mark.postgres
async def test_an_installation_moves_to_postgresql_once_and_only_while_stopped(tmp_path, postgres_url):
    url = f"sqlite:///{tmp_path / 'storage' / 'parlour.db'}"
    with closing(Database(url)) as database:
        await furnish(database)
    with claim(url):
        assert "already running" in (await parlour("move", postgres_url))[1]
    assert "Copied and verified" in (await parlour("move", postgres_url))[1]
    assert "already holds data" in (await parlour("move", postgres_url))[1]
    await assert_furnished(postgres_url)


@pytest.mark.postgres
async def test_after_a_move_conversations_and_documents_work_on_postgresql(stage, postgres_url):
    stage.database_url = f"sqlite:///{stage.folder / 'storage' / 'parlour.db'}"
    club = await stage.open(**PRICED)
    await club.ask(club.ann, "I am Ann")
    await club.bot.app.runtime.libraries.add("config:helper", File("hours.txt", "", b"We open at nine."))
    assert (await parlour("move", postgres_url))[0] == 0

    club.database_url = postgres_url
    await club.open(**PRICED)
    await club.ask(club.ann, "Who am I?")
    assert club.sent == ["I am Ann", "ok", "Who am I?"]
    assert await club.bot.app.runtime.libraries.search(["config:helper"], "open")
