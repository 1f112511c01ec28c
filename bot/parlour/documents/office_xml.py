"""Opens and saves the XML parts of a ZIP-based office file."""

import io
import zipfile
from collections.abc import Mapping

from lxml import etree

from parlour.documents.element import Element

OFF = ("0", "false", "off")
STRIKE_MARK = "\ufdd0"  # stands for ~~, which the converter would escape; Unicode keeps it for a program's own use


def parse(part: bytes) -> Element:
    """An empty element for XML that is broken. Such a part stays as it is, for the converter to repair or refuse."""
    try:
        return etree.fromstring(part, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        return etree.Element("broken")


def attribute(element: Element | None, name: str) -> str:
    """By its local name, because each of these formats has more than one namespace."""
    attributes = () if element is None else element.items()
    return next((value for key, value in attributes if key.rpartition("}")[2] == name), "")


def saved(root: Element) -> bytes:
    return bytes(etree.tostring(root.getroottree(), encoding="utf-8", xml_declaration=True))


def packed(parts: Mapping[str, bytes]) -> bytes:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as package:
        for name, part in parts.items():
            package.writestr(name, part)
    return output.getvalue()
