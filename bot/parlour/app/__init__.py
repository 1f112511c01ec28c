"""Builds the parts from the config, reloads them, and runs the background work."""
