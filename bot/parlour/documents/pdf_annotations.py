"""What was filled into a PDF page or written on it."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

LABEL_POINTS = 250  # how far to the left of a field its label may start
NOTES = (
    raw.FPDF_ANNOT_FREETEXT,
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_UNDERLINE,
    raw.FPDF_ANNOT_SQUIGGLY,
    raw.FPDF_ANNOT_STRIKEOUT,
    raw.FPDF_ANNOT_CARET,
)
TICK_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


def entries(page: pdfium.PdfPage, characters: pdfium.PdfTextPage) -> Iterator[str]:
    """A line for each form field and each note. Neither is part of the page's own text."""
    for annotation in shown_annotations(page):
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if subtype == raw.FPDF_ANNOT_WIDGET and (value := _field_value(page.formenv, annotation)):
            yield f"[Form field] {_field_label(page.formenv, annotation, characters)}: {value}"
        elif subtype in NOTES and (note := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")):
            yield f"[Note] {note}"


def shown_annotations(page: pdfium.PdfPage) -> Iterator[Any]:
    """Each is open only until the next is asked for."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                yield annotation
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
