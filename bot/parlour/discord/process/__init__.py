"""The bot's process: starting and stopping, gateway connections, health and metrics."""
