"""Shows answers as Discord messages, within Discord's rate limits."""
