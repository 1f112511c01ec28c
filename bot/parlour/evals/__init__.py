"""Runs a file of cases against an agent, for `parlour eval`."""
