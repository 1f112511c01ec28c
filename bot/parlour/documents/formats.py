"""Finds a file's format, by its content where it can, and runs the reader for it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import urlsplit

from parlour.documents.kinds import kind_of, suffix_of
from parlour.documents.limits import MAX_ARCHIVE_DEPTH
from parlour.documents.pages import Page, Reading, tidy
from parlour.errors import InputError
from parlour.i18n import _
from parlour.links import is_link
from parlour.messages import File
from parlour.text import decode, decode_text

Format = Literal["pdf", "zip", "office", "image", "mail", "html", "text"]

SIGNATURES: dict[Format, re.Pattern[bytes]] = {
    "pdf": re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-"),
    "zip": re.compile(rb"PK(?:\x03\x04|\x05\x06)"),
    "office": re.compile(rb"\xd0\xcf\x11\xe0|\{\\rtf"),
    "image": re.compile(
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(?:hei|mif1|avif)", re.DOTALL
    ),
}
SUFFIXES: dict[str, Format] = {
    ".pdf": "pdf",
    ".zip": "zip",
    **dict.fromkeys((".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub"), "office"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "mail"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
}
MEDIA_TYPES: dict[str, Format] = {"text/html": "html", "application/xhtml+xml": "html", "message/rfc822": "mail"}
HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table)", re.IGNORECASE)
HTML_CODE = re.compile(rb"<(?:script|style|link)\b", re.IGNORECASE)
HTML_EXPORTS = ("", ".doc", ".xls")  # web applications export HTML under Word's and Excel's suffixes
MAX_NOTICES = 5


def format_of(file: File) -> Format | None:
    kind = kind_of(file.name, file.media_type)
    if kind in (None, "audio"):
        return None
    for name, signature in SIGNATURES.items():
        if signature.match(file.data):
            return name
    if kind == "image":
        return "image"
    suffix = suffix_of(file.name)
    if suffix in HTML_EXPORTS and HTML_START.match(file.data):
        return "html"
    if suffix:
        return SUFFIXES.get(suffix, "text")
    return _declared_format(file.media_type) or "text"


def read_plain_text(file: File) -> Reading | None:
    """None unless the file is UTF-8 text, which needs no parser and so no worker process."""
    if format_of(file) != "text" or b"\0" in file.data:
        return None
    try:
        return _finish(_text(file.data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        return None


def read_bytes(file: File, max_images: int = 0) -> Reading:
    """Blocks, and trusts the parsers with the file. Call it only in a worker process."""
    return _FileReader(max_images).read(file)


def read_web_bytes(url: str, media_type: str, data: bytes, fragment: str = "") -> Reading:
    """Like `read_bytes`. The server's media type counts for more than the suffix: a page about a.pdf is still HTML."""
    from parlour.documents.html import read_html

    if _declared_format(media_type) == "html":
        return _finish(_text(read_html(decode_text(data), url, fragment)))
    return read_bytes(File(PurePosixPath(urlsplit(url).path).name, media_type, data))


class _FileReader:
    """Reads one file and the files inside it, which share its limits."""

    def __init__(self, max_images: int) -> None:
        from parlour.documents.archives import Unpacker

        self._images_left = max_images
        self._is_for_question = max_images > 0
        self._unpacker = Unpacker()

    def read(self, file: File, depth: int = 0) -> Reading:
        match format_of(file):
            case "zip" if not _is_office_package(file):
                reading = self._read_members(file.name, self._unpacker.zip_members(file.data), depth)
            case "mail":
                text, members = self._unpacker.open_mail(file.data)
                reading = self._read_members(file.name, members, depth)
                reading.pages.insert(0, Page(None, text))
            case form:
                reading = _read_single(form, file, self._images_left)
                self._images_left -= len(reading.images)
                if form == "html" and self._is_for_question and not is_link(file.name) and HTML_CODE.search(file.data):
                    reading.left_out.append(_("I read only its text. To show me its code, rename it to end in .txt."))
        return _finish(reading)

    def _read_members(self, archive: str, members: Iterable[tuple[str, bytes | InputError]], depth: int) -> Reading:
        if depth >= MAX_ARCHIVE_DEPTH:
            raise InputError(_("I open at most {limit} archives inside each other.", limit=MAX_ARCHIVE_DEPTH))
        whole = Reading()
        for name, content in members:
            try:
                if isinstance(content, InputError):
                    raise content
                part = self.read(File(name, "", content), depth + 1)
            except InputError as error:
                part = Reading(left_out=[str(error)])
            whole.pages += [replace(page, member=f"{name}/{page.member}".rstrip("/")) for page in part.pages]
            whole.images += [replace(image, name=f"{archive}/{image.name}") for image in part.images]
            whole.left_out += [f"{name}: {reason}" for reason in part.left_out]
        return whole


def _read_single(form: Format | None, file: File, max_images: int) -> Reading:
    match form:
        case "pdf":
            from parlour.documents.pdf import read_pdf

            return read_pdf(file, max_images)
        case "zip" | "office":
            from parlour.documents.office import read_office

            return read_office(file)
        case "image":
            from parlour.documents.images import read_image

            return read_image(file, max_images)
        case "html":
            from parlour.documents.html import read_html

            return _text(read_html(decode_text(file.data)))
        case "text":
            return _read_text(file.data)
    raise unreadable_kind()


def _read_text(data: bytes) -> Reading:
    try:
        text, is_sure = decode(data)
    except InputError:
        raise unreadable_kind() from None
    reading = _text(text)
    if not is_sure:
        notice = _("Accents and signs may be lost or misread, since its encoding is unclear. Save it as UTF-8.")
        reading.left_out.append(notice)
    return reading


def unreadable_kind() -> InputError:
    return InputError(_("I can't read this type of file. Use text, PDF, an office document, e-mail or ZIP."))


def _declared_format(media_type: str) -> Format | None:
    return MEDIA_TYPES.get(media_type.partition(";")[0].strip().lower())


def _is_office_package(file: File) -> bool:
    import anydoc

    return bool(anydoc.format_from_bytes(file.data)) or SUFFIXES.get(suffix_of(file.name)) == "office"


def _text(text: str) -> Reading:
    return Reading([Page(None, text)])


def _finish(reading: Reading) -> Reading:
    """Refuses a file of which nothing was read, and keeps the list of what was left out short enough to show."""
    reading.pages = tidy(reading.pages)
    if len(reading.left_out) > MAX_NOTICES:
        more = len(reading.left_out) - (MAX_NOTICES - 1)
        reading.left_out[MAX_NOTICES - 1 :] = [_("{count:,} more of its files could not be read.", count=more)]
    if not (reading.pages or reading.images):
        raise InputError(" ".join(reading.left_out) or _("It has no text."))
    return reading
