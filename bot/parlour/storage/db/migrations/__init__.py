"""Alembic's scripts, one for each change of format."""
