"""Turns the files that people bring into text and images that a model can take."""

from parlour.documents.kinds import kind_of
from parlour.documents.limits import MAX_FILE_BYTES
from parlour.documents.pages import Page, Reading
from parlour.documents.reading import load_document, read_excerpt, read_file, read_web_page, size_limit, skim_file

__all__ = [
    "MAX_FILE_BYTES",
    "Page",
    "Reading",
    "kind_of",
    "load_document",
    "read_excerpt",
    "read_file",
    "read_web_page",
    "size_limit",
    "skim_file",
]
