"""Turns the files that people bring into text and images that a model can take."""

from parlour.documents.images import scale_image
from parlour.documents.kinds import kind_of
from parlour.documents.limits import MAX_FILE_BYTES
from parlour.documents.pages import Page
from parlour.documents.reading import load_document, read_document

__all__ = ["MAX_FILE_BYTES", "Page", "kind_of", "load_document", "read_document", "scale_image"]
