"""Saves a .doc, .xls or .ppt file in today's format.

Read directly, such a file would lose its exponents and text boxes, and keep its hidden and deleted text.
"""

import re
from functools import partial
from pathlib import Path

import doc2docx
import ppt2pptx
import xls2xlsx
from doc2docx.errors import Doc2DocxError
from ppt2pptx.errors import Ppt2PptxError
from xls2xlsx.errors import Xls2XlsxError

from parlour.errors import InputError
from parlour.i18n import _
from parlour.worker_processes import scratch_folder

# By anydoc's name for the old format.
CONVERTERS = {
    "doc": ("doc", doc2docx.convert),
    "ppt": ("ppt", ppt2pptx.convert),
    "xlsx": ("xls", partial(xls2xlsx.convert, preserve_vba=False, preserve_source=False)),
}
# A workbook's FONT record: its type, length, height, flags, colour, weight, and whether it is raised or lowered.
FONT = re.compile(rb"\x31\0.\0..(?P<flags>.)\0..(?:\x90\x01|\xbc\x02)(?P<shift>[\0-\2])\0", re.DOTALL)
STRUCK_FLAG = 8


def needs_new_format(data: bytes, form: str) -> bool:
    """Converting a large workbook takes many seconds, and most have no font that changes what a cell means."""
    if form != "xlsx":
        return True
    return any(ord(font["flags"]) & STRUCK_FLAG or ord(font["shift"]) for font in FONT.finditer(data))


def in_new_format(data: bytes, form: str) -> bytes:
    suffix, convert = CONVERTERS[form]
    with scratch_folder() as folder:
        old = Path(folder, f"file.{suffix}")
        new = Path(folder, f"file.{suffix}x")
        old.write_bytes(data)
        try:
            convert(old, new)
        except (Doc2DocxError, Ppt2PptxError, Xls2XlsxError):
            reason = _("It has a password, is damaged or is too old. Save a copy in a newer format, with no password.")
            raise InputError(reason) from None
        return new.read_bytes()
