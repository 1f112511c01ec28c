"""Parlour: private, saved conversations with AI agents, in Discord, the terminal and Python."""
