"""Discord's permission bits, under discord.py's names."""

BITS = {
    "administrator": 1 << 3, "manage_channels": 1 << 4, "manage_guild": 1 << 5, "add_reactions": 1 << 6,
    "view_channel": 1 << 10, "send_messages": 1 << 11, "manage_messages": 1 << 13, "embed_links": 1 << 14,
    "attach_files": 1 << 15, "read_message_history": 1 << 16, "mention_everyone": 1 << 17, "manage_roles": 1 << 28,
    "use_application_commands": 1 << 31, "manage_threads": 1 << 34, "create_public_threads": 1 << 35,
    "create_private_threads": 1 << 36, "send_messages_in_threads": 1 << 38, "moderate_members": 1 << 40,
    "manage_webhooks": 1 << 29, "use_external_apps": 1 << 50,
}  # fmt: skip


def bits(*names: str) -> int:
    return sum(BITS[name] for name in set(names))
