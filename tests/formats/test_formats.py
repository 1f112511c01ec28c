"""What any release stored opens, whole, in this one. `sample.py` says what each sample holds."""

import gzip
import json
import re
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect

from parlour.config import Config
from parlour.documents.pages import Page
from parlour.messages import File, Message
from parlour.policy.servers import Servers
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.storage import (
    Database,
    assistants,
    conversations,
    failures,
    files,
    guilds,
    messages,
    reports,
    sites,
    summaries,
    waiting,
)
from parlour.storage.characters import guests, pictures, webhooks
from parlour.storage.clock import alarm_drafts, alarms
from parlour.storage.db import backups, schema
from parlour.storage.db.location import Location
from parlour.storage.db.migrations.versions.format_0002 import measure_attached_documents
from parlour.storage.helpdesk import help_posts, saved_posts
from parlour.storage.memory import member_notes, memory_settings, message_vectors
from parlour.storage.privacy import opt_outs
from parlour.storage.search import message_index
from parlour.storage.user_files import codec, exporting, importing
from parlour.usage import unmetered

HERE = Path(__file__).parent
SAMPLES = sorted(path.name for path in HERE.glob("[0-9]*"))
from_the_second_format = pytest.mark.parametrize("sample", SAMPLES[1:], indirect=True)


@pytest.fixture(params=SAMPLES)
def sample(request):
    return HERE / request.param


@pytest.fixture
def stored(sample, database_url):
    """The sample, opened by this release, on SQLite and on PostgreSQL."""
    if path := Location(database_url).path:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.decompress((sample / "parlour.db.gz").read_bytes()))
    else:
        import psycopg

        with psycopg.connect(database_url) as connection:
            connection.execute(gzip.decompress((sample / "postgres.sql.gz").read_bytes()))
    with closing(Database(database_url)) as database:
        yield database


def shape(connection):
    """Everything about the tables but the order of their columns."""
    inspector = inspect(connection)
    tables = {
        table: (
            {column["name"]: repr(column) for column in inspector.get_columns(table)},
            {(index["name"], index["unique"], *index["column_names"]) for index in inspector.get_indexes(table)},
            inspector.get_pk_constraint(table),
            sorted(map(repr, inspector.get_foreign_keys(table))),
        )
        for table in inspector.get_table_names()
    }
    if connection.dialect.name == "sqlite":
        counted = connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
        return tables, set(counted.scalars())
    return tables


def test_the_current_format_has_a_sample():
    assert (HERE / schema.REVISION).is_dir()


async def test_it_has_the_tables_of_a_new_database(stored, database_url, tmp_path):
    upgraded = await stored.read(shape)
    if stored.path:
        database_url = f"sqlite:///{tmp_path / 'new.db'}"
    else:
        with stored.transaction() as connection:
            connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with closing(Database(database_url)) as new:
        assert upgraded == await new.read(shape)


def test_no_migration_depends_on_todays_tables():
    for script in (schema.MIGRATIONS / "versions").glob("*.py"):
        assert not re.search(r"(from|import) parlour", script.read_text(encoding="utf-8"))


async def test_it_can_be_backed_up_and_restored(stored, database_url, tmp_path):
    backups.back_up(database_url, tmp_path / "backup.db")
    assert backups.restore(tmp_path / "backup.db", f"sqlite:///{tmp_path / 'restored.db'}", tmp_path) > 20


async def test_a_conversation_keeps_its_versions_tool_calls_files_and_search(stored, sample):
    user = json.loads((sample / "user.json").read_bytes())["userId"]
    [conversation] = await stored.read(conversations.page, conversations.user(user))
    question, call, result, *answers = await stored.read(messages.everything, conversation.id)
    assert (call.calls[0].name, result.call_id) == ("server_info", call.calls[0].id)
    assert [answer.text for answer in answers] == ["A red square.", "赤い四角です。"]
    window = await stored.read(messages.window, conversation.head, 1000)
    assert [message.id for message in window] == [question.id, answers[-1].id]
    assert window[0].images[0].data.startswith(b"\xff\xd8")
    assert (await stored.read(files.read, 1)).startswith(b"\x89PNG")
    assert await stored.read(message_index.find, conversation.owner, "四角", 5)
    assert sum(row.use.calls for row in await stored.read(reports.rows_of_member, int(user))) == 3


