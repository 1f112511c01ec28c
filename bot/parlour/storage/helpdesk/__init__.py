"""Help posts."""
