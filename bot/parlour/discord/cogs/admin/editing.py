"""The forms, menus and switches that change an agent."""

from functools import partial
from typing import Any

import discord

from parlour.admin import agents, undo
from parlour.admin.session import AdminSession
from parlour.config import Agent
from parlour.discord.cogs.admin import agent_forms, inputs, switches
from parlour.discord.cogs.admin.agent_panels import abilities_panel, show_agent
from parlour.discord.cogs.admin.drafts import kept_if_refused
from parlour.discord.cogs.admin.inputs import Label, fingerprint
from parlour.discord.cogs.admin.panels import open_session
from parlour.discord.ui.actions import Cog, Interaction, action, chosen, custom_id, submitted
from parlour.discord.ui.responder import Responder
from parlour.errors import NotFoundError
from parlour.i18n import _
from parlour.messages import Json
from parlour.policy.agent_definition import Definition, quoted
from parlour.policy.servers import Audience


async def ask_for_new(interaction: Interaction, session: AdminSession) -> None:
    fields = _new_agent_fields(session, agent_forms.texts("prompt", None), hidden=False)
    await Responder.of(interaction).ask(_("New agent"), "a.created", *fields)


async def ask_for_changes(interaction: Interaction, session: AdminSession, agent: Agent, form: str) -> None:
    own = session.own(agent)
    shown = agent_forms.texts(form, own.definition)
    target = custom_id("a.edited", form, agent_forms.fingerprints(shown), own.row_id)
    await Responder.of(interaction).ask(agent.id, target, *agent_forms.fields(session, form, own.definition, shown))


def _new_agent_fields(session: AdminSession, shown: dict[str, str], hidden: bool) -> list[Label]:
    checkbox = discord.ui.Checkbox[Any](custom_id="hidden", default=hidden)
    hide = inputs.labelled(_("Hide it from members for now"), checkbox)
    return [*agent_forms.fields(session, "prompt", None, shown), hide]


class Editing(Cog):
    """Creates and changes a server's agents."""

    @action("a.create")
    async def open_new(self, interaction: Interaction) -> None:
        await ask_for_new(interaction, await open_session(interaction))

    @action("a.created")
    async def create(self, interaction: Interaction) -> None:
        session = await open_session(interaction)
        answers = agent_forms.typed(interaction, "prompt")
        hidden = bool(submitted(interaction).get("hidden"))
        async with kept_if_refused(interaction, _("New agent"), partial(_new_agent_fields, session, answers, hidden)):
            definition = Definition.of(**await agent_forms.values(interaction, answers))
            agent = await agents.create(session, definition, Audience(hidden=hidden))
            await show_agent(interaction, session, agent, _("Created {agent}.", agent=quoted(agent.id)))

    @action("a.form")
    async def open_form(self, interaction: Interaction, form: str, reference: str) -> None:
        session = await open_session(interaction)
        await ask_for_changes(interaction, session, session.find(reference), form)

    @action("a.edited")
    async def edit(self, interaction: Interaction, form: str, opened_with: str, reference: str) -> None:
        """Saves only the fields that this admin changed, so that another admin's changes to the others stay."""
        session = await open_session(interaction)
        answers = agent_forms.typed(interaction, form)
        async with kept_if_refused(interaction, _("Edit"), partial(agent_forms.fields, session, form, None, answers)):
            agent = session.find(reference)
            mine = {name: answers[name] for name in agent_forms.changed_since(opened_with, answers)}
            theirs = agent_forms.changed_since(opened_with, agent_forms.texts(form, session.own(agent).definition))
            changes = await agent_forms.values(interaction, mine)
            agent = await agents.edit(session, agent, **changes)
            news = _("Saved.")
            if theirs & changes.keys():
                news = _("Saved, over a change that another admin made meanwhile. Undo brings theirs back.")
            await show_agent(interaction, session, agent, news)

    @action("a.undo")
    async def undo(self, interaction: Interaction, row_id: int, revision: int) -> None:
        session = await open_session(interaction)
        agent, news = await undo.undo(session, row_id, revision)
        await show_agent(interaction, session, agent, news)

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
        before = _ticked_before(interaction)
        after = set(chosen(interaction))
        current = {fingerprint(name) for name in session.find(reference).tools}
        kept = (current | (after - before)) - (before - after)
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
        session = await open_session(interaction)
        retrieval = bool(on) and (session.find(reference).retrieval or True)  # an old button must not undo "always"
        await _set(interaction, session, 0, reference, retrieval=retrieval)


async def _set(interaction: Interaction, session: AdminSession, page: int, reference: str, **changes: Any) -> None:
    agent = await agents.edit(session, session.find(reference), **changes)
    await abilities_panel(session, agent, page).show(interaction, _("Saved."))


def _ticked_before(interaction: Interaction) -> set[str]:
    data: Json = dict(interaction.data or {})
    rows = interaction.message.components if interaction.message else []
    children = [child for row in rows if isinstance(row, discord.ActionRow) for child in row.children]
    menus = [each for each in children if isinstance(each, discord.SelectMenu) and each.custom_id == data["custom_id"]]
    return {option.value for menu in menus for option in menu.options if option.default}
