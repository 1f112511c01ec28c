"""What any release stored opens, whole, in this one. `sample.py` says what each sample holds."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect

from parlour.config import Config
from parlour.policy.servers import Servers
from parlour.providers import Providers
from parlour.retrieval import Library
from parlour.storage import Database, assistants, conversations, files, guilds, messages, reports
from parlour.storage.db import schema
from parlour.storage.search import message_index
from parlour.storage.user_files import codec, exporting, importing

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(path.name for path in HERE.glob("[0-9]*")))
def sample(request):
    return HERE / request.param


@pytest.fixture
def stored(sample, tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((sample / "parlour.db.gz").read_bytes()))
    with closing(Database(f"sqlite:///{tmp_path / 'old.db'}")) as database:
        yield database


def test_the_current_format_has_a_sample():
    assert (HERE / schema.REVISION).is_dir()


async def test_it_has_the_tables_of_a_new_database(stored, tmp_path):
    def shape(connection):
        inspector = inspect(connection)
        return {
            table: (
                {(column["name"], str(column["type"]), column["nullable"]) for column in inspector.get_columns(table)},
                {(index["name"], *index["column_names"]) for index in inspector.get_indexes(table)},
            )
            for table in inspector.get_table_names()
        }

    with closing(Database(f"sqlite:///{tmp_path / 'new.db'}")) as new:
        assert await stored.read(shape) == await new.read(shape)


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
    library = Library(config, stored, Providers(config))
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
