"""What a desk's channel lacks, in words for the admins."""

import discord

from parlour.discord import permissions
from parlour.i18n import _
from parlour.policy.servers import Desk

DeskChannel = discord.ForumChannel | discord.TextChannel

MAX_TAGS = 5  # on one post
MAX_OBSTACLES = 3  # so that /settings still fits one embed


def essentials(channel: DeskChannel) -> str:
    """The names of the permissions that the bot lacks there, and without which a desk cannot work."""
    may = channel.permissions_for(channel.guild.me)
    needed = ["send_messages_in_threads"]
    if isinstance(channel, discord.TextChannel):
        needed += permissions.TO_OPEN_THREADS
    return permissions.missing(may, "view_channel") or permissions.missing(may, *dict.fromkeys(needed))


def extras(channel: DeskChannel, desk: Desk, *, has_intent: bool) -> list[str]:
    """What the desk works without, and what would give it that."""
    may = channel.permissions_for(channel.guild.me)
    found = []
    if not has_intent:
        found.append(permissions.missing_intent())
        if isinstance(channel, discord.ForumChannel):
            found.append(_("Until then I answer a post from its title and tags alone, unless it mentions me."))
    if not may.read_message_history:
        found.append(_("Without Read Message History I may miss what people said in a post."))
    if not may.attach_files:
        found.append(_("Without Attach Files I cannot send files or very long answers."))
    if isinstance(channel, discord.ForumChannel):
        if not solved_tag(channel):
            found.append(_("The forum has no tag called Solved. Add one, and I will set it on solved posts."))
        if not may.manage_threads:
            found.append(_("Without Manage Threads I cannot set the tag Solved."))
    return found + _of_staff(channel, desk, may)


def _of_staff(channel: DeskChannel, desk: Desk, may: discord.Permissions) -> list[str]:
    role = channel.guild.get_role(desk.staff_role or 0)
    if not role:
        return [_("It has no staff role, so a hand-over pings nobody, and only admins count as staff.")]
    found = []
    if not (role.mentionable or may.mention_everyone):
        found.append(
            _(
                "My ping will not notify {role}. Allow anyone to mention that role, or give me Mention Everyone "
                "in this channel.",
                role=role.mention,
            )
        )
    if not channel.permissions_for(role).view_channel:
        found.append(_("{role} lacks View Channel there.", role=role.mention))
    return found


def solved_tag(forum: discord.ForumChannel) -> discord.ForumTag | None:
    """By its name in English or in the language in use, with any letter case or emoji."""
    names = {"solved", _letters(_("Solved"))}
    return next((tag for tag in forum.available_tags if _letters(tag.name) in names), None)


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name)).casefold()


def obstacles(guild: discord.Guild, desks: dict[int, Desk], *, has_intent: bool) -> list[str]:
    """For /settings: the first few desks that cannot work, or not fully."""
    found = []
    for channel_id, desk in desks.items():
        channel = guild.get_channel(channel_id)
        if not isinstance(channel, DeskChannel):
            continue
        if lacking := essentials(channel):
            found.append(cannot_work(channel, lacking))
        elif extras(channel, desk, has_intent=has_intent):
            found.append(
                _("The help desk in {channel} lacks something. `/helpdesk open` names it.", channel=channel.mention)
            )
    return found[:MAX_OBSTACLES]


def cannot_work(channel: DeskChannel, lacking: str) -> str:
    return _(
        "A help desk in {channel} cannot work without {permissions}.", channel=channel.mention, permissions=lacking
    )
