"""A model's Markdown as Discord messages. Everything here is a pure function."""

from parlour.discord.markdown.splitting import clip, split

__all__ = ["clip", "split"]
