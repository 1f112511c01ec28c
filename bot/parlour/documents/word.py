"""The text of a Word file.

It walks the XML, because python-docx's paragraphs leave out tracked insertions, form fields, text boxes and notes.
"""

import io
import zipfile
from typing import Any

from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.package import OpcPackage
from docx.oxml.parser import parse_xml

from parlour.documents.limits import MAX_UNPACKED_BYTES
from parlour.errors import InputError
from parlour.i18n import _

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
MARGINS = (RELATIONSHIP_TYPE.HEADER, RELATIONSHIP_TYPE.FOOTER, RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)
CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
UNSEEN = {"pPr", "del", "moveFrom", "Fallback", "rt"}  # tab stops, struck text, second copies and ruby


def read_word(data: bytes) -> str:
    if data.startswith(OLE_SIGNATURE):
        raise InputError(_("It is encrypted, or in Word's old format. Save it as .docx, without a password."))
    try:
        # zipfile never yields more than an entry declares.
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(_("It unpacks to more than {limit} MB.", limit=MAX_UNPACKED_BYTES >> 20))
        body = OpcPackage.open(io.BytesIO(data)).main_document_part
        margins = [link.target_part for link in body.rels.values() if link.reltype in MARGINS]
        return "".join(_text(parse_xml(part.blob)) for part in (body, *margins)).strip()
    except (zipfile.BadZipFile, KeyError, SyntaxError):
        raise InputError(_("It is damaged, or is not a Word file.")) from None


def _text(element: Any) -> str:
    tag = str(element.tag).rpartition("}")[2]
    if tag == "t":
        return str(element.text or "")
    if tag in UNSEEN:
        return ""
    inner = "".join(map(_text, element))
    match tag:
        case "p":
            return f"{inner}\n\n" if inner.strip() else ""
        case "tc":
            return " ".join(inner.split()) + " | "
        case "tr":
            return inner.removesuffix(" | ") + "\n"
        case "tbl":
            return inner + "\n"
    return CHARACTERS.get(tag, inner)
