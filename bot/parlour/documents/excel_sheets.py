"""Marks the struck-out cells of an Excel file, which the converter would show like any other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy

import anydoc
from lxml import etree

from parlour.documents.element import Element
from parlour.documents.office_xml import OFF, STRIKE_MARK, packed, parse, saved
from parlour.documents.text_effects import struck

NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
STYLES = "xl/styles.xml"
STRINGS = "xl/sharedStrings.xml"
STRIKE = re.compile(rb'[<:]strike\b(?! val="(?:0|false)")')
SHEET = re.compile(rb"[<:]sheetData>")


def rewrite_excel_sheets(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """The parts that had to change, by name."""
    if not any(STRIKE.search(part) for name, part in parts.items() if name.startswith("xl/")):
        return {}
    sheets = {name: parse(part) for name, part in parts.items() if name.startswith("xl/") and SHEET.search(part)}
    strings = parse(parts.get(STRINGS, b""))
    roots = {name: root for name, root in (sheets | {STRINGS: strings}).items() if len(root)}
    for root in roots.values():
        for run in root.iter("{*}r"):
            if _is_struck(run.find("{*}rPr")):
                _strike(run)
    _strike_cells(parts, sheets, strings.findall("{*}si"))
    return {name: saved(root) for name, root in roots.items()}


def _is_struck(font: Element | None) -> bool:
    strike = None if font is None else font.find("{*}strike")
    return strike is not None and strike.get("val") not in OFF


def _strike(holder: Element) -> None:
    for text in holder.iterfind("{*}t"):
        text.text = struck(text.text or "", STRIKE_MARK)


def _struck_styles(styles: Element) -> set[str]:
    """Cells name their style, and styles their font, by its position in a list."""
    fonts = {str(index) for index, font in enumerate(styles.iterfind("{*}fonts/{*}font")) if _is_struck(font)}
    cell_styles = styles.iterfind("{*}cellXfs/{*}xf")
    return {str(index) for index, style in enumerate(cell_styles) if style.get("fontId") in fonts}


def _strike_cells(parts: Mapping[str, bytes], sheets: Mapping[str, Element], strings: Sequence[Element]) -> None:
    styles = _struck_styles(parse(parts.get(STYLES, b"")))
    shared = {str(position): string for position, string in enumerate(strings)}
    with_values: dict[str, list[Element]] = {name: [] for name in sheets}
    for name, sheet in sheets.items():
        for cell in [cell for cell in sheet.iter("{*}c") if cell.get("s", "0") in styles]:
            value = cell.findtext("{*}v") or ""
            string = shared.get(value) if cell.get("t") == "s" else cell.find("{*}is")
            if string is not None:
                _put_struck(cell, string)
            elif value:
                with_values[name].append(cell)
    for cell, shown in _shown_values(parts, with_values):
        string = etree.Element("string")
        etree.SubElement(string, _tag(cell, "t")).text = shown
        _put_struck(cell, string)


def _put_struck(cell: Element, string: Element) -> None:
    """Other cells may share the string, so this one gets a copy. A run with a font of its own ignores the cell's."""
    copy = deepcopy(string)
    copy.tag = _tag(cell, "is")
    _strike(copy)
    for run in copy.iterfind("{*}r"):
        if run.find("{*}rPr") is None:
            _strike(run)
    cell[:] = [copy]
    cell.set("t", "inlineStr")
    cell.attrib.pop("s", None)


def _shown_values(parts: Mapping[str, bytes], by_sheet: Mapping[str, list[Element]]) -> Iterator[tuple[Element, str]]:
    """Each number or date as its format shows it. For that, the converter reads a file that has only these cells."""
    cells: list[Element] = []
    workbook = {name: part for name, part in parts.items() if not name.endswith(".vml")}  # those are tick boxes
    for name, own_cells in by_sheet.items():
        workbook[name] = _list_of(own_cells, first=len(cells))
        cells += own_cells
    if not cells:
        return
    for block in anydoc.to_document(packed(workbook), "xlsx").blocks:
        for label, *values in block.table.grid if block.table else ():
            yield cells[int(_text_of(label))], "".join(map(_text_of, values))


def _list_of(cells: Sequence[Element], first: int) -> bytes:
    """A sheet with a row for each cell: its number, and a copy of it."""
    sheet = etree.Element(f"{{{NAMESPACE}}}worksheet")
    rows = etree.SubElement(sheet, _tag(sheet, "sheetData"))
    for number, cell in enumerate(cells, first):
        row = etree.SubElement(rows, _tag(sheet, "row"))
        label = etree.SubElement(row, _tag(sheet, "c"), t="e")  # of this type, no format changes it
        etree.SubElement(label, _tag(sheet, "v")).text = str(number)
        copy = deepcopy(cell)
        copy.attrib.pop("r", None)
        row.append(copy)
    return saved(sheet)


def _text_of(slot: anydoc.CellSlot) -> str:
    blocks = slot.cell.blocks if slot.cell else []
    return "".join(piece.text or "" for block in blocks for piece in block.content or ())


def _tag(like: Element, name: str) -> str:
    """Excel has two namespaces, so a new element takes that of one beside it."""
    return str(etree.QName(etree.QName(like).namespace, name))
