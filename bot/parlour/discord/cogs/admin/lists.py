"""The panels of the settings that are lists. Admins add and remove entries, so two at once lose nothing."""

from typing import Any

import discord

from parlour.admin import lists, settings
from parlour.admin.lists import BUDGETS, CHANNEL_AGENTS, OPEN, KeptFor, Kind, Roster, Target
from parlour.admin.session import AdminSession
from parlour.discord import permissions
from parlour.discord.cogs.admin import inputs, overview
from parlour.discord.cogs.admin.panels import (
    LINES,
    PRIMARY,
    Panel,
    agent_options,
    open_session,
    page_of,
    several,
    sorted_agents,
)
from parlour.discord.ui.actions import (
    MAX_OPTIONS,
    Cog,
    Interaction,
    action,
    button,
    chosen,
    custom_id,
    menu,
    option,
    submitted,
)
from parlour.discord.ui.responder import Item, Responder
from parlour.i18n import _

Type = discord.ChannelType
WRITABLE = [Type.text, Type.news, Type.public_thread, Type.private_thread, Type.news_thread]
PLACES = [*WRITABLE, Type.forum, Type.media, Type.voice, Type.stage_voice]


async def show_roster(interaction: Interaction, session: AdminSession, roster: Roster, number: int = 0) -> None:
    entries = zip(roster.read(session), overview.lines(session, roster), strict=True)
    page = page_of(list(enumerate(entries, 1)), number, LINES)
    lines = [f"{place}. {line}" for place, (_target, line) in page.items]
    if isinstance(roster, KeptFor):
        panel = Panel(roster.title(), *lines or [_("Everyone who may use the bot")])
    else:
        panel = overview.section(
            roster.key, *lines or [_("Nothing is listed yet.")], "", *_notes(interaction, session, roster)
        )
    choices = [option(f"{place}. {_name(interaction, target)}", target) for place, (target, _line) in page.items]
    panel.row(_adder(roster))
    panel.row(several(menu(_("Remove from the list"), choices, "r.remove", page.number, roster.key)))
    if isinstance(roster, KeptFor):  # it is reached from both
        ways_back = [button(_("Open the agent"), "a.show", roster.key), button(_("Settings"), "s.show")]
    else:
        ways_back = [button(_("Back"), "s.show")]
    panel.row(*ways_back, *panel.paging(page, "r.show", roster.key))
    await panel.show(interaction)


def _notes(interaction: Interaction, session: AdminSession, roster: Roster) -> list[str]:
    if roster is OPEN and not interaction.client.intents.message_content:
        return [f"⚠️ {permissions.missing_intent()}"]
    if roster is BUDGETS:
        return [_("The operator allows {limits}.", limits=overview.operators_budgets(session))]
    return []


def _adder(roster: Roster) -> Item:
    if roster is BUDGETS:
        return button(_("Set a budget"), "r.budget", style=PRIMARY)
    if roster is CHANNEL_AGENTS:
        return discord.ui.ChannelSelect(custom_id="r.channel", placeholder=_("Add a channel"), channel_types=PLACES)
    options: dict[str, Any] = {"custom_id": custom_id("r.add", roster.key), "max_values": MAX_OPTIONS}
    if Kind.CHANNEL in roster.fields:
        return discord.ui.ChannelSelect(placeholder=_("Add channels"), channel_types=PLACES, **options)
    if Kind.MEMBER in roster.fields:
        return discord.ui.MentionableSelect(placeholder=_("Add roles or members"), **options)
    return discord.ui.RoleSelect(placeholder=_("Add roles"), **options)


def _name(interaction: Interaction, target: Target) -> str:
    """A menu cannot hold a mention. The bot knows no members' names, nor those of archived threads."""
    guild = interaction.guild
    if role := guild and guild.get_role(target.id):
        return f"@{role.name.removeprefix('@')}"
    if channel := guild and guild.get_channel_or_thread(target.id):
        return f"#{channel.name}"
    return _("Member {id}", id=target.id) if target.kind is Kind.MEMBER else str(target.id)


class Rosters(Cog):
    @action("r.show")
    async def show(self, interaction: Interaction, page: int, key: str) -> None:
        session = await open_session(interaction)
        await show_roster(interaction, session, lists.find(session, key), page)

    @action("r.open")
    async def show_chosen(self, interaction: Interaction) -> None:
        await self.show(interaction, 0, chosen(interaction)[0])

    @action("r.add")
    async def add(self, interaction: Interaction, key: str) -> None:
        session = await open_session(interaction)
        roster = lists.find(session, key)
        await lists.put(session, roster, inputs.picked(interaction, chosen(interaction)))
        await show_roster(interaction, session, roster)

    @action("r.remove")
    async def remove(self, interaction: Interaction, page: int, key: str) -> None:
        session = await open_session(interaction)
        roster = lists.find(session, key)
        await lists.remove(session, roster, [Target.parse(value) for value in chosen(interaction)])
        await show_roster(interaction, session, roster, page)

    @action("r.channel")
    async def choose_channel(self, interaction: Interaction) -> None:
        await self.ask_for_agent(interaction, 0, int(chosen(interaction)[0]))

    @action("r.agents")
    async def ask_for_agent(self, interaction: Interaction, number: int, channel_id: int) -> None:
        session = await open_session(interaction)
        page = page_of(sorted_agents(session), number)
        panel = overview.section(CHANNEL_AGENTS.key, _("Who should answer in {channel}?", channel=f"<#{channel_id}>"))
        panel.row(menu(_("Choose an agent"), agent_options(session, page.items), "r.agent", channel_id))
        panel.row(button(_("Back"), "r.show", 0, CHANNEL_AGENTS.key), *panel.paging(page, "r.agents", channel_id))
        await panel.show(interaction)

    @action("r.agent")
    async def set_agent(self, interaction: Interaction, channel_id: int) -> None:
        session = await open_session(interaction)
        await lists.put(
            session, CHANNEL_AGENTS, [Target(Kind.CHANNEL, channel_id)], session.find(chosen(interaction)[0])
        )
        await show_roster(interaction, session, CHANNEL_AGENTS)

    @action("r.budget")
    async def ask_for_budget(self, interaction: Interaction) -> None:
        await open_session(interaction)
        who = discord.ui.MentionableSelect[Any](custom_id="who", required=False, min_values=0, max_values=MAX_OPTIONS)
        tokens = inputs.text_input("tokens", "", inputs.NUMBER_LENGTH, required=True)
        await Responder.of(interaction).ask(
            _("Set a budget"),
            "r.budgeted",
            inputs.labelled(_("Tokens a day, for each member"), tokens),
            inputs.labelled(_("Roles or members"), who, _("Leave this empty for everyone")),
        )

    @action("r.budgeted")
    async def set_budget(self, interaction: Interaction) -> None:
        session, answers = await open_session(interaction), submitted(interaction)
        targets = inputs.picked(interaction, answers.get("who") or [])
        await settings.set_budget(session, targets, inputs.whole_number(answers["tokens"]))
        await show_roster(interaction, session, BUDGETS)
