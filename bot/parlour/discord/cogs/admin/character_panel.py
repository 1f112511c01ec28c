"""What an agent's panel says about its name, picture and greeting."""

from contextlib import suppress

from parlour.admin.session import AdminSession
from parlour.config import Agent, display_names
from parlour.discord import permissions
from parlour.discord.answers.webhooks import home_of
from parlour.discord.cogs.admin.panels import Panel
from parlour.discord.ui.actions import Interaction
from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy.agent_definition import quoted


async def describe_character(panel: Panel, interaction: Interaction, session: AdminSession, agent: Agent) -> None:
    lines = []
    if agent.is_character:
        lines.append(_("It posts as {name}.", name=quoted(agent.shown_name)))
    if agent.answers_to_name:
        lines.append(_("It answers when a message says {name}.", name=quoted(agent.shown_name)))
    lines += [f"⚠️ {obstacle}" for obstacle in _obstacles(interaction, agent)]
    panel.field(_("Character"), "\n".join(lines))
    with suppress(InputError):  # the operator's picture is out of reach, which the log says when the agent answers
        if picture := await session.parts.pictures.of(agent):
            panel.thumbnail(picture)


def _obstacles(interaction: Interaction, agent: Agent) -> list[str]:
    """What keeps it from posting under its own name, or from hearing its name."""
    found = []
    if (agent.is_character or agent.answers_to_name) and not interaction.client.intents.message_content:
        found.append(_("That does not work yet.") + " " + permissions.missing_intent())
    if not (agent.is_character and interaction.guild):
        return found
    if reason := display_names.refusal(agent.shown_name):
        found.append(_("Give it a display name. {reason}", reason=reason))
    home = home_of(interaction.channel)
    me = interaction.guild.me
    may = home.permissions_for(me) if home else me.guild_permissions
    if lacking := permissions.missing(may, *permissions.FOR_CHARACTERS):
        found.append(
            _(
                "Give me {permissions} so that it can post under its own name and picture. "
                "Until then I post here for it, and a small line names it.",
                permissions=lacking,
            )
        )
    return found
