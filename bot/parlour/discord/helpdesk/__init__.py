"""What a help desk does in Discord, beside its commands and buttons."""
