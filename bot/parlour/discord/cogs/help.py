"""/help."""

from discord import app_commands

from parlour.discord.ui.actions import Cog, Interaction
from parlour.discord.ui.responder import Responder
from parlour.i18n import N_, _

COMMANDS = {
    "/agent": N_("choose who answers you"),
    "/new": N_("start a new conversation, or open a thread"),
    "/resume": N_("go back to a conversation"),
    "/history": N_("read, search and tidy up"),
    "/memory": N_("what agents remember about you"),
    "/remind": N_("set a reminder, or list yours"),
    "/chat": N_("ask from any server or DM"),
    "/usage": N_("what you have used today"),
    "/privacy": N_("export or delete your data"),
}


class Help(Cog):
    """Lists what members can do."""

    @app_commands.command(description=N_("What Parlour can do"))
    async def help(self, interaction: Interaction) -> None:
        lines = [
            _("**DM me, or mention me in a channel.** You can attach images, documents and voice messages."),
            "",
            *(f"`{name}` {_(purpose)}" for name, purpose in COMMANDS.items()),
            "",
            _("Edit your last question to ask it again. Reply to an earlier answer to branch from it."),
            _("To ask about any message in private, open its menu and choose Apps → Ask Parlour."),
        ]
        if interaction.guild_id and interaction.permissions.manage_guild:
            lines.append("-# " + _("For admins: `/agents`, `/helpdesk`, `/schedule` and `/settings`."))
        await Responder.of(interaction).say("\n".join(lines))
