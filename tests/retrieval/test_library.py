import asyncio

import pytest

from parlour.documents import Page
from parlour.errors import InputError, NotFoundError, SetupError
from parlour.messages import ToolCall
from parlour.retrieval import Indexed, indexing, keywords
from parlour.storage.privacy import deletion
from parlour.storage.search import message_index
from parlour.storage.search.tables import passage_terms
from parlour.tools import ToolContext, run_call
from parlour.tools.sources import Source
from tests.retrieval.samples import pdf, text

KEY = "guild:1:help"
LONG = "".join(f"Rule {number} says that guests must wipe their feet.\n\n" for number in range(3000))


async def files(library, query, *keys):
    return [passage.file for passage in await library.search(keys or [KEY], query)]


async def test_questions_find_other_forms_of_their_words_in_every_script(library):
    cases = {
        "Refunds are paid within ten days.": "How is a refund made?",
        "Библиотека закрывается вечером.": "часы работы библиотеки",
        "退款将在十天内到账。": "怎么退款？",
        "ร้านเปิดทุกวันจันทร์": "วันจันทร์เปิดไหม",
        "والمكتبة مغلقة مساء": "مكتبة",
        "Kitaplarımız rafta duruyor.": "kitaplar nerede",
    }
    for content in cases:
        await library.add(KEY, text(f"{content}.txt", content))
    for content, question in cases.items():
        assert (await library.search([KEY], question))[0].text == content


@pytest.mark.parametrize("form", ["```\n{log}\n```\n{asked}", "{log}\n{asked}", "```{log}``` {asked} ```{log}```"])
async def test_a_question_after_a_long_log_is_searched_for(library, form):
    await library.add(KEY, text("proxy.md", "Set HTTPS_PROXY to use a proxy."))
    await library.add(KEY, text("refunds.md", "Refunds take ten days."))
    log = 'File "client.py", line 713, in connect\n' * 40
    assert await files(library, form.format(log=log, asked="How do I use a proxy?")) == ["proxy.md"]


async def test_codes_that_differ_only_at_the_end_are_told_apart(library):
    await library.add_pages(KEY, "errors", [Page(number, f"Error ERR1000{number}") for number in range(60)])
    assert (await library.search([KEY], "error ERR100047"))[0].page == 47


async def test_a_query_of_common_words_finds_the_passage_that_has_them_all(library, monkeypatch):
    monkeypatch.setattr(keywords, "BUDGET", 10)
    monkeypatch.setattr(keywords, "SAMPLE", 100)
    pages = [Page(number, ("red", "fox")[number % 2]) for number in range(100)]
    await library.add_pages(KEY, "story", [*pages, Page(100, "red fox")])
    assert (await library.search([KEY], "red fox"))[0].page == 100


async def test_any_text_is_a_safe_query(library):
    await library.add(KEY, text("a.txt", "what is up"))
    for query in ("what's up?", '"up', "up AND NOT (", "up:* & !", "up\0\ud800", "up " * 100_000):
        assert await files(library, query) == ["a.txt"]
    assert await files(library, "?!") == []


async def test_one_library_never_reaches_another(library):
    await library.add(KEY, text("ours.txt", "swordfish"))
    await library.add("guild:2:help", text("theirs.txt", "swordfish"))
    assert await files(library, "swordfish") == ["ours.txt"]
    assert await files(library, "swordfish", "guild:3:help") == []
    assert sorted(await files(library, "swordfish", KEY, "guild:2:help")) == ["ours.txt", "theirs.txt"]


async def test_a_document_replaces_its_namesake_and_can_be_removed(library):
    await asyncio.gather(*(library.add(KEY, text("a.txt", "old")) for _ in range(3)))
    assert await library.add(KEY, text("a.txt", "new")) == Indexed("a.txt", 1, 1)
    assert await library.documents(KEY) == [Indexed("a.txt", 1, 1)]
    assert (await files(library, "old"), await files(library, "new")) == ([], ["a.txt"])
    await library.remove(KEY, "a.txt")
    assert await files(library, "new") == []
    with pytest.raises(NotFoundError):
        await library.remove(KEY, "a.txt")


