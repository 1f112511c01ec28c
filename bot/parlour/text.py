"""Turns bytes into text, in whichever encoding a person's program saved them."""

from contextlib import suppress

from parlour.errors import InputError
from parlour.i18n import _


def decode_text(data: bytes) -> str:
    """The text, without a byte order mark. An InputError means that it is not text, and does not name the file."""
    if b"\0" not in data:  # UTF-16 and many binary files are valid UTF-8 too
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")

    import chardet  # its language models would cost memory in every bot, and most never need them

    encoding = chardet.detect(data, max_bytes=len(data), prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError(_("It is not a text file."))
    return data.decode(encoding, errors="replace")
