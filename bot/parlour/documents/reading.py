"""Reads a document's text. Each parser is imported only in the process that runs it."""

from pathlib import Path

from parlour.documents.kinds import Format, format_of, kind_of
from parlour.documents.limits import MAX_FILE_BYTES, check_size, in_process
from parlour.documents.pages import Page, tidy
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import File

SMALL_TEXT_BYTES = 256 << 10  # read in about a millisecond


def load_document(path: Path) -> File:
    """Of a file that `read_document` will refuse, it loads no more than that takes."""
    try:
        with path.open("rb") as file:
            return File(path.name, "", file.read(MAX_FILE_BYTES + 1) if kind_of(path.name, "") == "document" else b"")
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None


async def read_document(file: File) -> list[Page]:
    """The pages that have text. An InputError gives the cause, and leaves naming the file to the caller."""
    check_size(len(file.data))
    if kind_of(file.name, file.media_type) != "document":
        raise InputError(_("I can't read this type of file. Use text, Markdown, HTML, PDF or Word (.docx)."))
    form = format_of(file.name, file.media_type)
    if form == "text" and len(file.data) <= SMALL_TEXT_BYTES:
        return _read(form, file.data)
    return await in_process(_read, form, file.data)


def _read(form: Format | None, data: bytes) -> list[Page]:
    if form == "pdf":
        from parlour.documents.pdf import read_pdf

        return read_pdf(data)
    if form == "word":
        from parlour.documents.word import read_word

        text = read_word(data)
    elif form == "html":
        from parlour.documents.html import read_html

        text = read_html(_decode(data))
    else:
        text = _decode(data)
    if pages := tidy([Page(None, text)]):
        return pages
    raise InputError(_("It has no text."))


def _decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(_("It is not UTF-8 text. Save it as UTF-8 and try again.")) from None
