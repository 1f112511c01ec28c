"""Sums up what leaves a conversation's window, so that later requests still know of it."""

from parlour.summaries.feature import Summaries

__all__ = ["Summaries"]
