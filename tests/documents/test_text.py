import pytest

from parlour.documents import MAX_FILE_BYTES, Page, kind_of, read_file, read_web_page
from parlour.documents.html import read_html
from parlour.documents.limits import MAX_CHARACTERS
from parlour.errors import InputError
from parlour.messages import File
from parlour.text import decode_text
from tests.retrieval.samples import pdf, text


@pytest.mark.parametrize(
    ("name", "media_type", "kind"),
    [
        ("Photo.JPG", None, "image"),
        ("pasted", "image/png", "image"),
        ("photo.heic", "image/heic", "image"),
        ("voice-message.ogg", "audio/ogg", "audio"),
        ("memo.webm", "audio/webm", "audio"),
        ("index.ts", "video/mp2t", "document"),
        ("go.mod", "audio/x-mod", "document"),
        ("Makefile", None, "document"),
        ("server.log.1", "application/octet-stream", "document"),
        ("clip.mp4", "video/mp4", None),
        ("backup.7z", None, None),
    ],
)
def test_a_files_kind_is_known_without_its_bytes(name, media_type, kind):
    assert kind_of(name, media_type) == kind


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("utf-8-sig", "café 北京"),
        ("utf-8", "\x1b[31mred\x1b[0m ~{<:~}"),
        ("utf-16", "It costs 5 €."),
        ("utf-16-le", "There is no byte order mark."),
        ("cp1252", "Item;Price\r\nCafé crème;£2.40\r\nMonday’s offer;£3.10"),
        ("cp1252", "plain " * 50_000 + "and at the very end, a café"),
        ("cp1250", "Imię;Miasto\nŁukasz;Łódź"),
        ("cp1251", "Имя;Город\nИван;Москва"),
        ("cp932", "品名,価格\n抹茶のケーキ,520"),
        ("gbk", "姓名,城市\n李明,北京"),
        ("cp949", "이름,도시\n김철수,서울"),
    ],
    ids=lambda value: value[:10],
)
def test_text_is_decoded_as_its_program_saved_it(encoding, words):
    assert decode_text(words.encode(encoding)) == words


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Time,CPU [°C]\n" + "12:00:00,51.5\n" * 300),
        ("cp1252", "Date;Item;Amount\n" + "".join(f"{n % 28 + 1:02}.01.2027;Food;{n * 7},50 €\n" for n in range(200))),
        ("cp1251", "Имя;Цена\n" + "a;1\n" * 200),
        ("gbk", "姓名,价格\n" + "a,1\n" * 200),
    ],
    ids=lambda value: value[:10],
)
async def test_a_sheet_with_few_special_characters_is_never_misread_in_silence(encoding, words):
    reading = await read_file(File("sheet.csv", "", words.encode(encoding)))
    assert reading.pages == [Page(None, words)] or "Save it as UTF-8" in "".join(reading.left_out)


async def test_a_file_whose_encoding_is_clear_gets_no_notice():
    reading = await read_file(File("menu.csv", "", "品名,価格\n抹茶のケーキ,520".encode("cp932")))
    assert reading.left_out == []


async def test_a_log_is_read_past_the_zeros_that_a_crash_left():
    log = b"Working\n" * 2000 + bytes(4096) + "Wieder läuft es\n".encode()
    [page] = (await read_file(File("server.log", "", log))).pages
    assert page.text.endswith("Working\nWieder läuft es\n")


async def test_text_is_read_as_windows_saves_it():
    assert (await read_file(text("a.txt", "\ufeffcafé\0\r\n北京"))).pages == [Page(None, "café\n北京")]


async def test_a_file_is_known_by_its_content():
    assert (await read_file(File("server.log.1", "", "5 €".encode("utf-16")))).pages == [Page(None, "5 €")]
    assert (await read_file(pdf("words", name="download.bin"))).pages == [Page(1, "words")]
    assert (await read_file(text("export.xls", "<html><p>words"))).pages == [Page(None, "words")]


REFUSED = {
    "no text": lambda: text("a.txt", " \n"),
    "type of file": lambda: File("a.dat", "", bytes(range(256)) * 4),
    "25 MB": lambda: File("a.txt", "", bytes(MAX_FILE_BYTES + 1)),
    "characters": lambda: text("a.txt", "a" * (MAX_CHARACTERS + 1)),
    "nested more than": lambda: text("a.html", "<div>" * 5000 + "deep"),
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_unreadable_text_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        await read_file(REFUSED[cause]())


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("<style>p {}</style><h1>Fish &amp;\n chips</h1><p>Fri<script>x</script>days", "# Fish & chips\n\nFridays"),
        ("<title>Menu</title><nav>Home</nav><pre>a\n  b</pre>", "# Menu\n\n```\na\n  b\n```"),
        ("10<sup>6</sup>, x<sup>n+1</sup>, H<sub>2</sub>O, 1<sup>st</sup>", "10⁶, x^(n+1), H₂O, 1st"),
        ("<del>$50</del> <span style='text-decoration: line-through'>$45</span> $40", "~~$50~~ ~~$45~~ $40"),
        ("a <i hidden>b</i><i style='DISPLAY: none'>c</i>d", "a d"),
        ("<ol start=4><li>four<li>five</ol>", "4. four\n5. five"),
        ("<h2 id='&#1;'>Odd anchor</h2>", "## Odd anchor"),
        ("<form><p>The whole page</p></form>", "The whole page"),
        ("<html><body>first</body></html><p>second", "first\n\nsecond"),
        ("<section id=fees><h2>Fees<a href=#fees>¶</a></h2><a href=/x>see</a></section>", "## Fees {#fees}\n\nsee"),
        (
            "<table><tr><th>Team<th>Boat<th>Fee<tr><td rowspan=2>Red<td>Puffin<td><tr><td>Tern<td>20</table>",
            "| Team | Boat | Fee |\n| --- | --- | --- |\n| Red | Puffin |  |\n|  | Tern | 20 |",
        ),
    ],
)
def test_html_is_read_as_a_browser_shows_it(source, shown):
    assert read_html(source) == shown


async def test_a_page_is_read_in_the_charset_that_it_declares():
    source = '<meta charset="windows-1252"><p>Tea costs £4.'.encode("cp1252")
    assert (await read_file(File("menu.html", "", source))).pages == [Page(None, "Tea costs £4.")]


async def test_a_fetched_page_keeps_its_links_whatever_its_suffix():
    source = b"<a href='../b'>next</a> <a href='javascript:x()'>more</a>"
    reading = await read_web_page("https://example.com/wiki/a.pdf", "text/html; charset=utf-8", source)
    assert reading.pages == [Page(None, "[next](https://example.com/b) more")]
