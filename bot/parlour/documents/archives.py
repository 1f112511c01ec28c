"""Takes the files out of ZIP archives and e-mails. Nothing is written to disk, so their names are only text."""

import codecs
import email
import email.errors
import email.policy
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from email.message import MIMEPart
from pathlib import PurePosixPath

from parlour.documents.kinds import kind_of
from parlour.documents.limits import MAX_ARCHIVE_FILES, check_unpacked_size
from parlour.errors import InputError
from parlour.i18n import _
from parlour.messages import paragraphs
from parlour.text import decode_text

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, NotImplementedError, ValueError)
ENCRYPTED_FLAG = 0x1
UTF8_NAME_FLAG = 0x800
CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git", "__pycache__"}
HEADERS = ("From", "Reply-To", "To", "Cc", "Date")

Member = tuple[str, bytes | InputError]
"""A file's path, with its bytes or the reason why there are none."""


class Unpacker:
    """Unpacks one archive and the archives inside it, which share its limits."""

    def __init__(self) -> None:
        self._files = 0
        self._bytes = 0

    def zip_members(self, data: bytes) -> Iterator[Member]:
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
        except ZIP_ERRORS:
            raise InputError(_("It is damaged, or is not a ZIP archive.")) from None
        entries = [entry for entry in archive.infolist() if not _is_clutter(entry)]
        wanted = [entry for entry in entries if kind_of(entry.filename, "") in ("document", "image")]
        self._count(len(entries), sum(entry.file_size for entry in wanted))  # zipfile yields no more than is declared
        for entry in entries:
            yield _name(entry), _unpack(archive, entry) if entry in wanted else b""

    def open_mail(self, data: bytes) -> tuple[str, list[Member]]:
        """The message as Markdown, and its attachments."""
        try:
            text, members = _parse_mail(data.removeprefix(codecs.BOM_UTF8).lstrip())
        except (IndexError, email.errors.MessageError):  # the parser fails in both ways on a broken header
            raise InputError(_("It is damaged, or is not an e-mail.")) from None
        self._count(len(members), 0)
        return text, members

    def _count(self, files: int, size: int) -> None:
        if self._files + files > MAX_ARCHIVE_FILES:
            raise InputError(_("It holds more than {limit:,} files.", limit=MAX_ARCHIVE_FILES))
        check_unpacked_size(self._bytes + size)
        self._files += files
        self._bytes += size


def _is_clutter(entry: zipfile.ZipInfo) -> bool:
    return entry.filename.endswith("/") or not CLUTTER.isdisjoint(PurePosixPath(entry.filename).parts)


def _name(entry: zipfile.ZipInfo) -> str:
    """Windows and macOS write names in their own encoding and do not say so. zipfile then assumes that of DOS."""
    name = entry.filename
    if not entry.flag_bits & UTF8_NAME_FLAG:
        try:
            name = decode_text(name.encode("cp437"))
        except (InputError, UnicodeEncodeError):
            name = entry.filename
    return " ".join(name.replace("\\", "/").split())


def _unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes | InputError:
    if entry.flag_bits & ENCRYPTED_FLAG:
        return InputError(_("It is encrypted. Save a copy without a password."))
    try:
        return archive.read(entry)
    except ZIP_ERRORS:
        return InputError(_("It is damaged, or is packed in a way that I cannot unpack."))


def _parse_mail(data: bytes) -> tuple[str, list[Member]]:
    message = email.message_from_bytes(data, policy=email.policy.default)
    heading = f"# {message['Subject']}" if message["Subject"] else ""
    headers = "\n".join(f"{name}: {message[name]}" for name in HEADERS if message[name])
    return paragraphs(heading, headers, *map(_body_text, _bodies(message))), list(_attachments(message))


def _bodies(part: MIMEPart) -> Iterator[MIMEPart]:
    """A body comes in pieces where its writer put a file in the middle. Of its alternative forms, one is enough."""
    if part.get_content_type() == "multipart/alternative":
        forms = [list(_bodies(child)) for child in part.iter_parts()]
        yield from next(filter(None, reversed(forms)), [])  # the richest comes last
    elif part.get_content_type() == "multipart/related":  # the other parts are what its HTML loads
        if body := part.get_body(("html", "plain")):
            yield body
    elif part.get_content_maintype() == "multipart":
        for child in part.iter_parts():
            yield from _bodies(child)
    elif part.get_content_type() in ("text/html", "text/plain") and not (part.get_filename() or part.is_attachment()):
        yield part


def _body_text(body: MIMEPart) -> str:
    from parlour.documents.html import read_html

    try:
        text: str = body.get_content(errors="strict")
    except (LookupError, UnicodeDecodeError):  # its charset is missing or wrong
        text = decode_text(_payload(body))
    return read_html(text, names_hosts=True) if body.get_content_subtype() == "html" else text


def _attachments(part: MIMEPart) -> Iterator[Member]:
    """Other parts with no name are forms of the body, or what its HTML loads."""
    name = " ".join((part.get_filename() or "").split())
    if part.get_content_type() == "message/rfc822":
        yield f"{name.removesuffix('.eml') or 'forwarded'}.eml", part.get_content().as_bytes()
    elif part.is_multipart():
        for child in part.iter_parts():
            yield from _attachments(child)
    elif name or part.is_attachment():
        yield name or "attachment", _payload(part)
    elif part.get_content_type() == "text/calendar":
        yield "invitation.ics", _payload(part)


def _payload(part: MIMEPart) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""
