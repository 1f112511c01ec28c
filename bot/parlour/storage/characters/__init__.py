"""Webhooks, pictures and guest agents."""
