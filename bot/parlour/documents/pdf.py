"""The text of a PDF with what was filled into it, and its scanned pages as images."""

from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from parlour.documents.images import PAGE_SIDE, as_jpeg, page_name, scans_left_out
from parlour.documents.limits import MAX_PAGES
from parlour.documents.pages import Page, Reading, tidy
from parlour.documents.pdf_annotations import entries
from parlour.documents.pdf_text import printed_text
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import File, paragraphs

STAMP_CHARACTERS = 400  # a scan's only text is a watermark or a stamp, unless it has been through OCR
SCAN_SHARE = 0.4  # of the page, that pictures cover
OUTLINE_SHAPES = 50  # a page with no text and this many shapes is a drawing, or print whose letters became shapes


def read_pdf(file: File, max_images: int) -> Reading:
    try:
        with closing(pdfium.PdfDocument(file.data)) as document:
            return _read(document, file.name, max_images)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(_("It is encrypted. Save a copy without a password.")) from None
        raise InputError(_("It is damaged, or is not a PDF.")) from None


def _read(document: pdfium.PdfDocument, name: str, max_images: int) -> Reading:
    document.init_forms()
    if len(document) > MAX_PAGES:
        raise InputError(_("It has more than {limit:,} pages. Split it up.", limit=MAX_PAGES))
    reading = Reading()
    unread: list[int] = []

    def pages() -> Iterator[Page]:
        for number, page in enumerate(document, 1):
            with closing(page):
                characters = page.get_textpage()
                text = printed_text(page, characters)
                if _is_scan(page, text):
                    if len(reading.images) < max_images:
                        picture = page.render(scale=PAGE_SIDE / max(page.get_size())).to_pil()
                        reading.images.append(as_jpeg(picture, page_name(name, number)))
                    else:
                        unread.append(number)
                yield Page(number, paragraphs(text, "\n".join(entries(page, characters))))

    reading.pages = tidy(pages())
    if unread:
        reading.left_out.append(scans_left_out(unread, for_lack_of_room=max_images > 0))
    elif not (reading.pages or reading.images):
        raise InputError(_("This PDF has no text."))
    return reading


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    if len(text) > STAMP_CHARACTERS:
        return False
    covered = 0.0
    shapes = 0
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            covered += _area_on_page(item)
        elif item.type == raw.FPDF_PAGEOBJ_PATH:
            shapes += 1
    if not text.strip():
        return covered > 0 or shapes >= OUTLINE_SHAPES
    return bool(covered > SCAN_SHARE * page.get_width() * page.get_height())


def _area_on_page(item: pdfium.PdfObject | None) -> float:
    """An image is a unit square, which its own matrix and those of the forms around it stretch."""
    area = 1.0
    while item is not None:
        matrix = item.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        item = item.container
    return area
