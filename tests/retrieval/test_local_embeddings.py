import asyncio
import sys

import pytest

from parlour.config import Config
from parlour.config.schema import ConfigFile
from parlour.documents import Page
from parlour.providers import Providers
from parlour.retrieval import Libraries, meaning
from parlour.retrieval.local import model as local

KEY = "config:help"
SMALL_MODEL = "Xenova/all-MiniLM-L6-v2"
PAGES = [Page(1, "Invoices are sent monthly."), Page(2, "Puppies are welcome in the shop.")]


@pytest.fixture
async def local_library(database, tmp_path):
    opened = []

    def local_library(**settings):
        config = Config(tmp_path / "config.json", ConfigFile(embeddings={"provider": "local", **settings}))
        opened.append(Libraries(config, database, Providers(config)))
        return opened[-1]

    yield local_library
    for library in opened:
        await library.close()


async def test_without_the_extra_a_folder_is_found_by_keyword_and_the_report_says_what_to_install(
    local_library, folder, monkeypatch
):
    monkeypatch.setattr(local, "EXTRA", ("a_module_that_is_not_installed",))
    (folder / "pets.txt").write_text("Puppies are welcome.")
    library = local_library()
    assert ".[embeddings]" in (await library.sync_folder(KEY, folder)).embeddings_failure
    assert await library.search([KEY], "puppies")


async def test_a_folder_that_holds_no_model_is_named(local_library, folder):
    pytest.importorskip("tokenizers")
    (folder / "pets.txt").write_text("Puppies are welcome.")
    failure = (await local_library(model="handbook").sync_folder(KEY, folder)).embeddings_failure
    assert "handbook" in failure
    assert "ONNX weights" in failure
    assert await local_library(model="handbook").search([KEY], "puppies")


@pytest.mark.local_model
async def test_a_real_model_finds_by_meaning_from_a_process_of_its_own(local_library, monkeypatch):
    monkeypatch.setattr(meaning, "BATCH", 1)  # so that the second page is embedded in the background
    library = local_library(model=SMALL_MODEL)
    await library.add_pages(KEY, "rules", PAGES)
    async with asyncio.timeout(30):
        while not (found := await library.search([KEY], "Can I bring my dog?")):
            await asyncio.sleep(0.05)
    assert found[0].page == 2
    local.local_model(SMALL_MODEL).stop()
    assert (await library.search([KEY], "When do I get the bill?"))[0].page == 1
    assert await library.search([KEY], "What is the capital of France?") == []
    assert "onnxruntime" not in sys.modules
    local.local_model(SMALL_MODEL).stop()
