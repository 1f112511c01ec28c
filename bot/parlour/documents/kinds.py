"""Tells what a file is from its name and media type, so that a useless one is never downloaded."""

from pathlib import PurePosixPath
from typing import Literal

Format = Literal["text", "html", "pdf", "word", "image", "audio"]

_SUFFIXES: dict[Format, str] = {
    "pdf": "pdf",
    "word": "docx",
    "html": "html htm xhtml",
    "image": "png jpg jpeg jfif webp gif",
    "audio": "ogg oga opus mp3 mpga m4a wav flac",
    "text": """
        txt text md markdown mdx rst adoc org tex bib log csv tsv srt vtt diff patch
        json jsonl ipynb yaml yml toml ini cfg conf properties env lock xml svg proto graphql sql tf
        py pyi js mjs cjs jsx ts tsx vue svelte css scss less c h cc cpp hpp cs java kt kts gradle scala go rs zig
        swift m rb php pl lua luau r jl dart ex exs erl hs ml clj lisp nix gd asm sh bash zsh fish ps1 bat cmd cmake
    """,
}
_BY_SUFFIX = {f".{suffix}": name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_MEDIA_TYPE: dict[str, Format | None] = {
    "application/pdf": "pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "word",
    "application/json": "text",
    "application/xml": "text",
    "text/html": "html",
    "text/rtf": None,
    "text": "text",
    "audio": "audio",
    **dict.fromkeys(("image/png", "image/jpeg", "image/webp", "image/gif"), "image"),
}


def format_of(name: str, media_type: str | None) -> Format | None:
    """The suffix comes first, because media types are guessed: TypeScript arrives as video."""
    suffix = PurePosixPath(name).suffix.lower()
    essence = (media_type or "").partition(";")[0].strip().lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if not suffix and essence in ("", "application/octet-stream"):
        return "text"  # README, Makefile and their like
    return _BY_MEDIA_TYPE.get(essence, _BY_MEDIA_TYPE.get(essence.partition("/")[0]))


def kind_of(name: str, media_type: str | None) -> Literal["image", "audio", "document"] | None:
    """None for what cannot be understood, such as video and archives."""
    match format_of(name, media_type):
        case "image" | "audio" | None as kind:
            return kind
        case _:
            return "document"
