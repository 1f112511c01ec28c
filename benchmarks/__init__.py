"""Measurements of Parlour. docs/performance.md has the method and the figures."""
