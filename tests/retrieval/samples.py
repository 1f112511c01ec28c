"""Files as their programs write them."""

import io

import docx
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from parlour.messages import File


def text(name, content):
    return File(name, "", content.encode())


def pdf(*pages, name="manual.pdf", **encryption):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    for words in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        page[NameObject("/Resources")] = _dictionary({"/Font": {"/F1": font}})
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({words}) Tj ET".encode())
        page.replace_contents(stream)
    if encryption:
        writer.encrypt(**encryption)
    return File(name, "application/pdf", _saved(writer.write))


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
