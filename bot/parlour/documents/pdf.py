"""The text of a PDF with what was filled into it, and its scanned pages as images."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from parlour.documents.images import PAGE_SIDE, as_jpeg, page_name, scans_left_out
from parlour.documents.limits import MAX_PAGES
from parlour.documents.pages import Page, Reading, tidy
from parlour.documents.superscripts import raised
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import File, paragraphs

STAMP_CHARACTERS = 400  # a scan's only text is a watermark or a stamp, unless it has been through OCR
SCAN_SHARE = 0.4  # of the page, that pictures cover
OUTLINE_SHAPES = 50  # a page with no text and this many shapes is a drawing, or print whose letters became shapes
LABEL_POINTS = 250  # how far to the left of a field its label may start
EXPONENT = re.compile(r"(?<=\d)(\r\n| )?([-−]?\d)")
NOTES = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_HIGHLIGHT)
TICK_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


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
                text = _printed_text(characters)
                if _is_scan(page, text):
                    if len(reading.images) < max_images:
                        picture = page.render(scale=PAGE_SIDE / max(page.get_size())).to_pil()
                        reading.images.append(as_jpeg(picture, page_name(name, number)))
                    else:
                        unread.append(number)
                yield Page(number, paragraphs(text, "\n".join(_entries(page, characters))))

    reading.pages = tidy(pages())
    if unread:
        reading.left_out.append(scans_left_out(unread, for_lack_of_room=max_images > 0))
    elif not (reading.pages or reading.images):
        raise InputError(_("This PDF has no text."))
    return reading


def _printed_text(characters: pdfium.PdfTextPage) -> str:
    """Digits that stand above the line after a number are written as superscripts."""
    text: str = characters.get_text_range()
    pieces = []
    done = 0
    for match in EXPONENT.finditer(text):
        start = match.start(2)
        if start < done:
            continue
        base = _char_box(characters, match.start() - 1)
        end = match.end() - 1
        while text[end : end + 1].isdigit() and _is_above(_char_box(characters, end), base):
            end += 1
        if end >= match.end():
            pieces += [text[done : match.start()], raised(text[start:end])]
            done = end
    # PDFium puts these two in place of the hyphen and the line break of a divided word.
    return "".join([*pieces, text[done:]]).replace("\ufffe", "").replace("\x02", "")


def _char_box(characters: pdfium.PdfTextPage, position: int) -> tuple[float, ...]:
    index = raw.FPDFText_GetCharIndexFromTextIndex(characters, position)
    return tuple(characters.get_charbox(index)) if index >= 0 else (0, 0, 0, 0)


def _is_above(box: tuple[float, ...], base: tuple[float, ...]) -> bool:
    left, bottom, _right, top = box
    base_left, base_bottom, base_right, base_top = base
    height = base_top - base_bottom
    is_next = (base_left + base_right) / 2 < left < base_right + height * 1.5
    return is_next and base_bottom + height * 0.3 < bottom < base_top and top - bottom < height * 0.9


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


def _entries(page: pdfium.PdfPage, characters: pdfium.PdfTextPage) -> Iterator[str]:
    """A line for each form field and each note. Neither is part of the page's own text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                continue
            subtype = raw.FPDFAnnot_GetSubtype(annotation)
            if subtype == raw.FPDF_ANNOT_WIDGET and (value := _field_value(page.formenv, annotation)):
                yield f"[Form field] {_field_label(page.formenv, annotation, characters)}: {value}"
            elif subtype in NOTES and (note := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")):
                yield f"[Note] {note}"
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _field_value(form: Any, field: Any) -> str:
    if form is None:  # some programs drop the list of fields when they copy pages
        return _string(raw.FPDFAnnot_GetStringValue, field, b"V")
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if kind not in TICK_BOXES:
        return _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
    if raw.FPDFAnnot_IsChecked(form, field):
        return f"ticked ({_string(raw.FPDFAnnot_GetFormFieldExportValue, form, field)})"
    return "not ticked" if kind == raw.FPDF_FORMFIELD_CHECKBOX else ""


def _field_label(form: Any, field: Any, characters: pdfium.PdfTextPage) -> str:
    """Its description if it has one. Its name may be as poor as "f1_07", so the words beside it are given too."""
    if description := _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, field):
        return description
    name = _string(raw.FPDFAnnot_GetFormFieldName, form, field) or _string(raw.FPDFAnnot_GetStringValue, field, b"T")
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(field, box)
    if raw.FPDFAnnot_GetFormFieldType(form, field) in TICK_BOXES:
        beside = characters.get_text_bounded(box.right, box.bottom, box.right + LABEL_POINTS / 2, box.top)
    else:
        beside = characters.get_text_bounded(box.left - LABEL_POINTS, box.bottom, box.left, box.top)
    words = " ".join(beside.split()).rstrip(":")
    return f'{name} (beside "{words}")' if words else name


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """PDFium gives a string in two calls: first its size, then its UTF-16."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", errors="replace").rstrip("\0").strip()
