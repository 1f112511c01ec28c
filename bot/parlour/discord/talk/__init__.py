"""Reads what is said in channels: single messages, a stretch of history, and search results."""