async def test_servers_and_assistants_keep_their_settings_and_documents(stored, tmp_path):
    config = Config(tmp_path / "config.json")
    library = Libraries(config, stored, Providers(config))
    server = await Servers(config, stored).get(*await stored.read(guilds.present))
    assert server.agents["pirate"].prompt == "You are a pirate."
    assert len(server.settings.blocked_members) == 1
    assert (await library.search([server.agents["pirate"].library], "spot"))[0].text == "X marks the spot."
    clerk = assistants.owner((await stored.read(assistants.find, assistants.REUSE, "clerk")).id)
    assert (await library.search([clerk], "returns"))[0].text == "Returns are free."
    [thread] = await stored.read(conversations.page, clerk)
    assert [m.text for m in await stored.read(messages.branch, thread.head)] == ["Remember order 7.", "Noted."]


async def test_a_user_file_is_imported_and_written_back_the_same(sample, database):
    document = codec.read(sample / "user.json")
    assert await importing.add(database, document["userId"], document) == 1
    assert await database.read(exporting.document, document["userId"], lambda _in, prompt: prompt) == document


@from_the_second_format
async def test_a_member_keeps_their_memory_summary_reminder_and_choices(stored):
    [reminder] = await stored.read(alarms.find, alarms.reminders)
    member = reminder.user_id
    owner = conversations.user(str(member))
    assert reminder.text == "Water the plants." and reminder.series
    assert await stored.read(memory_settings.get, member) == memory_settings.Settings("Be brief.", "Asia/Tokyo")
    assert [note.text for note in await stored.read(member_notes.of_member, str(member))] == ["Has a cat."]
    assert await stored.read(opt_outs.among, [member]) == {member}
    assert await stored.read(message_vectors.signs, owner, "rig-embedder", 5)
    assert [question.lost_files for question in (await stored.read(waiting.everything)).values()] == [["b.txt"]]
    assert "The model is asleep." in (await stored.read(failures.latest, 1))[0].words
    draft = await stored.read(lambda connection: connection.execute(alarm_drafts.alarm_drafts.select()).one())
    assert draft.data == {"text": "Call home."}

    long, public, _copy = sorted(await stored.read(conversations.page, owner), key=lambda conversation: conversation.id)
    summary, *_later = await stored.read(summaries.of_branch, await stored.read(messages.branch, long.head))
    assert summary.text == "They talked at length."
    assert (await stored.read(summaries.attempts, long.id)).failures == 1
    question, *_rest = await stored.read(messages.everything, public.id)
    assert await stored.read(guests.get, question.id) == "poet"


@from_the_second_format
async def test_a_server_keeps_its_schedule_help_desk_characters_and_sites(stored):
    [schedule] = await stored.read(alarms.find, alarms.schedules)
    assert schedule.text == "Say good morning."
    post_id = await stored.read(lambda connection: connection.scalar(help_posts.help_posts.select()))
    post = await stored.read(help_posts.get, post_id)
    assert (post.guild_id, post.poster_id, post.was_answered) == (schedule.guild_id, schedule.user_id, True)
    assert await stored.read(lambda connection: connection.scalar(saved_posts.quoted_members.select())) == post_id
    assert len(await stored.read(webhooks.in_channel, schedule.channel_id)) == 1
    assert await stored.read(pictures.get, schedule.guild_id, "portrait") == b"pixels"
    assert [site.address for site in await stored.read(sites.of_agent, 1)] == ["https://docs.example/"]


async def test_files_that_the_first_format_stored_count_as_attached_documents(database, tmp_path):
    context = (
        "[File: lease.txt]\nThe deposit is 900.\n[End of lease.txt]\n\n"
        "[File: book.txt. It is too long to show whole; search_documents finds passages in it.]"
    )
    conversation = await database.write(conversations.create, "user:1", "", "helper")
    [question_id] = await database.write(messages.append, conversation, None, [Message("user", "Read", context)])
    for name in ("lease.txt", "book.txt", "photo.png"):
        await files.save(database, question_id, "1", File(name, "", b"bytes"))
    config = Config(tmp_path / "config.json")
    pages = [Page(None, "A long story. " * 2000)]
    await Libraries(config, database, Providers(config)).add_pages(
        conversations.library(conversation.id), "book.txt", pages, unmetered
    )
    await database.write(measure_attached_documents)
    lease, book = await database.read(files.attached_documents, conversation.id, question_id)
    assert (lease.name, lease.text_tokens) == ("lease.txt", 5)
    assert 7000 <= book.text_tokens < 10_000
    assert (await database.read(conversations.get, conversation.id)).has_documents
