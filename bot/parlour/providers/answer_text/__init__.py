"""Keeps out of an answer what a model writes as text but does not mean for the reader."""
