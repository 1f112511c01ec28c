"""Tells an agent on Discord where it is, and what is being said around it."""
