"""What a server's admins can do: build its agents and change its settings."""
