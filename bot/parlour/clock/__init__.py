"""Reminders and scheduled posts."""
