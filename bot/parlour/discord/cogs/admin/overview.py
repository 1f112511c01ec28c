"""The panel that /settings opens: all that is in force, and any permission that the bot lacks."""

import discord

from parlour.admin import desks, lists, settings
from parlour.admin.lists import ALLOWED, BLOCKED, BUDGETS, CHANNEL_AGENTS, OFF, OPEN, SettingList
from parlour.admin.session import AdminSession
from parlour.discord import permissions
from parlour.discord.cogs.admin.panels import Panel, abridged, sorted_agents
from parlour.discord.helpdesk import needs
from parlour.discord.ui.actions import Interaction, button, menu, option
from parlour.discord.ui.responder import plain
from parlour.i18n import N_, _, ngettext
from parlour.policy.agent_definition import quoted

LENGTH = 250  # of each list, so that all of them fit one embed

SECTIONS = {
    "default": (N_("Default agent"), N_("Who answers unless a member chooses")),
    CHANNEL_AGENTS.key: (CHANNEL_AGENTS.label, N_("A channel's own default. Its threads and posts follow it")),
    OFF.key: (N_("Channels where I am off"), N_("I ignore these channels and their threads")),
    OPEN.key: (N_("Channels that need no mention"), N_("I answer every message in these channels and their threads")),
    ALLOWED.key: (N_("Allowed roles and members"), N_("Once anyone is listed, I answer nobody else")),
    BLOCKED.key: (N_("Blocked roles and members"), N_("I never answer them, even if they are allowed")),
    "kept": (N_("Agents kept for roles"), N_("Offer an agent to certain roles only")),
    BUDGETS.key: (
        N_("Budgets"),
        N_("Tokens a day. A member's own budget comes first, then their best role's, then everyone's"),
    ),
    "retention": (N_("Retention"), N_("How long conversations held in this server are kept")),
    "log": (N_("Log channel"), N_("Records who changed what, and warns when the budget runs low")),
}


def section(key: str, *lines: str) -> Panel:
    title, purpose = SECTIONS[key]
    return Panel(_(title), f"*{_(purpose)}*", "", *lines)


def overview(interaction: Interaction, session: AdminSession) -> Panel:
    """One line a setting, since fields would fill several screens of a phone."""
    hidden = [quoted(agent.id) for agent in sorted_agents(session) if agent.id in session.settings.hidden_agents]

    def listed(setting: SettingList) -> str:
        return abridged([line(session, *entry) for entry in setting.read(session).items()], ", ", LENGTH)

    groups = [
        {
            _("Default agent"): default_agent(session),
            CHANNEL_AGENTS.title(): listed(CHANNEL_AGENTS),
            _("Agents kept for roles"): abridged(kept_agents(session), "; ", LENGTH),
            _("Hidden agents"): abridged(hidden, ", ", LENGTH),
            _("Help desks"): abridged(desks.describe_all(session), "; ", LENGTH),
        },
        {
            OFF.title(): listed(OFF),
            OPEN.title(): listed(OPEN),
            ALLOWED.title(): listed(ALLOWED) or _("Everyone"),
            BLOCKED.title(): listed(BLOCKED),
        },
        {BUDGETS.title(): listed(BUDGETS), _("The operator's daily limits"): operators_budgets(session)},
        {_("Retention"): retention(session), _("Log channel"): log_channel(session)},
    ]
    paragraphs = ["\n".join(f"**{name}:** {value}" for name, value in group.items() if value) for group in groups]
    paragraphs += [f"⚠️ {problem}" for problem in _problems(interaction, session)]
    panel = Panel(_("Settings of {server}", server=plain(session.caller.guild_name or "")), "\n\n".join(paragraphs))
    choices = [option(_(title), key, _(purpose)) for key, (title, purpose) in SECTIONS.items()]
    panel.row(menu(_("Change a setting"), choices, "s.open"))
    panel.row(button(_("Agents"), "a.list", 0))
    return panel


def line(session: AdminSession, target: lists.Target, value: lists.Value) -> str:
    """One entry of a list."""
    text = lists.describe(session.guild_id, target, value)
    if isinstance(value, str) and not session.is_shown(value):
        return f"{text} " + _("(hidden or deleted)")
    return text


def kept_agents(session: AdminSession) -> list[str]:
    lines = []
    for agent in sorted_agents(session):
        if roles := [role.mention(session.guild_id) for role in lists.kept_for(session, agent).read(session)]:
            lines.append(f"{quoted(agent.id)} → {abridged(roles, ' ', 100)}")
    return lines


def default_agent(session: AdminSession) -> str:
    """The chosen one may be hidden, deleted or kept for roles, and then another answers."""
    wish = session.settings.default_agent
    agent = settings.default_agent(session)
    name = quoted(agent.id) if agent else _("None")
    if wish not in session.agents or (agent and agent.id == wish):
        return name
    return _("{agent}, for those who cannot use {chosen}", agent=name, chosen=quoted(wish))


def retention(session: AdminSession) -> str:
    if days := settings.retention(session):
        return ngettext("{count:,} day", "{count:,} days", days)
    return _("Until deleted")


def log_channel(session: AdminSession) -> str:
    if channel_id := session.settings.log_channel:
        return f"<#{channel_id}>"
    return _("None")


def operators_budgets(session: AdminSession) -> str:
    member = _amount(settings.most_tokens(session))
    server = _amount(session.parts.config.file.limits.guild_tokens_per_day)
    return _("{member} tokens a member, {server} for the server", member=member, server=server)


def _amount(tokens: int | None) -> str:
    if tokens is None:
        return _("no limit")
    return f"{tokens:,}"


def _problems(interaction: Interaction, session: AdminSession) -> list[str]:
    guild = interaction.guild
    assert guild, "the session opens only in a server"
    lacks_intent = bool(session.settings.open_channels) and not interaction.client.intents.message_content
    found = permissions.shortcomings(guild, lacks_intent=lacks_intent)
    if not interaction.client.intents.message_content and any(a.channel_messages for a in session.agents.values()):
        found.append(_("Agents get none of a channel's latest messages while the Message Content Intent is off."))
    needed_here = [name for name in permissions.NEEDED if getattr(guild.me.guild_permissions, name)]
    if not interaction.app_permissions.view_channel:
        needed_here = ["view_channel"]  # without it, Discord reports all the others as missing too
    if needed_here and (lacking := permissions.missing(interaction.app_permissions, *needed_here)):
        found.append(_("In this channel I lack {permissions}.", permissions=lacking))
    found += needs.obstacles(guild, session.settings.desks, has_intent=interaction.client.intents.message_content)
    log = guild.get_channel_or_thread(session.settings.log_channel or 0)
    if session.settings.log_channel and not log:
        found.append(_("I cannot see the log channel. If it was deleted, choose another."))
    if log and (lacking := permissions.missing_to_post(log)):
        found.append(cannot_log(log, lacking))
    return found


def cannot_log(channel: discord.abc.GuildChannel | discord.Thread, lacking: str) -> str:
    return _("I cannot write the log in {channel} without {permissions}.", channel=channel.mention, permissions=lacking)
