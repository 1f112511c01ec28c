"""The permissions that the bot needs, by the names that Discord's settings give them."""

import discord

from parlour.i18n import N_, _

NEEDED = {
    "view_channel": N_("View Channel"),
    "send_messages": N_("Send Messages"),
    "embed_links": N_("Embed Links"),
    "attach_files": N_("Attach Files"),
    "read_message_history": N_("Read Message History"),
    "create_public_threads": N_("Create Public Threads"),
    "send_messages_in_threads": N_("Send Messages in Threads"),
}
TO_OPEN_THREADS = ("create_public_threads", "send_messages_in_threads", "read_message_history")
FOR_CHARACTERS = {"manage_webhooks": N_("Manage Webhooks"), "read_message_history": N_("Read Message History")}


def missing(may: discord.Permissions, *needed: str) -> str:
    """The names of those that the bot lacks, out of `needed` or else all."""
    return ", ".join(_((NEEDED | FOR_CHARACTERS)[name]) for name in needed or NEEDED if not getattr(may, name))


def missing_to_post(channel: discord.abc.GuildChannel | discord.Thread) -> str:
    sending = "send_messages_in_threads" if isinstance(channel, discord.Thread) else "send_messages"
    may = channel.permissions_for(channel.guild.me)
    return missing(may, "view_channel") or missing(may, sending)  # without the first, every other looks missing


def shortcomings(guild: discord.Guild, *, lacks_intent: bool) -> list[str]:
    """For a server's admins: what the bot lacks there, and who can grant it."""
    found = []
    if lacking := missing(guild.me.guild_permissions):
        found.append(_("My role lacks {permissions}. Grant that in Server Settings → Roles.", permissions=lacking))
    if lacks_intent:
        found.append(missing_intent())
    return found


def missing_intent() -> str:
    return _(
        "The Message Content Intent is off, so I see only messages that mention me. The operator can switch it on "
        "under Bot in Discord's developer portal, and restart me."
    )


def invite_link(application_id: int) -> str:
    return discord.utils.oauth_url(application_id, permissions=discord.Permissions(**dict.fromkeys(NEEDED, True)))