async def test_a_long_document_is_searched_to_its_end_and_comes_back_whole(library):
    pages = [Page(1, LONG), Page(3, " The end.\n")]
    await library.add_pages(KEY, "rules", pages)
    assert "Rule 2999 " in (await library.search([KEY], "rule 2999"))[0].text
    assert (await library.search([KEY], "end"))[0].page == 3
    assert await library.texts(KEY) == {"rules": pages}


async def test_a_long_line_is_cut_between_words(library):
    await library.add_pages(KEY, "line", [Page(None, "swordfish " * 3000)])
    found = await library.search([KEY], "sword fish")
    assert {word for passage in found for word in passage.text.split()} == {"swordfish"}


async def test_a_full_library_refuses_more_but_takes_a_replacement(library, monkeypatch):
    monkeypatch.setattr(indexing, "MEMBERS_CAPACITY", indexing.Capacity(documents=1, passages=2))
    await library.add(KEY, text("a.txt", "one"))
    await library.add(KEY, text("a.txt", "two"))
    with pytest.raises(InputError, match="1 documents"):
        await library.add(KEY, text("b.txt", "three"))
    with pytest.raises(InputError, match="2 passages"):
        await library.add(KEY, text("a.txt", LONG[:9000]))
    assert await files(library, "two") == ["a.txt"]


async def test_the_tool_names_and_cites_file_and_page(library):
    await library.add(KEY, pdf("Welcome", "Refunds take ten days"))
    ctx, tool = ToolContext({}), library.tool([KEY])
    result = await run_call(tool, ToolCall("1", tool.name, '{"query": "refund"}'), ctx)
    assert result.endswith("\n\n[1] manual.pdf, page 2\nRefunds take ten days")
    assert ctx.offered_sources == [Source("manual.pdf, page 2", None, (1,))]
    assert "as a string" in await run_call(tool, ToolCall("2", tool.name, '{"query": 7}'), ctx)


async def test_a_servers_libraries_are_deleted_with_it_and_no_others(library, database):
    await library.add(KEY, text("a.txt", "swordfish"))
    await library.add("guild:12:help", text("a.txt", "swordfish"))
    await deletion.delete_server(database, 1)
    assert await files(library, "swordfish") == []
    assert await files(library, "swordfish", "guild:12:help") == ["a.txt"]


async def test_rebuilding_restores_the_index(library, database):
    await library.add(KEY, text("a.txt", "swordfish"))
    await database.write(lambda connection: connection.execute(passage_terms.delete()).rowcount)
    await database.write(message_index.rebuild)
    assert await files(library, "swordfish") == ["a.txt"]


async def test_a_folder_is_indexed_once_and_then_only_where_it_changed(library, folder):
    (folder / "menus").mkdir()
    for name in ("kept.md", "changed.txt", "menus/removed.txt", ".env", "~$lock.docx"):
        (folder / name).write_text("winter")
    steps = []
    report = await library.sync_folder(KEY, folder, progress=lambda *step: steps.append(step))
    assert (report.indexed, report.failures, steps) == (3, {}, [(3, 3)])

    (folder / "changed.txt").write_text("summer")
    (folder / "menus/removed.txt").unlink()
    report = await library.sync_folder(KEY, folder)
    assert (report.indexed, report.unchanged, report.removed) == (1, 1, 1)
    assert (await files(library, "winter"), await files(library, "summer")) == (["kept.md"], ["changed.txt"])


async def test_a_folders_report_gives_each_cause_and_the_rest_is_indexed(library, folder):
    (folder / "scan.pdf").write_bytes(pdf("").data)
    (folder / "tour.mp4").write_bytes(b"video")
    (folder / "words.txt").write_text("hello")
    report = str(await library.sync_folder(KEY, folder))
    assert "1 indexed (1 passages)" in report
    assert "scan.pdf: This PDF has no text" in report
    assert "tour.mp4: I can't read this type" in report


async def test_a_missing_folder_is_an_error_and_removes_nothing(library, folder):
    await library.add(KEY, text("a.txt", "swordfish"))
    with pytest.raises(SetupError, match="unmounted"):
        await library.sync_folder(KEY, folder / "unmounted")
    assert await files(library, "swordfish") == ["a.txt"]
