"""Files as their programs write them."""

import io
import zipfile

import docx
from PIL import Image
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from parlour.messages import File


def text(name, content):
    return File(name, "", content.encode())


def pdf(*pages, name="manual.pdf", **encryption):
    writer = pdf_writer(*pages)
    if encryption:
        writer.encrypt(**encryption)
    return saved_pdf(writer, name)


def pdf_writer(*pages):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    for words in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = _dictionary({"/Font": {"/F1": font}})
        stream = DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({words}) Tj ET".encode())
        page.replace_contents(stream)
    return writer


def saved_pdf(writer, name="manual.pdf"):
    return File(name, "application/pdf", _saved(writer.write))


def scanned_pdf(cover, scans):
    """A page of text, then pages that are pictures under a watermark."""
    writer = pdf_writer(cover, *["Scanned with a phone"] * scans)
    scan = PdfReader(io.BytesIO(image(Image.new("L", (600, 800), 200), "PDF").data)).pages[0]
    for page in writer.pages[1:]:
        page.merge_page(scan, over=False)
    return saved_pdf(writer, "lease.pdf")


def archive(name, members):
    def write(output):
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for path, content in members.items():
                packed.writestr(path, content)

    return File(name, "", _saved(write))


def word(fill):
    document = docx.Document()
    fill(document)
    return File("letter.docx", "", _saved(document.save))


def image(picture, form="PNG", **options):
    return File(f"photo.{form.lower()}", "", _saved(lambda output: picture.save(output, form, **options)))


def opened(file):
    return Image.open(io.BytesIO(file.data))


def _dictionary(entries):
    values = (_dictionary(value) if isinstance(value, dict) else NameObject(value) for value in entries.values())
    return DictionaryObject(zip(map(NameObject, entries), values, strict=True))


def _saved(save):
    output = io.BytesIO()
    save(output)
    return output.getvalue()
