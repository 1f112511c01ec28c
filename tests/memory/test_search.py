import gzip
import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock
from zoneinfo import ZoneInfo

import pytest

from parlour.errors import SetupError
from parlour.memory.meaning import MessageMeanings
from parlour.memory.recall import Recall
from parlour.messages import Message, estimate_tokens
from parlour.storage import Database, conversations, messages
from parlour.storage.memory import message_vectors
from parlour.storage.search import message_blocks

OWNER = "user:1"
RELEASED = Path(__file__).parents[1] / "formats" / "0001"


async def store(database, *texts, at=None, from_web=False):
    def write(connection):
        said = [Message(("user", "assistant")[n % 2], text, from_web=from_web) for n, text in enumerate(texts)]
        conversation = conversations.create(connection, OWNER, "")
        messages.append(connection, conversation, None, said, at=at)
        return conversation

    return await database.write(write)


async def found(database, query, meanings=None, **options):
    return (await Recall(database, meanings).search(OWNER, query, **options)).text


async def test_excerpts_are_dated_in_the_members_zone_and_show_their_gaps(database):
    await store(database, "An oboe", "b", "c", "d", "e", "f", "g", "More oboes", at=1_700_000_000)
    expected = "[Wed 2023-11-15]\nUser: An oboe\nYou: b\nUser: c\n…\nYou: f\nUser: g\nYou: More oboes"
    assert await found(database, "the oboe", zone=ZoneInfo("Asia/Tokyo")) == expected


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("我对花生过敏", "我对什么过敏？"),
        ("У меня аллергия на орехи", "Какие аллергии?"),
        ("ฉันแพ้ถั่วลิสง", "แพ้อะไร"),
        ("I adopted two dogs", "What about my DOG?"),
        ("Order 48151623 is late", "48151623"),
    ],
)
@pytest.mark.parametrize("is_old", [False, True])
async def test_it_finds_words_in_any_script_however_old(database, monkeypatch, said, query, is_old):
    await store(database, said)
    await store(database, *(f"filler {number}" for number in range(30)))
    if is_old:
        monkeypatch.setattr(message_blocks, "MAX_LOOSE", 20)
    assert (await found(database, query)).endswith(f"]\nUser: {said}")


@pytest.mark.parametrize("query", ["", "?!", "%_\\'\"\0\ud800", "zebra " * 5000])
async def test_a_query_that_matches_nothing_finds_nothing(database, monkeypatch, query):
    monkeypatch.setattr(message_blocks, "MAX_LOOSE", 1)
    await store(database, "An oboe", "Yes")
    assert await found(database, query) == ""


@pytest.mark.parametrize("most_loose", [1, 100])
async def test_a_date_in_the_query_favours_what_was_said_then(database, monkeypatch, most_loose):
    monkeypatch.setattr(message_blocks, "MAX_LOOSE", most_loose)
    for year, month, day in [(2025, 5, 3), (2025, 5, 20), (2025, 8, 15), (2026, 5, 10), (2026, 9, 15)]:
        await store(
            database, f"Soup of {year}{month:02}{day:02}", at=datetime(year, month, day, 9, tzinfo=UTC).timestamp()
        )
    days = {"in August": "2025-08-15", "on 3 May 2025": "2025-05-03", "May 20th": "2025-05-20", "2026-05": "2026-05-10"}
    for words, day in (days | {"that may be hot": "2026-09-15"}).items():
        text = await found(database, f"soup {words}", tokens=12)
        assert day in text and text.count("[") == 1, words


async def test_the_result_stays_within_its_tokens_and_shows_the_matching_part_of_long_messages(database):
    for number in range(40):
        await store(database, "雨" * 900 + f" oboe {number} " + "padding " * 900, f"Answer {number} " * 300)
    text = await found(database, "oboe")
    assert estimate_tokens(text) <= 2000
    assert text.count(" oboe ") >= 3


@pytest.mark.parametrize("before", range(300, 400, 20))
async def test_an_excerpt_shows_what_is_on_both_sides_of_its_match(database, before):
    passage = "left " * 30 + "oboe" + " right" * 30
    await store(database, "pad " * before + passage + " pad" * 400)
    assert passage in await found(database, "oboe")


async def test_an_answer_that_drew_on_the_web_is_marked(database):
    await store(database, "Tuba")
    await store(database, "Read this page", "It is about oboes", from_web=True)
    recall = Recall(database, None)
    assert (await recall.search(OWNER, "oboe")).has_web_content
    assert not (await recall.search(OWNER, "tuba")).has_web_content


async def test_conversations_stored_by_the_first_release_can_be_recalled(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((RELEASED / "parlour.db.gz").read_bytes()))
    owner = conversations.user(json.loads((RELEASED / "user.json").read_bytes())["userId"])
    with closing(Database(f"sqlite:///{tmp_path / 'old.db'}")) as database:
        assert "You: 赤い四角です。" in (await Recall(database, None).search(owner, "四角")).text


def embedder_of_pets():
    async def embed(texts, are_queries=False):
        return [[1.0, -0.1] if "pet" in text or "spaniel" in text else [-0.1, 1.0] for text in texts]

    return SimpleNamespace(name="pets", related=0.5, embed=embed)


async def test_meaning_finds_what_shares_no_word_and_its_vectors_go_with_the_messages(database):
    conversation = await store(database, "Our spaniel is ill")
    meanings = MessageMeanings(embedder_of_pets(), database)
    await meanings.embed_batch(OWNER)
    assert "spaniel" in await found(database, "my pet", meanings)
    assert await found(database, "taxes", meanings) == ""
    await database.write(conversations.delete, [conversation.id])
    assert await database.read(message_vectors.signs, OWNER, "pets", 10) == {}


async def test_a_name_that_is_everywhere_is_left_out_of_the_search_by_meaning(database):
    await store(database, "Our spaniel Rex is ill", *(f"Yes, Anna, number {number}" for number in range(30)))
    embedder = embedder_of_pets()
    embedder.embed = AsyncMock(side_effect=embedder.embed)
    meanings = MessageMeanings(embedder, database)
    await meanings.embed_batch(OWNER)
    for query, embedded in {"Anna's pet Rex": "pet Rex", "Anna": "Anna"}.items():
        await found(database, query, meanings)
        assert embedder.embed.call_args.args[0][0].strip() == embedded


async def test_keywords_still_work_when_the_embedding_model_fails(database):
    async def fail(texts, are_queries=False):
        raise SetupError("The model is broken.")

    await store(database, "Our spaniel is ill")
    embedder = embedder_of_pets()
    meanings = MessageMeanings(embedder, database)
    await meanings.embed_batch(OWNER)
    embedder.embed = fail
    assert "spaniel" in await found(database, "spaniel", meanings)
