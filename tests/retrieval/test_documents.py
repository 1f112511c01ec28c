import io
import subprocess
import sys
import zipfile

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from parlour.documents import MAX_FILE_BYTES, Page, kind_of, read_document, scale_image
from parlour.documents.limits import MAX_CHARACTERS, MAX_PAGES, MAX_UNPACKED_BYTES
from parlour.errors import InputError
from parlour.messages import File
from tests.retrieval.samples import image, opened, pdf, text, word


@pytest.mark.parametrize(
    ("name", "media_type", "kind"),
    [
        ("Photo.JPG", None, "image"),
        ("pasted", "image/png", "image"),
        ("voice-message.ogg", "audio/ogg", "audio"),
        ("index.ts", "video/mp2t", "document"),
        ("Makefile", None, "document"),
        ("notes.odd", "text/plain; charset=utf-8", "document"),
        ("clip.mp4", "video/mp4", None),
        ("photo.heic", "image/heic", None),
        ("backup.7z", None, None),
    ],
)
def test_a_files_kind_is_known_without_its_bytes(name, media_type, kind):
    assert kind_of(name, media_type) == kind


async def test_text_is_read_as_windows_saves_it():
    assert await read_document(text("a.txt", "\ufeffcafé\0\r\n北京")) == [Page(None, "café\n北京")]


async def test_a_pdf_keeps_its_page_numbers_past_a_blank_page():
    assert await read_document(pdf("first", "", "third")) == [Page(1, "first"), Page(3, "third")]


async def test_a_pdf_that_opens_without_a_password_is_read():
    locked = pdf("open", user_password="", owner_password="owner", algorithm="AES-256")
    assert await read_document(locked) == [Page(1, "open")]


async def test_html_is_read_as_a_browser_shows_it():
    source = """<style>p {}</style><h1>Fish &amp;\n chips</h1><p>On <b>Fri</b>days<script>alert(1)</script>
        <table><tr><td>Cod<td>£9<tr><td>Hake<td>£8</table><pre>a\n  b</pre>"""
    [page] = await read_document(text("menu.html", source))
    assert page.text == "Fish & chips\n\nOn Fridays\n\nCod | £9\nHake | £8\n\na\n  b"


async def test_an_empty_cell_of_an_html_table_keeps_its_column():
    source = "<table><tr><th></th> <th>Mon</th> <th>Tue</th></tr><tr><td>Ada</td><td>&nbsp;</td><td>9</td></tr></table>"
    assert await read_document(text("rota.html", source)) == [Page(None, "| Mon | Tue\nAda | | 9")]


def test_a_document_is_read_on_a_host_that_allows_less_memory_than_the_limit():
    program = """
import asyncio, resource
from parlour.documents import read_document
from parlour.messages import File
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
print(asyncio.run(read_document(File("a.html", "", b"<p>Hello")))[0].text)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Hello\n"


async def test_word_is_read_in_order_with_tables_tracked_changes_and_footers():
    def fill(document):
        paragraph = document.add_paragraph("Open at ")
        paragraph._p.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>8</w:delText></w:r></w:del>"))
        paragraph._p.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>9</w:t></w:r></w:ins>"))
        for cell, value in zip(document.add_table(1, 2).rows[0].cells, ("Cod", "£9"), strict=True):
            cell.text = value
        document.add_paragraph("Thanks")
        document.sections[0].footer.paragraphs[0].text = "Small print"

    assert await read_document(word(fill)) == [Page(None, "Open at 9\n\nCod | £9\n\nThanks\n\nSmall print")]


def zip_bomb():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(MAX_UNPACKED_BYTES + 1))
    return File("a.docx", "", packed.getvalue())


REFUSED = {
    "OCR": lambda: pdf(""),
    "PDF is encrypted": lambda: pdf("secret", user_password="open sesame"),
    "not a PDF": lambda: File("a.pdf", "", pdf("cut short").data[:300]),
    "2,000 pages": lambda: pdf(*[""] * (MAX_PAGES + 1)),
    "not a Word file": lambda: text("a.docx", "plain"),
    "without a password": lambda: File("a.docx", "", b"\xd0\xcf\x11\xe0\xa1\xb1"),
    "unpacks to more": zip_bomb,
    "not UTF-8": lambda: File("a.txt", "", "café".encode("cp1252")),
    "Save it as UTF-8": lambda: File("a.txt", "", "hello".encode("utf-16")),
    "no text": lambda: text("a.txt", " \n"),
    "type of file": lambda: text("a.zip", "PK"),
    "25 MB": lambda: File("a.txt", "", bytes(MAX_FILE_BYTES + 1)),
    "characters": lambda: text("a.txt", "a" * (MAX_CHARACTERS + 1)),
}


@pytest.mark.parametrize("cause", REFUSED)
async def test_an_unreadable_document_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        await read_document(REFUSED[cause]())


async def test_a_photo_is_scaled_turned_upright_and_stripped():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "SecretCam"})
    scaled = await scale_image(image(Image.new("RGB", (4000, 3000)), "JPEG", exif=exif, comment="SecretNote"))
    assert (scaled.media_type, opened(scaled).size) == ("image/jpeg", (768, 1024))
    assert b"Secret" not in scaled.data


@pytest.mark.parametrize(("form", "ink"), [("PNG", "black"), ("WEBP", "white"), ("GIF", "black")])
async def test_a_drawing_on_a_transparent_ground_stays_visible(form, ink):
    drawing = Image.new("RGBA", (64, 64))
    drawing.paste(ink, (0, 0, 32, 64))
    grey = opened(await scale_image(image(drawing, form))).convert("L")
    assert abs(grey.getpixel((8, 8)) - grey.getpixel((56, 8))) > 150


async def test_sixteen_bit_grey_keeps_its_tone():
    assert opened(await scale_image(image(Image.new("I;16", (8, 8), 32768)))).getpixel((4, 4)) == (128, 128, 128)


async def test_an_image_that_is_too_large_or_damaged_is_refused():
    with pytest.raises(InputError, match="64 megapixels"):
        await scale_image(image(Image.new("1", (9000, 9000))))
    with pytest.raises(InputError, match="not a PNG"):
        await scale_image(text("a.png", "<html>"))
