"""Reads and searches the web, which is never trusted."""

from parlour.web.fetcher import Fetched, Fetcher, FetchError

__all__ = ["FetchError", "Fetched", "Fetcher"]
