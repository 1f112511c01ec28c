import asyncio
import itertools
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from parlour.cli import main
from parlour.messages import Message, ToolCall
from parlour.storage import conversations, messages
from parlour.storage.user_files import codec as codec
from parlour.storage.user_files import exporting, importing
from tests.api.home import configure, said, user_file

TEXT = st.text(max_size=12) | st.sampled_from(["a\0b", "cut \ud83d", " spaced  out\n", "x" * 200])
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


def with_unknown_fields(**fields):
    return st.fixed_dictionaries(fields, optional={"mood": VALUE, "title": VALUE})


MESSAGE = with_unknown_fields(role=st.sampled_from(codec.ROLES), content=TEXT | st.none())
ENTRY = with_unknown_fields(
    conversationId=st.integers(-1, 10**20) | st.sampled_from(["1", "2", "007", "٣", "a b"]) | st.uuids().map(str),
    name=VALUE,
    timestamp=st.datetimes().map(str) | VALUE,
    messages=st.lists(MESSAGE, max_size=4),
)
DOCUMENT = with_unknown_fields(conversations=st.lists(ENTRY, max_size=4, unique_by=lambda e: str(e["conversationId"])))
_users = itertools.count()


def parlour(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def imported(document, *options):
    Path("in.json").write_text(json.dumps(document))
    return parlour("import", "in.json", *options)


def exported(user="ada"):
    return json.loads(parlour("export", user).stdout)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(document=DOCUMENT)
def test_any_file_comes_back_as_it_was_however_often_it_is_imported(database, document):
    user, count = str(next(_users)), len(document["conversations"])
    document |= {"userId": user, "totalConversations": count}
    Path("in.json").write_bytes(codec.encode(document))

    async def round_trip():
        assert [await importing.add(database, user, codec.read(Path("in.json"))) for _ in "12"] == [count, 0]
        return await database.read(exporting.document, user, lambda _, stored: stored)

    assert codec.encode(asyncio.run(round_trip())) == codec.encode(document)


def test_a_clashing_id_gets_a_new_one_once_and_takes_no_later_id():
    imported(user_file())
    other = user_file()
    other["conversations"][0]["messages"] = said("Something else")
    other["conversations"][1]["conversationId"] = "3"
    other["conversations"] += [{"messages": said("Bare")}] * 2
    assert "4 added" in imported(other).output
    assert "0 added" in imported(other).output
    entries = exported()["conversations"]
    assert [entry["conversationId"] for entry in entries] == ["1", "2", "4", "3", "5", "6"]
    assert entries[-1]["name"] == "Bare"
    assert "0 added" in imported(exported()).output


async def test_an_entry_with_no_id_is_not_compared_with_every_stored_conversation(database):
    first, second = ({"conversations": [{"messages": said(f"{word} {n}")} for n in range(50)]} for word in "ab")
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda *_: statements.append(None))
    assert await importing.add(database, "ada", first) == 50
    into_an_empty_store = len(statements)
    assert await importing.add(database, "ada", second) == 50
    assert len(statements) < 3 * into_an_empty_store


def test_a_file_can_be_given_to_another_user_and_everyone_exported_to_a_folder():
    imported(user_file())
    imported(user_file(), "--user", "42")
    assert parlour("export").exit_code == 0
    assert json.loads(Path("export/42.json").read_text()) == user_file() | {"userId": "42"}
    assert parlour("import", "export").output.count("2 already there") == 2
    missing = parlour("export", "nobody")
    assert (missing.exit_code, '"nobody"' in missing.stderr) == (1, True)


def test_an_export_has_the_agents_prompt_and_the_visible_text_of_the_current_branch(
    database, database_url, monkeypatch
):
    def in_discord(connection):
        conversation = conversations.create(connection, "user:42", "hi", "poet", home=7)
        question, _ = messages.append(
            connection, conversation, None, [Message("user", "hi"), Message("assistant", "old")]
        )
        call = Message("assistant", "", calls=(ToolCall("c", "look", "{}"),))
        messages.append(connection, conversation, question, [call, Message("tool", "x"), Message("assistant", "new")])

    configure()
    monkeypatch.setenv("DATABASE_URL", database_url)
    with database.engine.begin() as connection:
        in_discord(connection)
    [entry] = exported("42")["conversations"]
    assert entry["messages"] == [{"role": "system", "content": "You rhyme."}, *said("hi", "new")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(content, cause, id=cause)
        for content, cause in [
            (b"", "line 1"),
            (b"[]", "conversations is missing"),
            (b'{"conversations": [1]}', "conversations[0] must be an object"),
            (b'{"conversations": [{"messages": [{"role": "bot", "content": ""}]}]}', "messages[0].role"),
            (b'{"conversations": [{"messages": [{"role": "user"}]}]}', "messages[0].content"),
            (b'{"conversations": [], "userId": null}', "user id"),
            (bytes(range(256)), "not text"),
            (b"[" * 100_000, "nested"),
            (b" " * codec.MAX_BYTES + b"{}", "32 MiB"),
            (b'{"conversations": [' + b'{"messages": []},' * 20_000 + b'{"messages": []}]}', "20,000"),
        ]
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_the_others_still_arrive(content, cause):
    Path("bad.json").write_bytes(content)
    Path("good.json").write_text(json.dumps(user_file()), encoding="utf-8-sig")
    result = parlour("import", "bad.json", "good.json")
    assert result.exit_code == 1
    assert "bad.json" in result.stderr
    assert cause in result.stderr
    assert exported() == user_file()
