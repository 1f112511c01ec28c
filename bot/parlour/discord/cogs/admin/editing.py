"""The forms, menus and switches that change an agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import discord

from parlour.config import Agent
from parlour.conversations.admin import agents
from parlour.conversations.admin.definition import Definition, quoted
from parlour.conversations.admin.office import Office
from parlour.discord.actions import Cog, Interaction, action, chosen, custom_id, submitted
from parlour.discord.cogs.admin import agent_forms, inputs
from parlour.discord.cogs.admin.agent_panels import abilities_panel, agent_panel
from parlour.discord.cogs.admin.inputs import fingerprint
from parlour.discord.cogs.admin.panels import open_office
from parlour.discord.exchange import Exchange, explain
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.messages import File, Json

LONG_TEXT = 200  # more than anyone would like to type again


async def ask_for_new(interaction: Interaction, office: Office) -> None:
    hide = inputs.labelled(_("Hide it from members for now"), discord.ui.Checkbox(custom_id="hidden"))
    await Exchange.of(interaction).ask(_("New agent"), "a.created", *agent_forms.fields(office, "prompt", None), hide)


async def ask_for_changes(interaction: Interaction, office: Office, agent: Agent, form: str) -> None:
    own = office.own(agent)
    target = custom_id("a.edited", form, agent_forms.stamp(agent_forms.texts(form, own.definition)), own.row_id)
    await Exchange.of(interaction).ask(agent.id, target, *agent_forms.fields(office, form, own.definition))


class Editing(Cog):
    @action("a.create")
    async def open_new(self, interaction: Interaction) -> None:
        await ask_for_new(interaction, await open_office(interaction))

    @action("a.created")
    async def create(self, interaction: Interaction) -> None:
        office, answers = await open_office(interaction), agent_forms.typed(interaction, "prompt")
        async with _returning(interaction, answers):
            definition = Definition.of(**await agent_forms.values(interaction, answers))
            agent = await agents.create(office, definition, hidden=bool(submitted(interaction).get("hidden")))
            await (await agent_panel(office, agent)).show(interaction, _("Created {agent}.", agent=quoted(agent.id)))

    @action("a.form")
    async def open_form(self, interaction: Interaction, form: str, reference: str) -> None:
        office = await open_office(interaction)
        await ask_for_changes(interaction, office, office.find(reference), form)

    @action("a.edited")
    async def edit(self, interaction: Interaction, form: str, stamp: str, reference: str) -> None:
        """Saves only the fields that this admin changed, so that another's edit of the rest survives."""
        office, answers = await open_office(interaction), agent_forms.typed(interaction, form)
        mine = {name: answers[name] for name in agent_forms.changed_since(stamp, answers)}
        async with _returning(interaction, mine):
            agent = office.find(reference)
            theirs = agent_forms.changed_since(stamp, agent_forms.texts(form, office.own(agent).definition))
            changes = await agent_forms.values(interaction, mine)
            agent = await agents.edit(office, agent, **changes)
            clash = _("Saved, over a change that another admin made meanwhile. Undo brings theirs back.")
            await (await agent_panel(office, agent)).show(
                interaction, clash if theirs & changes.keys() else _("Saved.")
            )

    @action("a.undo")
    async def undo(self, interaction: Interaction, row_id: int, revision: int) -> None:
        office = await open_office(interaction)
        await (await agent_panel(office, await agents.undo(office, row_id, revision))).show(interaction, _("Undone."))

    @action("a.abilities")
    async def show_abilities(self, interaction: Interaction, page: int, reference: str) -> None:
        office = await open_office(interaction)
        await abilities_panel(office, office.find(reference), page).show(interaction)

    @action("a.model")
    async def choose_model(self, interaction: Interaction, page: int, reference: str) -> None:
        office = await open_office(interaction)
        models = [name for name in office.allowance.models if fingerprint(name) in chosen(interaction)]
        if not models:
            raise NotFoundError(_("The operator no longer offers that model."))
        await _set(interaction, office, page, reference, model=models[0])

    @action("a.tools")
    async def choose_tools(self, interaction: Interaction, page: int, reference: str) -> None:
        """Only what was ticked or unticked changes: the menu holds one page, and it may be out of date."""
        office = await open_office(interaction)
        had, before, after = office.find(reference).tools, _ticked_before(interaction), set(chosen(interaction))
        kept = ({fingerprint(name) for name in had} | (after - before)) - (before - after)
        tools = [name for name in office.allowance.tools if fingerprint(name) in kept]
        await _set(interaction, office, page, reference, tools=tools)

    @action("a.code")
    async def switch_code(self, interaction: Interaction, on: int, reference: str) -> None:
        await _set(interaction, await open_office(interaction), 0, reference, code=bool(on))

    @action("a.retrieval")
    async def switch_retrieval(self, interaction: Interaction, on: int, reference: str) -> None:
        await _set(interaction, await open_office(interaction), 0, reference, retrieval=bool(on))


async def _set(interaction: Interaction, office: Office, page: int, reference: str, **changes: Any) -> None:
    agent = await agents.edit(office, office.find(reference), **changes)
    await abilities_panel(office, agent, page).show(interaction, _("Saved."))


def _ticked_before(interaction: Interaction) -> set[str]:
    data: Json = dict(interaction.data or {})
    rows = interaction.message.components if interaction.message else []
    children = [child for row in rows if isinstance(row, discord.ActionRow) for child in row.children]
    menus = [each for each in children if isinstance(each, discord.SelectMenu) and each.custom_id == data["custom_id"]]
    return {option.value for menu in menus for option in menu.options if option.default}


@asynccontextmanager
async def _returning(interaction: Interaction, answers: dict[str, str]) -> AsyncIterator[None]:
    """Discord closes a form whatever comes of it, so a refusal hands back the long texts that were typed."""
    try:
        yield
    except (InputError, NotFoundError) as error:
        long = {name: text for name, text in answers.items() if len(text) > LONG_TEXT}
        files = [File(f"{name}.txt", "text/plain", text.encode(errors="replace")) for name, text in long.items()]
        await Exchange.of(interaction).say(explain(error), files=files)
