"""Turns bytes into text, in whichever encoding a person's program saved them."""

from contextlib import suppress
from typing import NamedTuple

from parlour.errors import InputError
from parlour.i18n import _

HEAD_BYTES = 8000  # UTF-16 and binary files have a NUL this early; a log may have some later, from a crash
LEAST_CONFIDENCE = 0.045  # nearly all of chardet's mistakes score lower than this


class Decoded(NamedTuple):
    """A text without its byte order mark, and whether there was enough in it to tell its encoding."""

    text: str
    is_sure: bool


def decode_text(data: bytes) -> str:
    return decode(data).text


def decode(data: bytes) -> Decoded:
    """An InputError means that it is not text, and does not name the file."""
    if b"\0" not in data[:HEAD_BYTES]:
        with suppress(UnicodeDecodeError):
            return Decoded(data.decode("utf-8-sig"), is_sure=True)

    import chardet  # its language models would cost memory in every bot, and most never need them

    common = chardet.EncodingEra.ALL & ~(chardet.EncodingEra.MAINFRAME | chardet.EncodingEra.LEGACY_REGIONAL)
    found = chardet.detect(data, encoding_era=common, max_bytes=len(data), prefer_superset=True)
    if found["encoding"] is None:
        raise InputError(_("It is not a text file."))
    return Decoded(data.decode(found["encoding"], errors="replace"), found["confidence"] >= LEAST_CONFIDENCE)
