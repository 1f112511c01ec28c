"""The permissions that the bot needs, by the names that Discord's settings give them."""

import discord

NEEDED = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "embed_links": "Embed Links",
    "attach_files": "Attach Files",
    "read_message_history": "Read Message History",
    "create_public_threads": "Create Public Threads",
    "send_messages_in_threads": "Send Messages in Threads",
}


def missing(may: discord.Permissions, *needed: str) -> str:
    """The names of those that the bot lacks, out of `needed` or else all."""
    return ", ".join(NEEDED[name] for name in needed or NEEDED if not getattr(may, name))


def invite_link(application_id: int) -> str:
    return discord.utils.oauth_url(application_id, permissions=discord.Permissions(**dict.fromkeys(NEEDED, True)))
