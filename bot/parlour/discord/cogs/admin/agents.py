"""/agents, and the buttons that do what its commands do."""

import discord
from discord import app_commands

from parlour.config import Agent
from parlour.conversations.admin import agents, documents, settings, transfer
from parlour.conversations.admin.definition import MAX_NAME, MAX_TEXT, quoted
from parlour.conversations.admin.office import Office
from parlour.conversations.caller import Question
from parlour.discord.actions import MAX_OPTIONS, Cog, Interaction, action, button, chosen, custom_id, submitted
from parlour.discord.cogs.admin import editing, inputs
from parlour.discord.cogs.admin.agent_panels import agent_list, agent_panel, report_lines
from parlour.discord.cogs.admin.documents import show_documents
from parlour.discord.cogs.admin.panels import DANGER, open_office, sorted_agents
from parlour.discord.exchange import Exchange
from parlour.discord.outlets import TokenOutlet
from parlour.discord.parts import quotation
from parlour.discord.reading import read_attachment
from parlour.discord.screen import stream
from parlour.errors import ParlourError
from parlour.i18n import N_, _

NewName = app_commands.Range[str, 1, MAX_NAME]
WHICH = N_("Which agent")
OWN_ONLY = ("edit", "delete", "documents")


async def suggest(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    try:
        office = await open_office(interaction)
    except ParlourError:
        return []
    wanted, is_own_only = typed.strip().casefold(), interaction.command and interaction.command.name in OWN_ONLY
    names = [agent.id for agent in sorted_agents(office) if agent.guild_id or not is_own_only]
    matching = [name for name in names if wanted in name.casefold()]
    matching.sort(key=lambda name: not name.casefold().startswith(wanted))
    return [app_commands.Choice(name=name, value=name) for name in matching[:MAX_OPTIONS]]


class Agents(Cog):
    group = app_commands.Group(
        name="agents",
        description=N_("Build and manage this server's agents"),
        default_permissions=discord.Permissions(manage_guild=True),
        allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=False, private_channel=False),
        allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
    )

    @group.command(name="list", description=N_("List the agents in this server"))
    async def list_command(self, interaction: Interaction) -> None:
        await self.list_agents(interaction, 0)

    @action("a.list")
    async def list_agents(self, interaction: Interaction, page: int) -> None:
        await agent_list(await open_office(interaction), page).show(interaction)

    @group.command(name="show", description=N_("Open an agent's panel, where all of it can be changed"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def show_command(self, interaction: Interaction, agent: str) -> None:
        office = await open_office(interaction)
        await (await agent_panel(office, office.named(agent))).show(interaction)

    @action("a.open")
    async def show_chosen(self, interaction: Interaction) -> None:
        await self.show(interaction, chosen(interaction)[0])

    @action("a.show")
    async def show(self, interaction: Interaction, reference: str) -> None:
        office = await open_office(interaction)
        await (await agent_panel(office, office.find(reference))).show(interaction)

    @group.command(name="create", description=N_("Make a new agent"))
    async def create_command(self, interaction: Interaction) -> None:
        await editing.ask_for_new(interaction, await open_office(interaction))

    @group.command(name="edit", description=N_("Change an agent's name, description and prompt"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def edit_command(self, interaction: Interaction, agent: str) -> None:
        office = await open_office(interaction)
        await editing.ask_for_changes(interaction, office, office.named(agent), "prompt")

    @group.command(name="documents", description=N_("List, add or remove the files that an agent can search"))
    @app_commands.describe(agent=WHICH, file=N_("A file to add: text, Markdown, HTML, PDF or Word"))
    @app_commands.autocomplete(agent=suggest)
    async def documents_command(
        self, interaction: Interaction, agent: str, file: discord.Attachment | None = None
    ) -> None:
        office = await open_office(interaction)
        found = office.named(agent)
        news = report_lines(await documents.add(office, found, [read_attachment(file)])) if file else []
        await show_documents(interaction, office, found, 0, *news)

    @group.command(name="copy", description=N_("Make a new agent from an existing one"))
    @app_commands.describe(agent=WHICH, name=N_("The new agent's name"))
    @app_commands.autocomplete(agent=suggest)
    async def copy_command(self, interaction: Interaction, agent: str, name: NewName | None = None) -> None:
        office = await open_office(interaction)
        await _introduce(interaction, office, await transfer.copy(office, office.named(agent), name))

    @action("a.copy")
    async def copy(self, interaction: Interaction, reference: str) -> None:
        office = await open_office(interaction)
        await _introduce(interaction, office, await transfer.copy(office, office.find(reference)))

    @group.command(name="import", description=N_("Make a new agent from an exported file"))
    @app_commands.describe(file=N_("The JSON file that /agents export wrote"), name=N_("The new agent's name"))
    async def import_command(
        self, interaction: Interaction, file: discord.Attachment, name: NewName | None = None
    ) -> None:
        office = await open_office(interaction)
        await _introduce(interaction, office, await transfer.import_file(office, read_attachment(file), name))

    @group.command(name="export", description=N_("Download an agent as one JSON file, for another server"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def export_command(self, interaction: Interaction, agent: str) -> None:
        office = await open_office(interaction)
        await _export(interaction, office, office.named(agent))

    @action("a.export")
    async def export(self, interaction: Interaction, reference: str) -> None:
        office = await open_office(interaction)
        await _export(interaction, office, office.find(reference))

    @group.command(name="delete", description=N_("Delete an agent"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def delete_command(self, interaction: Interaction, agent: str) -> None:
        office = await open_office(interaction)
        await _ask_to_delete(interaction, office, office.named(agent))

    @action("a.delete")
    async def ask_to_delete(self, interaction: Interaction, reference: str) -> None:
        office = await open_office(interaction)
        await _ask_to_delete(interaction, office, office.find(reference))

    @action("a.deleted")
    async def delete(self, interaction: Interaction, reference: str) -> None:
        office = await open_office(interaction)
        agent = office.find(reference)
        undo = button(_("Undo"), "a.undo", *await agents.delete(office, agent))
        text = _("Deleted {agent}.", agent=quoted(agent.id))
        await Exchange.of(interaction).replace(text, undo, button(_("All agents"), "a.list", 0))

    @action("a.hide")
    async def hide(self, interaction: Interaction, hidden: int, reference: str) -> None:
        office = await open_office(interaction)
        await settings.set_hidden(office, office.find(reference), bool(hidden))
        await (await agent_panel(office, office.find(reference))).show(interaction)

    @group.command(name="try", description=N_("Ask an agent something in private, even a hidden one"))
    @app_commands.describe(agent=WHICH, message=N_("What to ask"))
    @app_commands.autocomplete(agent=suggest)
    async def try_command(self, interaction: Interaction, agent: str, message: str) -> None:
        office = await open_office(interaction)
        await self._try(interaction, office.named(agent), message)

    @action("a.try")
    async def ask_for_question(self, interaction: Interaction, reference: str) -> None:
        agent = (await open_office(interaction)).find(reference)
        field = inputs.text_input("message", "", MAX_TEXT, required=True)
        label = inputs.labelled(_("What to ask"), field, _("Only you will see the answer"))
        await Exchange.of(interaction).ask(agent.id, custom_id("a.tried", reference), label)

    @action("a.tried")
    async def try_question(self, interaction: Interaction, reference: str) -> None:
        office = await open_office(interaction)
        await self._try(interaction, office.find(reference), submitted(interaction)["message"])

    async def _try(self, interaction: Interaction, agent: Agent, message: str) -> None:
        manager, caller, exchange = self.open(interaction)
        outlet, heading = TokenOutlet(exchange, public=False), quotation(message)
        await manager.ask_aside(
            caller,
            Question(message.strip()),
            lambda turn: stream(turn, self.bot.pacer, outlet, heading=heading),
            trying=agent.id,
        )


async def _introduce(interaction: Interaction, office: Office, arrival: transfer.Arrival) -> None:
    await (await agent_panel(office, arrival.agent)).show(
        interaction,
        _("Created {agent}.", agent=quoted(arrival.agent.id)),
        *(_("Left out: {reason}", reason=reason) for reason in arrival.left_behind),
        *report_lines(arrival.documents),
    )


async def _export(interaction: Interaction, office: Office, agent: Agent) -> None:
    file, lacks_documents = await transfer.export(office, agent, interaction.filesize_limit)
    lines = [_("Here is {agent}. `/agents import` takes this file in any server.", agent=quoted(agent.id))]
    if lacks_documents:
        lines.append(_("Its documents were too large to go with it. Add them again after importing."))
    await Exchange.of(interaction).say("\n".join(lines), files=[file])


async def _ask_to_delete(interaction: Interaction, office: Office, agent: Agent) -> None:
    row_id = office.own(agent).row_id
    await Exchange.of(interaction).replace(
        _("Delete {agent}? Its conversations will go on under the default agent.", agent=quoted(agent.id)),
        button(_("Confirm"), "a.deleted", row_id, style=DANGER),
        button(_("Cancel"), "a.show", row_id),
    )
