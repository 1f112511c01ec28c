import io
import zipfile

import pytest

from parlour.documents import Page
from parlour.messages import Message, ToolCall
from parlour.retrieval import indexing, libraries
from parlour.storage import conversations, messages
from parlour.storage.db.migrations.versions.format_0002 import RECORDED_RESULT, delete_copied_passages
from parlour.storage.search import passages
from parlour.storage.search.tables import documents
from parlour.storage.search.tables import passages as passage_rows
from tests.retrieval.samples import text

KEY = "guild:1:help"


async def names(library, key=KEY):
    return [document.name for document in await library.documents(key)]


@pytest.fixture
async def old_document(library, database):
    """A document as the first release stored it: in one passage, with no headings."""
    await library.add_pages(KEY, "a.md", [Page(None, "x")], origin="user:7")

    def make_old(connection):
        connection.execute(documents.update().values(layout=None))
        connection.execute(passage_rows.update().values(text="# Fees\nTen.\n# Pets\nNo dogs.", headings=None))
        passages.fulltext.rebuild(connection)

    await database.write(make_old)
    [document] = await library.outdated()
    return document


async def test_built_assets_and_excluded_files_are_skipped(library, folder):
    skipped = ("_static/a.txt", "app.min.js", "x/node_modules/a.md", "Drafts/b.md", "x/old.md")
    for name in (*skipped, "build/steps.md", "de.po", "x/new.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("words")
    await library.sync_folder(KEY, folder)
    report = await library.sync_folder(KEY, folder, exclude=["drafts/", "x\\old.*", "!*.po"])
    assert await names(library) == ["build/steps.md", "de.po", "x/new.md"]
    assert (report.excluded, report.removed) == (5, 2)


async def test_a_report_says_what_was_left_out_of_a_file(library, folder):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("rules.md", "No dogs.")
        archive.writestr("tour.mp4", b"\0\1video")
    (folder / "club.zip").write_bytes(data.getvalue())
    report = await library.sync_folder(KEY, folder)
    assert report.has_problems
    assert "tour.mp4" in str(report)


async def test_a_folder_that_outgrows_its_library_names_what_did_not_fit(library, folder, monkeypatch):
    monkeypatch.setattr(indexing, "MEMBERS_CAPACITY", indexing.Capacity(documents=70, passages=100))
    for number in range(72):
        (folder / f"{number:02}.txt").write_text(f"Note {number}")
    report = await library.sync_folder(KEY, folder)
    assert (report.indexed, list(report.failures)) == (70, ["70.txt", "71.txt"])


async def test_an_upload_replaces_a_name_in_other_letter_case(library):
    for key in (KEY, "assistant:1"):
        await library.add(key, text("handbook.md", "winter"))
        await library.add(key, text("Handbook.md", "summer"))
    assert await names(library) == ["Handbook.md"]
    assert await library.search([KEY], "winter") == []
    assert len(await names(library, "assistant:1")) == 2


async def test_a_search_finds_a_document_that_is_replaced_while_it_runs(library, database, monkeypatch):
    await library.add(KEY, text("pets.md", "No dogs."))
    read = database.read

    async def replace_before_fetching(query, *args):
        if query is libraries._results:
            monkeypatch.setattr(database, "read", read)
            await library.add(KEY, text("pets.md", "Small dogs."))
        return await read(query, *args)

    monkeypatch.setattr(database, "read", replace_before_fetching)
    assert [passage.text for passage in await library.search([KEY], "dogs")] == ["Small dogs."]


async def test_an_old_document_is_searchable_before_and_after_it_is_split_again(library, database, old_document):
    assert [passage.source for passage in await library.search([KEY], "dogs")] == ["a.md"]
    await library.upgrade(old_document)
    assert [passage.source for passage in await library.search([KEY], "dogs")] == ["a.md › Pets"]
    assert await library.outdated() == []
    assert [document.origin for document in await database.read(passages.listing, KEY)] == ["user:7"]


async def test_an_upgrade_does_not_bring_back_a_document_that_was_deleted_meanwhile(library, database, old_document):
    async def delete_it(_document_id):
        await library.remove(KEY, "a.md")

    await indexing.upgrade(database, old_document, delete_it)
    assert await database.read(lambda connection: connection.execute(passage_rows.select()).all()) == []


async def test_passages_that_the_first_format_copied_into_conversations_are_deleted(database):
    calls = (ToolCall("a", "search_documents", "{}"), ToolCall("b", "weather", "{}"))
    turn = [
        Message("user", "What does search_documents do?"),
        Message("assistant", "", calls=calls),
        Message("tool", "[a.md]\nThe code is 1234.", call_id="a"),
        Message("tool", "Sunny", call_id="b"),
        Message("assistant", "", calls=(ToolCall("a", "weather", "{}"),)),
        Message("tool", "Rain", call_id="a"),
    ]

    def upgrade(connection):
        conversation = conversations.create(connection, "user:1", "", "helper")
        head = messages.append(connection, conversation, None, turn)[-1]
        delete_copied_passages(connection)
        return [message.text for message in messages.branch(connection, head) if message.role == "tool"]

    assert await database.write(upgrade) == [RECORDED_RESULT, "Sunny", "Rain"]
