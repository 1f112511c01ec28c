"""Members use the real process while the provider, Discord and the host all fail at random."""
