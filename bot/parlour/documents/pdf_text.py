"""The text that is printed on a PDF page, with its exponents raised and its struck-out words marked."""

import re
from collections.abc import Iterator
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from parlour.documents.pdf_strikes import struck_characters
from parlour.documents.text_effects import raised, struck

EXPONENT = re.compile(r"(?<=\d)(\r\n| )?([-−]?\d)")
WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


def printed_text(page: pdfium.PdfPage, characters: pdfium.PdfTextPage) -> str:
    text: str = characters.get_text_range()
    if not text.isascii():
        text = WIDE_CHARACTER.sub("\\g<0>\x02", text)  # PDFium counts each as two positions
    exponents = list(_exponents(text, characters))
    struck_positions = {
        raw.FPDFText_GetTextIndexFromCharIndex(characters, index) for index in struck_characters(page, characters)
    }
    if exponents or struck_positions:
        pieces = list(text)
        for start, end, exponent in exponents:
            pieces[start:end] = [exponent] + [""] * (end - start - 1)
        text = _marked(pieces, struck_positions) if struck_positions else "".join(pieces)
    # PDFium puts these two in place of the hyphen and the line break of a divided word.
    return text.replace("\ufffe", "").replace("\x02", "")


def _marked(pieces: list[str], struck_positions: set[int]) -> str:
    """The blanks between two struck-out words belong to them."""
    stretches: list[tuple[bool, str]] = []
    is_struck = False
    for position, piece in enumerate(pieces):
        if piece.strip(" \r\n\x02\ufffe"):
            is_struck = position in struck_positions
        stretches.append((is_struck, piece))
    text = ""
    for is_struck, stretch in groupby(stretches, key=lambda each: each[0]):
        words = "".join(piece for _is_struck, piece in stretch)
        text += "\n".join(map(struck, words.split("\n"))) if is_struck else words
    return text


def _exponents(text: str, characters: pdfium.PdfTextPage) -> Iterator[tuple[int, int, str]]:
    """Digits that stand above the line after a number. Their place takes in the line breaks that PDFium adds."""
    done = 0
    for match in EXPONENT.finditer(text):
        if match.start(2) < done:
            continue
        base = _char_box(characters, match.start() - 1)
        end = match.end() - 1
        while text[end : end + 1].isdigit() and _is_above(_char_box(characters, end), base):
            end += 1
        if end >= match.end():
            exponent = raised(text[match.start(2) : end])
            if text.startswith("\r\n", end) and _is_on_line(_char_box(characters, end + 2), base):
                end += 2
            yield match.start(), end, exponent
            done = end


def _char_box(characters: pdfium.PdfTextPage, position: int) -> tuple[float, ...]:
    index = raw.FPDFText_GetCharIndexFromTextIndex(characters, position)
    return tuple(characters.get_charbox(index)) if index >= 0 else (0, 0, 0, 0)


def _is_above(box: tuple[float, ...], base: tuple[float, ...]) -> bool:
    left, bottom, _right, top = box
    base_left, base_bottom, base_right, base_top = base
    height = base_top - base_bottom
    is_next = (base_left + base_right) / 2 < left < base_right + height * 1.5
    return is_next and base_bottom + height * 0.3 < bottom < base_top and top - bottom < height * 0.9


def _is_on_line(box: tuple[float, ...], base: tuple[float, ...]) -> bool:
    left, bottom, _right, _top = box
    _base_left, base_bottom, base_right, base_top = base
    height = base_top - base_bottom
    return base_right < left < base_right + height * 4 and abs(bottom - base_bottom) < height / 2
