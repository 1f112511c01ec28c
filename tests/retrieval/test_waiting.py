"""What a question has to wait for, when there are embeddings."""

import asyncio

import pytest

from parlour.config import Config
from parlour.config.schema import ConfigFile
from parlour.documents import Page
from parlour.errors import ProviderError
from parlour.providers import Providers
from parlour.retrieval import Libraries, meaning
from parlour.retrieval.local.model import LocalModel
from tests.bot.conftest import bot_database_url, stage  # noqa: F401
from tests.rig.waiting import until
from tests.web.scripts import script

KEY = "config:help"
PAGES = [Page(number, f"Rule {number}.") for number in range(1, 31)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(meaning, "BATCH", 1)


async def test_calls_to_a_provider_overlap_and_each_passage_is_sent_once(model, new_library):
    await new_library("first").add_pages(KEY, "rules", PAGES)
    assert len(model.other_calls) == len({call.body["input"][0] for call in model.other_calls}) == len(PAGES)
    assert 1 < len({call.transport for call in model.other_calls}) <= meaning.CALLS_AT_ONCE


async def test_no_call_begins_after_one_has_failed(model, new_library):
    model.errors["embeddings"] = (400, {"message": "This model does not make embeddings."})
    with pytest.raises(ProviderError):
        await new_library("first").add_pages(KEY, "rules", PAGES)
    assert len(model.other_calls) <= meaning.CALLS_AT_ONCE


async def test_a_question_does_not_wait_until_a_local_model_has_embedded_a_whole_folder(database, folder, monkeypatch):
    embedded = []
    may_go_on = asyncio.Event()

    async def embed(_model, texts, *, are_queries):
        if not are_queries:
            if embedded:
                await may_go_on.wait()
            embedded.extend(texts)
        return [[1.0, 0.0]] * len(texts)

    monkeypatch.setattr(LocalModel, "embed", embed)
    for name in ("apples", "bread", "cheese"):
        (folder / f"{name}.txt").write_text(f"We sell {name}.")
    config = Config(folder / "config.json", ConfigFile(embeddings={"provider": "local"}))
    library = Libraries(config, database, Providers(config))
    async with asyncio.timeout(20):
        await library.sync_folder(KEY, folder, question_waits=True)
    assert "cheese.txt" in {passage.file for passage in await library.search([KEY], "cheese")}
    may_go_on.set()
    await until(lambda: len(embedded) == 3)
    await library.close()


async def test_a_file_is_not_embedded_until_it_leaves_the_window(stage):  # noqa: F811
    defaults = {"summarize": False, "conversationMaxTokens": 3000}
    club = await stage.open(defaults=defaults, embeddings={"provider": "openai", "model": "first"})

    def embedded():
        return str([call.body["input"] for call in club.model.other_calls if call.api == "embeddings"])

    await club.ask(club.ann, "Read this", attachments=[club.file("notes.txt", b"The vault code is 7291.")])
    assert "7291" in club.model.calls[-1].prompt
    assert "7291" not in embedded()
    for _ in range(8):
        await club.ask(club.ann, "Some filler. " * 140)
    assert "7291" in embedded()


async def test_a_search_finds_a_file_that_is_not_indexed_beside_the_agents_linked_documents(stage):  # noqa: F811
    support = {"retrieval": True, "documents": "handbook", "documentsUrl": "https://shop.example/docs"}
    club = await stage.open({"handbook/shop.md": "Refunds take ten days."}, models={"helper": support})
    agent = club.bot.app.config.agents["helper"]
    await club.bot.app.runtime.libraries.sync_folder(agent.library, agent.documents)
    script(club.model, [("search_documents", {"query": "refunds"})], answer="See [1] and [2].")
    answer = await club.ask(club.ann, "Is this right?", attachments=[club.file("mail.txt", b"Refunds are late.")])
    assert "https://shop.example/docs/shop" in answer.text
    assert "mail.txt" in answer.text
