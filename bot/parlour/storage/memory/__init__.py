"""Members' notes and settings, and what `recall` reads."""
