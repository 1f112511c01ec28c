"""Finds the headings, symbols and tables of a text, and cuts it into passages along them."""
