"""/help."""

from discord import app_commands

from parlour.discord.actions import Cog, Interaction
from parlour.discord.exchange import Exchange
from parlour.i18n import N_, _

COMMANDS = {
    "/agent": N_("choose who answers you"),
    "/new": N_("start afresh, alone or in a shared thread"),
    "/resume": N_("pick up an earlier conversation"),
    "/history": N_("read, search, rename, delete or download"),
    "/chat": N_("ask anywhere, even where I am not a member"),
    "/usage": N_("what you have used today"),
    "/privacy": N_("what is stored; export or delete it"),
}


class Help(Cog):
    @app_commands.command(description=N_("What Parlour can do"))
    async def help(self, interaction: Interaction) -> None:
        lines = [
            _("**DM me, or mention me in a channel.** You can attach images, documents and voice messages."),
            "",
            *(f"`{name}` {_(purpose)}" for name, purpose in COMMANDS.items()),
            "",
            _("Edit your last question to ask it anew. Reply to an earlier answer to branch from it."),
            _("To ask about any message in private, open its menu and choose Apps → Ask Parlour."),
        ]
        if interaction.guild_id and interaction.permissions.manage_guild:
            lines.append("-# " + _("For admins: `/agents` and `/settings`."))
        await Exchange.of(interaction).say("\n".join(lines))
