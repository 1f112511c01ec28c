"""Leaves out the hidden cells of an OpenDocument sheet, and marks the struck-out ones. The converter does neither."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping

from parlour.documents.element import Element
from parlour.documents.office_xml import STRIKE_MARK, attribute, parse, saved
from parlour.documents.text_effects import struck

HIDDEN = ("collapse", "filter")
SHEET = re.compile(rb"[<:]spreadsheet[ >]")
HIDDEN_IN_OPENDOCUMENT = rb':visibility="(?:collapse|filter)"|:table-properties [^>]*:display="false"'
NEEDS_REWRITING = re.compile(HIDDEN_IN_OPENDOCUMENT + rb'|line-through-\w+="(?!none)')
SHAPE = ("-repeated", "-spanned")  # the attributes that keep the cells after it in their columns


def rewrite_opendocument_sheets(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    """The parts that had to change, by name."""
    content = parts.get("content.xml", b"")
    shared_styles = parts.get("styles.xml", b"")
    if not (SHEET.search(content) and NEEDS_REWRITING.search(content + shared_styles)):
        return {}
    root = parse(content)
    styles = [*parse(shared_styles).iter("{*}style"), *root.iter("{*}style")]
    for properties in root.iter("{*}text-properties"):
        _complete_line(properties)
    hidden = {attribute(style, "name") for style in styles if _is_hidden_sheet(style)}
    struck_styles = _struck_styles(styles)
    for book in root.iter("{*}spreadsheet"):
        for sheet in book.findall("{*}table"):
            if attribute(sheet, "style-name") in hidden:
                book.remove(sheet)
            else:
                _rewrite_sheet(sheet, struck_styles)
    return {"content.xml": saved(root)} if len(root) else {}


def _complete_line(properties: Element) -> None:
    """For a part of a cell, LibreOffice may give the line only a type. The converter looks for its style."""
    if attribute(properties, "text-line-through-type") in ("single", "double"):
        name = properties.tag.replace("text-properties", "text-line-through-style")
        properties.set(name, properties.get(name, "solid"))


def _is_hidden_sheet(style: Element) -> bool:
    return attribute(style.find("{*}table-properties"), "display") == "false"


def _struck_styles(styles: list[Element]) -> set[str]:
    """A style comes after its parent, and is like it unless it says otherwise."""
    names = set()
    for style in styles:
        line = attribute(style.find("{*}text-properties"), "text-line-through-style")
        is_inherited = not line and attribute(style, "parent-style-name") in names
        if is_inherited or line not in ("", "none"):
            names.add(attribute(style, "name"))
    return names - {""}


def _rewrite_sheet(sheet: Element, struck_styles: set[str]) -> None:
    columns = list(_placed(sheet.iter("{*}table-column")))
    starts = [start for start, _end, _column in columns]
    for row in list(sheet.iter("{*}table-row")):
        for start, end, cell in _placed(row.iterchildren("{*}table-cell", "{*}covered-table-cell")):
            if not (len(cell) or attribute(cell, "value-type")):
                continue
            first = max(0, bisect_right(starts, start) - 1)
            own_columns = [column for _start, _end, column in columns[first : bisect_right(starts, end - 1)]]
            if _is_hidden(row) or (own_columns and all(map(_is_hidden, own_columns))):
                _empty(cell)
            elif _style_of(cell, row, own_columns) in struck_styles:
                _strike(cell)


def _placed(elements: Iterator[Element]) -> Iterator[tuple[int, int, Element]]:
    """Each with its first column, and the one after its last. One element can stand for many that are alike."""
    start = 0
    for element in elements:
        repeats = attribute(element, "number-columns-repeated")
        end = start + (int(repeats[:9]) if repeats.isdecimal() else 1)
        yield start, end, element
        start = end


def _is_hidden(row_or_column: Element) -> bool:
    return attribute(row_or_column, "visibility") in HIDDEN


def _style_of(cell: Element, row: Element, columns: list[Element]) -> str:
    defaults = (attribute(each, "default-cell-style-name") for each in [row, *columns[:1]])
    return attribute(cell, "style-name") or next(filter(None, defaults), "")


def _empty(cell: Element) -> None:
    shape = {name: value for name, value in cell.items() if name.endswith(SHAPE)}
    cell.clear()
    cell.attrib.update(shape)


def _strike(cell: Element) -> None:
    """Only what is not in a span, because a span has a style of its own."""
    for paragraph in cell.iterfind("{*}p"):
        paragraph.text = struck(paragraph.text or "", STRIKE_MARK)
        for child in paragraph:
            child.tail = struck(child.tail or "", STRIKE_MARK)
