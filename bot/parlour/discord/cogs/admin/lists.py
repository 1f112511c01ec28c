"""The panels of the settings that are lists. Admins add and remove single entries, so that none is overwritten."""

from typing import Any

import discord

from parlour.admin import lists, settings
from parlour.admin.lists import BUDGETS, CHANNEL_AGENTS, OPEN, AgentRoles, Kind, SettingList, Target
from parlour.admin.session import AdminSession
from parlour.discord import permissions
from parlour.discord.cogs.admin import inputs, overview
from parlour.discord.cogs.admin.drafts import kept_if_refused
from parlour.discord.cogs.admin.names import names_of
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
from parlour.discord.markdown import clip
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
from parlour.discord.ui.responder import Item, Responder, plain
from parlour.i18n import _

MAX_WARNING = 800  # it names agents, and a server may have hundreds

Type = discord.ChannelType
WRITABLE = [Type.text, Type.news, Type.public_thread, Type.private_thread, Type.news_thread]
PLACES = [*WRITABLE, Type.forum, Type.media, Type.voice, Type.stage_voice]


async def show_list(
    interaction: Interaction, session: AdminSession, setting: SettingList, number: int = 0, news: str = ""
) -> None:
    entries = list(setting.read(session).items())
    page = page_of(entries, number, LINES)
    names = await names_of(interaction, [target for target, _value in page.items])
    lines = []
    choices = []
    for position, (target, value) in enumerate(page.items, page.number * LINES + 1):
        lines.append(f"{position}. {overview.line(session, target, value)}")
        choices.append(option(f"{position}. {names[target]}", target))
    if isinstance(setting, AgentRoles):
        lines = lines or [_("Everyone who may use the bot")]
        if setting.agent.id in session.settings.hidden_agents:
            lines.append("\n⚠️ " + _("It is hidden, so nobody is offered it until you show it."))
        panel = Panel(setting.title(), *lines)
    else:
        notes = [note for note in _notes(interaction, session, setting) if note != news]
        panel = overview.section(setting.key, *lines or [_("Nothing is listed yet.")], "", *notes)
    panel.row(_add_control(setting))
    panel.row(several(menu(_("Remove from the list"), choices, "r.remove", page.number, setting.key)))
    if isinstance(setting, AgentRoles):  # both the agent's panel and the settings lead here
        ways_back = [button(_("Open the agent"), "a.show", setting.key), button(_("Settings"), "s.show")]
    else:
        ways_back = [button(_("Back"), "s.show")]
    panel.row(*ways_back, *panel.paging(page, "r.show", setting.key))
    await panel.show(interaction, news)


def _notes(interaction: Interaction, session: AdminSession, setting: SettingList) -> list[str]:
    if setting is OPEN and not interaction.client.intents.message_content:
        return [f"⚠️ {permissions.missing_intent()}"]
    if setting is BUDGETS:
        budgets = [tokens for tokens in setting.read(session).values() if isinstance(tokens, int) and tokens]
        allowed = _("The operator allows {limits}.", limits=overview.operators_budgets(session))
        return [allowed, _budget_warning(session, min(budgets, default=0))]
    return []


def _budget_warning(session: AdminSession, tokens: int) -> str:
    if warning := settings.budget_warning(session, tokens):
        return f"⚠️ {plain(clip(warning, MAX_WARNING))}"
    return ""


def _add_control(setting: SettingList) -> Item:
    if setting is BUDGETS:
        return button(_("Set a budget"), "r.budget", style=PRIMARY)
    if setting is CHANNEL_AGENTS:
        return discord.ui.ChannelSelect(custom_id="r.channel", placeholder=_("Add a channel"), channel_types=PLACES)
    options: dict[str, Any] = {"custom_id": custom_id("r.add", setting.key), "max_values": MAX_OPTIONS}
    if Kind.CHANNEL in setting.fields:
        return discord.ui.ChannelSelect(placeholder=_("Add channels"), channel_types=PLACES, **options)
    if Kind.MEMBER in setting.fields:
        return discord.ui.MentionableSelect(placeholder=_("Add roles or members"), **options)
    return discord.ui.RoleSelect(placeholder=_("Add roles"), **options)


def _budget_fields(tokens: str, targets: list[Target]) -> list[inputs.Label]:
    kinds = {Kind.ROLE: discord.SelectDefaultValueType.role, Kind.MEMBER: discord.SelectDefaultValueType.user}
    picked = [discord.SelectDefaultValue(id=target.id, type=kinds[target.kind]) for target in targets]
    who = discord.ui.MentionableSelect[Any](
        custom_id="who", required=False, min_values=0, max_values=MAX_OPTIONS, default_values=picked
    )
    amount = inputs.text_input("tokens", tokens, inputs.NUMBER_LENGTH, required=True)
    return [
        inputs.labelled(_("Tokens a day, for each member"), amount),
        inputs.labelled(_("Roles or members"), who, _("Leave this empty for everyone")),
    ]


class Lists(Cog):
    """Shows and changes the settings that are lists."""

    @action("r.show")
    async def show(self, interaction: Interaction, page: int, key: str) -> None:
        session = await open_session(interaction)
        await show_list(interaction, session, lists.find(session, key), page)

    @action("r.open")
    async def show_chosen(self, interaction: Interaction) -> None:
        await self.show(interaction, 0, chosen(interaction)[0])

    @action("r.add")
    async def add(self, interaction: Interaction, key: str) -> None:
        session = await open_session(interaction)
        setting = lists.find(session, key)
        await lists.put(session, setting, inputs.picked(interaction, chosen(interaction)))
        await show_list(interaction, session, setting)

    @action("r.remove")
    async def remove(self, interaction: Interaction, page: int, key: str) -> None:
        session = await open_session(interaction)
        setting = lists.find(session, key)
        await lists.remove(session, setting, [Target.parse(value) for value in chosen(interaction)])
        await show_list(interaction, session, setting, page)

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
        await show_list(interaction, session, CHANNEL_AGENTS)

    @action("r.budget")
    async def ask_for_budget(self, interaction: Interaction) -> None:
        await open_session(interaction)
        await Responder.of(interaction).ask(_("Set a budget"), "r.budgeted", *_budget_fields("", []))

    @action("r.budgeted")
    async def set_budget(self, interaction: Interaction) -> None:
        session = await open_session(interaction)
        answers = submitted(interaction)
        targets = inputs.picked(interaction, answers.get("who") or [])
        async with kept_if_refused(interaction, _("Set a budget"), lambda: _budget_fields(answers["tokens"], targets)):
            tokens = inputs.whole_number(answers["tokens"])
            await settings.set_budget(session, targets, tokens)
            await show_list(interaction, session, BUDGETS, news=_budget_warning(session, tokens))
