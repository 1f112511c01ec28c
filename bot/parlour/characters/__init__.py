"""Agents with a name and a face of their own, and the character cards that they can be made from."""
