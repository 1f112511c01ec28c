import itertools

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parlour.messages import Message
from parlour.storage import conversations, messages
from parlour.storage.search import message_index, snippets
from parlour.storage.search.tables import message_words
from parlour.storage.search.words import words

ANN, BOB = "user:1", "user:2"
strangers = (f"user:{number}" for number in itertools.count(3))


def say(connection, owner, *texts):
    conversation = conversations.create(connection, owner, "")
    return conversation.id, messages.append(connection, conversation, None, [Message("user", text) for text in texts])


@pytest.fixture
def connection(database):
    with database.engine.begin() as connection:
        yield connection


def found(connection, query, owner=ANN, limit=10, offset=0):
    return [hit.conversation_id for hit in message_index.find(connection, owner, query, limit, offset)]


def test_words_are_found_in_every_script_whatever_their_case_and_accents(connection):
    queries = {
        "A Café on the Hauptstraße": ["CAFE", "hauptstrasse", "haupt", "on café"],
        "我想去北京看长城": ["北京", "城", "长城 北京"],
        "東京でラーメンを食べた。iPhoneで撮った": ["ラーメン", "ﾗｰﾒﾝ", "食", "iphone"],
        "서울에서 만나요": ["서울"],
        "Ёлка стоит в Москве": ["елка", "МОСКВ"],
        "İstanbul ılık": ["istanbul", "ILIK"],
        "مَرْحَبًا بالعالم": ["مرحبا"],
        "मुझे हिंदी पसंद है।": ["हिंदी", "है"],
        "ฉันชอบอาหารไทย": ["อาหาร"],
        "call get_user() now🎉": ["get_user", "user", "🎉"],
    }
    ids = {text: say(connection, ANN, text)[0] for text in queries}
    for text, wanted in queries.items():
        assert {query: found(connection, query) for query in wanted} == {query: [ids[text]] for query in wanted}


def test_every_word_must_match_and_no_sign_is_an_operator(connection):
    say(connection, ANN, "red apples", "green pears")
    for query in ("red plums", "red OR green", "pples", "%", "r_d", "", '"', "\0\ud800", "red" * 10_000):
        assert found(connection, query) == []


def test_nobody_finds_another_members_words(connection):
    say(connection, ANN, "the password is swordfish")
    assert found(connection, "swordfish", BOB) == []


def test_pages_reach_every_conversation_once_from_the_newest(connection):
    ids = [say(connection, ANN, "tea", "more tea")[0] for _ in range(7)]
    chatty, said = say(connection, ANN, *["tea"] * 100)
    pages = [found(connection, "tea", limit=3, offset=offset) for offset in (0, 3, 6)]
    assert list(itertools.chain(*pages)) == [chatty, *reversed(ids)]
    assert message_index.find(connection, ANN, "tea", 1)[0].message_id == said[-1]


@pytest.mark.parametrize("filler", ["scatter\n", "Straße ", "甲乙丙，"])
def test_a_snippet_shows_the_match_as_it_was_written(connection, filler):
    say(connection, ANN, f"{filler * 300} Cat {filler * 300}")
    [hit] = message_index.find(connection, ANN, "cat", 1)
    assert " Cat " in hit.snippet
    assert len(hit.snippet) <= snippets.SNIPPET_CHARACTERS + 2


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(max_size=40))
def test_any_message_is_found_by_its_own_text(connection, text):
    owner = next(strangers)
    conversation_id, _ = say(connection, owner, text)
    assert found(connection, text, owner) == ([conversation_id] if words(text) else [])


def test_rebuilding_restores_the_index(connection):
    conversation_id, _ = say(connection, ANN, "swordfish")
    connection.execute(message_words.delete())
    message_index.rebuild(connection)
    assert found(connection, "swordfish") == [conversation_id]


async def test_deleted_words_are_gone_from_search_and_from_the_files(database):
    conversation_id, _ = await database.write(say, ANN, "Swordfish " * 3)
    await database.write(say, BOB, "something else")
    await database.write(conversations.delete, [conversation_id])
    assert await database.read(found, "swordfish") == []
    if database.path:
        await database.maintain(lambda connection: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all())
        assert not any(b"wordfish" in path.read_bytes() for path in database.path.parent.iterdir())


def test_titles_come_first_then_whole_messages_then_words_spread_over_a_conversation(connection):
    titled, _ = say(connection, ANN, "nothing")
    conversations.update(connection, titled, title="Red Péars")
    whole, _ = say(connection, ANN, "red pears")
    spread, said = say(connection, ANN, "red apples", "green pears", "bye")
    half_titled, _ = say(connection, ANN, "pears")
    conversations.update(connection, half_titled, title="red")
    say(connection, ANN, "pears", "bored")
    say(connection, BOB, "red", "pears")
    expected = [titled, whole, half_titled, spread]
    assert found(connection, "red pears") == expected
    assert [found(connection, "red pears", limit=1, offset=offset)[0] for offset in range(4)] == expected
    hits = message_index.find(connection, ANN, "red pears", 10)
    assert [(hit.message_id, hit.snippet) for hit in (hits[0], hits[3])] == [(0, "Red Péars"), (said[1], "green pears")]
