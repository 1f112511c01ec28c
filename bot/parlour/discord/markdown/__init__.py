"""A model's Markdown as Discord messages. Everything here is a pure function."""

from parlour.discord.markdown.splitting import clip, split
from parlour.discord.markdown.spoilers import close_spoiler, reopen_spoiler

__all__ = ["clip", "close_spoiler", "reopen_spoiler", "split"]
