from contextlib import asynccontextmanager

import pytest

from parlour.documents import Page
from parlour.errors import ProviderError
from parlour.usage import Charge
from tests.retrieval.samples import text

KEY = "config:help"
REFUSAL = (400, {"message": "This model does not make embeddings."})
PAGES = [Page(1, "Invoices are sent monthly."), Page(2, "Puppies are welcome."), Page(3, "Error E42 means no paper.")]


@pytest.fixture
def library(model, new_library):
    model.embed = lambda text: [1.0, -0.2] if "dog" in text or "Puppies" in text else [-0.2, 1.0]
    return new_library("first")


async def best_page(library, query, key=KEY):
    return (await library.search([key], query))[0].page


def embedded(model):
    return [(call.body["model"], text) for call in model.other_calls for text in call.body["input"]]


async def test_passages_are_found_by_meaning_and_by_keyword(library):
    await library.add_pages(KEY, "rules", PAGES)
    assert (await best_page(library, "dog"), await best_page(library, "E42")) == (2, 3)
    assert await library.search(["config:other"], "dog") == []


async def test_every_call_is_metered(library, model):
    charges = []

    @asynccontextmanager
    async def meter(provider, name, most):
        yield (charge := Charge())
        charges.append((provider, name, 0 < charge.used.input <= most.input))

    await library.add_pages(KEY, "rules", PAGES, meter)
    await library.search([KEY], "a dog", meter)
    assert charges == [("openai", "first", True)] * len(model.other_calls) != []


async def test_a_refusing_endpoint_fails_the_upload_with_its_cause_and_keeps_the_old_document(library, model):
    await library.add_pages(KEY, "rules", PAGES)
    model.errors["embeddings"] = REFUSAL
    with pytest.raises(ProviderError, match=r"embeddings model failed.*(400|does not make)"):
        await library.add(KEY, text("rules", "Nothing is allowed."))
    assert await library.texts(KEY) == {"rules": PAGES}


async def test_search_falls_back_to_keywords(library, model):
    await library.add_pages(KEY, "rules", PAGES)
    model.errors["embeddings"] = REFUSAL
    assert await best_page(library, "invoices") == 1


async def test_a_folder_reports_failed_embedding_and_catches_up_later(library, model, folder):
    (folder / "pets.txt").write_text("Puppies are welcome.")
    model.errors["embeddings"] = REFUSAL
    assert "keyword only" in str(await library.sync_folder(KEY, folder))
    model.errors.clear()
    model.other_calls.clear()
    for _ in range(2):
        assert not (await library.sync_folder(KEY, folder)).embeddings_failure
    assert embedded(model) == [("first", "pets.txt\nPuppies are welcome.")]


async def test_a_changed_model_embeds_anew(library, model, new_library):
    await library.add_pages(KEY, "rules", PAGES)
    model.embed = lambda text: [0.0, 0.0, 1.0] if "bill" in text or "Invoices" in text else [0.0, 1.0, 0.0]
    assert await best_page(new_library("second"), "bill") == 1
    assert ("second", f"rules\n{PAGES[1].text}") in embedded(model)
