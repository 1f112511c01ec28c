"""Buttons, menus, forms and lists, and how the bot responds to them."""
