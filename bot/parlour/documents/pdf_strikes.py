"""Finds the struck-out characters of a PDF page. A PDF has no such style: it only draws a line over the text."""

import ctypes
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from parlour.documents.pdf_annotations import shown_annotations

MAX_THICKNESS = 4  # points
MIN_LENGTH = 2
LOWEST = 0.14  # of a character's height, above its baseline; underlines are lower
HIGHEST = 0.42  # overlines and the rules of tables are higher
MAX_RISE = 40  # points from a baseline to its line, which is enough for a headline
TEXT_SHARE = 0.7  # of a line's length; a chart's grid line also crosses labels, and then goes on
MAX_NESTING = 15


class Line(NamedTuple):
    """A horizontal line on the page."""

    left: float
    right: float
    y: float


class Character(NamedTuple):
    """Where a character stands on the page."""

    baseline: float
    left: float
    right: float
    height: float
    number: int
    is_blank: bool

    def is_crossed_by(self, line: Line) -> bool:
        is_along = line.left <= (self.left + self.right) / 2 <= line.right
        return is_along and LOWEST * self.height < line.y - self.baseline < HIGHEST * self.height


def struck_characters(page: pdfium.PdfPage, characters: pdfium.PdfTextPage) -> set[int]:
    """Their indexes in the page's text."""
    drawn = _drawn_lines(page.raw, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, [])
    lines = [line for line in _joined([*drawn, *_annotated_lines(page)]) if _touches_text(line, characters)]
    if not lines:
        return set()
    placed = sorted(_placed(characters))
    struck = set()
    for line in lines:
        near = placed[bisect_left(placed, (line.y - MAX_RISE,)) : bisect_left(placed, (line.y,))]
        crossed = [character for character in near if character.is_crossed_by(line)]
        if sum(character.right - character.left for character in crossed) > TEXT_SHARE * (line.right - line.left):
            struck |= {character.number for character in crossed if not character.is_blank}
    return struck


def _drawn_lines(
    holder: Any, count: Callable[..., int], get: Callable[..., Any], matrices: list[pdfium.PdfMatrix]
) -> Iterator[Line]:
    """Of a page, or of a form in it. It uses PDFium's own calls, since a page can have thousands of objects."""
    edges = [ctypes.c_float() for _edge in range(4)]
    for index in range(count(holder)):
        item = get(holder, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(item, *edges):
            left, bottom, right, top = (edge.value for edge in edges)
            for matrix in matrices:
                left, bottom, right, top = matrix.on_rect(left, bottom, right, top)
            if top - bottom <= MAX_THICKNESS and right - left >= max(MIN_LENGTH, top - bottom):
                yield Line(left, right, (bottom + top) / 2)
        elif kind == raw.FPDF_PAGEOBJ_FORM and len(matrices) < MAX_NESTING:
            own = raw.FS_MATRIX()
            raw.FPDFPageObj_GetMatrix(item, own)
            inner = [pdfium.PdfMatrix.from_raw(own), *matrices]
            yield from _drawn_lines(item, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner)


def _annotated_lines(page: pdfium.PdfPage) -> Iterator[Line]:
    """What a reader struck out in a PDF viewer."""
    corners = raw.FS_QUADPOINTSF()
    for annotation in shown_annotations(page):
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_STRIKEOUT:
            for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, index, corners)
                across = (corners.x1, corners.x2, corners.x3, corners.x4)
                yield Line(min(across), max(across), (corners.y1 + corners.y2 + corners.y3 + corners.y4) / 4)


def _joined(lines: list[Line]) -> list[Line]:
    """A rule that is drawn in pieces is one line."""
    joined: list[Line] = []
    for line in sorted(lines, key=lambda each: (round(each.y, 1), each.left)):
        if joined and round(joined[-1].y, 1) == round(line.y, 1) and line.left <= joined[-1].right:
            joined[-1] = joined[-1]._replace(right=max(joined[-1].right, line.right))
        else:
            joined.append(line)
    return joined


def _touches_text(line: Line, characters: pdfium.PdfTextPage) -> bool:
    """A quick test, which most rules and underlines fail."""
    return bool(raw.FPDFText_GetBoundedText(characters, line.left, line.y + 0.1, line.right, line.y, None, 0) > 0)


def _placed(characters: pdfium.PdfTextPage) -> Iterator[Character]:
    box = raw.FS_RECTF()
    x = ctypes.c_double()
    baseline = ctypes.c_double()
    text_page = characters.raw
    for index in range(characters.count_chars()):
        raw.FPDFText_GetLooseCharBox(text_page, index, box)
        raw.FPDFText_GetCharOrigin(text_page, index, x, baseline)
        is_blank = raw.FPDFText_GetUnicode(text_page, index) <= ord(" ")
        yield Character(baseline.value, box.left, box.right, box.top - box.bottom, index, is_blank)
