"""Parlour from Python: three thin faces on the engine and the store that the bot uses."""
