"""Tells what a file may be from its name and media type, so that a useless one is never downloaded."""

import re
from pathlib import PurePosixPath
from typing import Literal

from parlour.links import is_link

Kind = Literal["image", "audio", "document"]

_SUFFIXES: dict[Kind | None, str] = {
    "image": "png jpg jpeg jpe jfif webp gif bmp tif tiff heic heif hif avif jp2",
    "audio": "ogg oga opus mp3 mpga m4a aac amr wav flac aiff weba wma",
    None: """
        mp4 m4v mov mkv webm avi wmv flv mpg mpeg 3gp 7z rar tar gz tgz bz2 xz zst iso dmg
        exe dll msi so dylib apk jar class pyc wasm ttf otf woff woff2 eot ico psd
    """,
}
_LOG_NAME = re.compile(r"\.log(?:[._-][\w.-]*)?$|(?<![a-z])(?:logs?|crash|debug)(?![a-z]).*\.txt$", re.IGNORECASE)
_KINDS = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def suffix_of(name: str) -> str:
    if is_link(name):  # the end of an address says little, so the media type decides
        return ""
    return PurePosixPath(name.strip()).suffix.lower()


def kind_of(name: str, media_type: str | None) -> Kind | None:
    """None for what is never read, such as video. Any unknown file counts as a document: its content decides.

    The suffix comes first, because media types are guessed: TypeScript arrives as video, and go.mod as audio.
    """
    suffix = suffix_of(name)
    if suffix and suffix not in _KINDS:
        return "document"
    if kind := _KINDS.get(suffix):
        return kind
    family = (media_type or "").partition("/")[0].lower()
    if family == "audio":
        return "audio"
    if suffix or family == "video":
        return None
    if family == "image":
        return "image"
    return "document"


def is_log(name: str) -> bool:
    return bool(_LOG_NAME.search(name.strip()))
