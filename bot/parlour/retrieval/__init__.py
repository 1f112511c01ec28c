"""Indexes documents and finds the passages that answer a question."""

from parlour.retrieval.folders import FolderReport
from parlour.retrieval.indexing import Indexed
from parlour.retrieval.libraries import Libraries
from parlour.retrieval.query import Query
from parlour.storage.search.passages import Passage

__all__ = ["FolderReport", "Indexed", "Libraries", "Passage", "Query"]
