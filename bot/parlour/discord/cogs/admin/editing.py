"""The forms, menus and switches that change an agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import discord

from parlour.admin import agents
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.discord.cogs.admin import agent_forms, inputs, switches
from parlour.discord.cogs.admin.agent_panels import abilities_panel, agent_panel
from parlour.discord.cogs.admin.inputs import fingerprint
from parlour.discord.cogs.admin.panels import open_session
from parlour.discord.ui.actions import Cog, Interaction, action, chosen, custom_id, submitted
from parlour.discord.ui.responder import Responder, explain
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.messages import File, Json
from parlour.policy.agent_definition import Definition, quoted

LONG_TEXT = 200  # more than anyone would like to type again


async def ask_for_new(interaction: Interaction, session: AdminSession) -> None:
    hide = inputs.labelled(_("Hide it from members for now"), discord.ui.Checkbox(custom_id="hidden"))
    await Responder.of(interaction).ask(_("New agent"), "a.created", *agent_forms.fields(session, "prompt", None), hide)


async def ask_for_changes(interaction: Interaction, session: AdminSession, agent: Agent, form: str) -> None:
    own = session.own(agent)
    target = custom_id("a.edited", form, agent_forms.stamp(agent_forms.texts(form, own.definition)), own.row_id)
    await Responder.of(interaction).ask(agent.id, target, *agent_forms.fields(session, form, own.definition))


class Editing(Cog):
    @action("a.create")
    async def open_new(self, interaction: Interaction) -> None:
        await ask_for_new(interaction, await open_session(interaction))

    @action("a.created")
    async def create(self, interaction: Interaction) -> None:
        session, answers = await open_session(interaction), agent_forms.typed(interaction, "prompt")
        async with _returning(interaction, answers):
            definition = Definition.of(**await agent_forms.values(interaction, answers))
            agent = await agents.create(session, definition, hidden=bool(submitted(interaction).get("hidden")))
            await (await agent_panel(session, agent)).show(interaction, _("Created {agent}.", agent=quoted(agent.id)))

    @action("a.form")
    async def open_form(self, interaction: Interaction, form: str, reference: str) -> None:
        session = await open_session(interaction)
        await ask_for_changes(interaction, session, session.find(reference), form)

    @action("a.edited")
    async def edit(self, interaction: Interaction, form: str, stamp: str, reference: str) -> None:
        """Saves only the fields that this admin changed, so that another's edit of the rest survives."""
        session, answers = await open_session(interaction), agent_forms.typed(interaction, form)
        mine = {name: answers[name] for name in agent_forms.changed_since(stamp, answers)}
        async with _returning(interaction, mine):
            agent = session.find(reference)
            theirs = agent_forms.changed_since(stamp, agent_forms.texts(form, session.own(agent).definition))
            changes = await agent_forms.values(interaction, mine)
            agent = await agents.edit(session, agent, **changes)
            clash = _("Saved, over a change that another admin made meanwhile. Undo brings theirs back.")
            await (await agent_panel(session, agent)).show(
                interaction, clash if theirs & changes.keys() else _("Saved.")
            )

    @action("a.undo")
    async def undo(self, interaction: Interaction, row_id: int, revision: int) -> None:
        session = await open_session(interaction)
        await (await agent_panel(session, await agents.undo(session, row_id, revision))).show(interaction, _("Undone."))

    @action("a.abilities")
    async def show_abilities(self, interaction: Interaction, page: int, reference: str) -> None:
        session = await open_session(interaction)
        await abilities_panel(session, session.find(reference), page).show(interaction)

    @action("a.model")
    async def choose_model(self, interaction: Interaction, page: int, reference: str) -> None:
        session = await open_session(interaction)
        models = [name for name in session.operator_limits.models if fingerprint(name) in chosen(interaction)]
        if not models:
            raise NotFoundError(_("The operator no longer offers that model."))
        await _set(interaction, session, page, reference, model=models[0])

    @action("a.tools")
    async def choose_tools(self, interaction: Interaction, page: int, reference: str) -> None:
        """Only what was ticked or unticked changes: the menu holds one page, and it may be out of date."""
        session = await open_session(interaction)
        had, before, after = session.find(reference).tools, _ticked_before(interaction), set(chosen(interaction))
        kept = ({fingerprint(name) for name in had} | (after - before)) - (before - after)
        tools = [name for name in session.operator_limits.tools if fingerprint(name) in kept]
        await _set(interaction, session, page, reference, tools=tools)

    @action("a.switch")
    async def choose_switches(self, interaction: Interaction, page: int, reference: str) -> None:
        """Only what was ticked or unticked changes, since the menu may be out of date."""
        session = await open_session(interaction)
        before = _ticked_before(interaction)
        after = set(chosen(interaction))
        changes = switches.changes(session.find(reference), ticked=after - before, unticked=before - after)
        await _set(interaction, session, page, reference, **changes)

    @action("a.code")
    async def switch_code(self, interaction: Interaction, on: int, reference: str) -> None:
        await _set(interaction, await open_session(interaction), 0, reference, code=bool(on))

    @action("a.retrieval")
    async def switch_retrieval(self, interaction: Interaction, on: int, reference: str) -> None:
        await _set(interaction, await open_session(interaction), 0, reference, retrieval=bool(on))


async def _set(interaction: Interaction, session: AdminSession, page: int, reference: str, **changes: Any) -> None:
    agent = await agents.edit(session, session.find(reference), **changes)
    await abilities_panel(session, agent, page).show(interaction, _("Saved."))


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
        await Responder.of(interaction).say(explain(error), files=files)
