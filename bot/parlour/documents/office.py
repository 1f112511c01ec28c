"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB files, as Markdown."""

import io
import re
import zipfile

import anydoc

from parlour.documents.archives import ZIP_ERRORS
from parlour.documents.excel_sheets import rewrite_excel_sheets
from parlour.documents.kinds import suffix_of
from parlour.documents.limits import check_unpacked_size
from parlour.documents.office_formatting import rewrite_package, rewrite_rtf
from parlour.documents.office_xml import STRIKE_MARK, packed
from parlour.documents.opendocument_sheets import HIDDEN_IN_OPENDOCUMENT, rewrite_opendocument_sheets
from parlour.documents.pages import Page, Reading
from parlour.errors import InputError
from parlour.i18n import _, ngettext
from parlour.messages import File

OLD_SIGNATURE = b"\xd0\xcf\x11\xe0"
PICTURE = re.compile(r"(?:^|/)(?:media|pictures|images?)/.*\.(?:png|jpe?g|gif|bmp|tiff?|webp|emf|wmf)$", re.IGNORECASE)
LOGO_BYTES = 20_000  # smaller pictures are nearly always decoration
HIDDEN_IN_EXCEL = rb'<(?:row|col) [^>]*hidden="(?:1|true)"|<sheet [^>]*state="(?:hidden|veryHidden)"'
HIDDEN_CELLS = re.compile(HIDDEN_IN_EXCEL + b"|" + HIDDEN_IN_OPENDOCUMENT)
ANCHOR = re.compile(r'<a id="[^"]*"></a>')
TABLE_WITHOUT_HEADER = re.compile(r"^\|(?:  \|)+\n(\|(?: --- \|)+)\n((?:\|.*(?:\n|$))+)", re.MULTILINE)
CELL_BORDER = re.compile(r"(?<!\\)\|")
EMPTY_ROW = re.compile(r"^\|(?:  \|)+\n", re.MULTILINE)
MAX_TITLE_ROWS = 10


def read_office(file: File) -> Reading:
    data = file.data
    reading = Reading()
    try:
        if data.startswith(OLD_SIGNATURE) and (old_form := anydoc.format_from_bytes(data)):
            from parlour.documents.old_office import in_new_format, needs_new_format

            if needs_new_format(data, old_form):
                data = in_new_format(data, old_form)
        if data.startswith(b"PK"):
            data = _prepare_package(data, reading)
        elif data.startswith(b"{\\rtf"):
            data = rewrite_rtf(data)
        form = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix_of(file.name))
        if form in (None, "csv"):
            raise _damaged()
        text = anydoc.to_markdown_bytes(data, form, ocr="reject")  # "hosted" would send the file to a service
    except anydoc.EncryptedError:
        raise InputError(_("It is encrypted. Save a copy without a password.")) from None
    except anydoc.ResourceLimitError:
        raise InputError(_("It is too large or too deeply nested to read.")) from None
    except anydoc.ConvertError:
        raise _damaged() from None
    text = TABLE_WITHOUT_HEADER.sub(_with_header, ANCHOR.sub("", text))
    text = EMPTY_ROW.sub("", text).replace(STRIKE_MARK * 2, "").replace(STRIKE_MARK, "~~")
    reading.pages.append(Page(None, text.strip()))
    return reading


def _damaged() -> InputError:
    return InputError(_("It is damaged, or is not a document, a sheet or a presentation."))


def _prepare_package(data: bytes, reading: Reading) -> bytes:
    try:
        package = zipfile.ZipFile(io.BytesIO(data))
        check_unpacked_size(sum(entry.file_size for entry in package.infolist()))
        parts = {entry.filename: package.read(entry) for entry in package.infolist()}
    except InputError:
        raise
    except (*ZIP_ERRORS, RuntimeError):  # the last is zipfile's error for an encrypted part
        raise _damaged() from None
    if pictures := sum(len(part) > LOGO_BYTES for name, part in parts.items() if PICTURE.search(name)):
        notice = ngettext("{count} picture in it was not read.", "{count} pictures in it were not read.", pictures)
        reading.left_out.append(notice)
    if any(HIDDEN_CELLS.search(part) for name, part in parts.items() if name.startswith(("xl/", "content.xml"))):
        reading.left_out.append(_("Its hidden rows, columns or sheets were not read."))
    rewritten = dict(parts)
    for rewrite in (rewrite_package, rewrite_excel_sheets, rewrite_opendocument_sheets):
        rewritten |= rewrite(rewritten)
    return data if rewritten == parts else packed(rewritten)


def _with_header(table: re.Match[str]) -> str:
    """Sheets often have a title above their column names. The title moves out, and the names become the header."""
    rule = table[1]
    rows = [row for row in table[2].splitlines() if _filled_cells(row)]
    if not rows:
        return ""
    start = next((index for index, row in enumerate(rows[:MAX_TITLE_ROWS]) if len(_filled_cells(row)) > 1), 0)
    titles = [f"{_filled_cells(row)[0]}\n" for row in rows[:start]]
    return "\n".join([*titles, rows[start], rule, *rows[start + 1 :], ""])


def _filled_cells(row: str) -> list[str]:
    return [cell.strip() for cell in CELL_BORDER.split(row) if cell.strip()]
