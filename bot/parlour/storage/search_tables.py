"""The tables behind document retrieval and full-text search."""
