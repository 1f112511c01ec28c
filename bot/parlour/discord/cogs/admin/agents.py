"""/agents, and the buttons that do what its commands do."""

import discord
from discord import app_commands

from parlour.admin import agents, documents, settings, transfer
from parlour.admin.session import AdminSession
from parlour.characters.names import folded
from parlour.config import Agent
from parlour.conversations.question import Question
from parlour.discord.answers.outlets import TokenOutlet
from parlour.discord.answers.render import quotation
from parlour.discord.answers.streaming import AnswerScreen
from parlour.discord.cogs.admin import editing, inputs
from parlour.discord.cogs.admin.agent_panels import addition_lines, agent_list, show_agent
from parlour.discord.cogs.admin.documents import show_documents
from parlour.discord.cogs.admin.drafts import kept_if_refused
from parlour.discord.cogs.admin.panels import DANGER, open_session, sorted_agents
from parlour.discord.reading import read_attachment
from parlour.discord.ui.actions import MAX_OPTIONS, Cog, Interaction, action, button, chosen, custom_id, submitted
from parlour.discord.ui.responder import Responder
from parlour.errors import ParlourError
from parlour.i18n import N_, _
from parlour.policy.agent_definition import MAX_NAME, MAX_TEXT, quoted

NewName = app_commands.Range[str, 1, MAX_NAME]
WHICH = N_("Which agent")
OWN_ONLY = ("edit", "delete", "documents")


async def suggest(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    try:
        session = await open_session(interaction)
    except ParlourError:
        return []
    wanted = folded(typed)
    is_own_only = interaction.command and interaction.command.name in OWN_ONLY
    names = [agent.id for agent in sorted_agents(session) if agent.guild_id or not is_own_only]
    matching = [name for name in names if wanted in folded(name)]
    matching.sort(key=lambda name: not folded(name).startswith(wanted))
    return [app_commands.Choice(name=name, value=name) for name in matching[:MAX_OPTIONS]]


class Agents(Cog):
    """The /agents commands."""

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
        await agent_list(await open_session(interaction), page).show(interaction)

    @group.command(name="show", description=N_("Open an agent's panel, where all of it can be changed"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def show_command(self, interaction: Interaction, agent: str) -> None:
        session = await open_session(interaction)
        await show_agent(interaction, session, session.named(agent))

    @action("a.open")
    async def show_chosen(self, interaction: Interaction) -> None:
        await self.show(interaction, chosen(interaction)[0])

    @action("a.show")
    async def show(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        await show_agent(interaction, session, session.find(reference))

    @group.command(name="create", description=N_("Make a new agent"))
    async def create_command(self, interaction: Interaction) -> None:
        await editing.ask_for_new(interaction, await open_session(interaction))

    @group.command(name="edit", description=N_("Change an agent's name, description and prompt"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def edit_command(self, interaction: Interaction, agent: str) -> None:
        session = await open_session(interaction)
        await editing.ask_for_changes(interaction, session, session.named(agent), "prompt")

    @group.command(name="documents", description=N_("List, add or remove the files that an agent can search"))
    @app_commands.describe(agent=WHICH, file=N_("A file to add: a document, a spreadsheet, slides or a ZIP archive"))
    @app_commands.autocomplete(agent=suggest)
    async def documents_command(
        self, interaction: Interaction, agent: str, file: discord.Attachment | None = None
    ) -> None:
        session = await open_session(interaction)
        found = session.named(agent)
        news = []
        if file:
            news = addition_lines(await documents.add(session, found, [read_attachment(file)]))
        await show_documents(interaction, session, found, 0, *news)

    @group.command(name="copy", description=N_("Make a new agent from an existing one"))
    @app_commands.describe(agent=WHICH, name=N_("The new agent's name"))
    @app_commands.autocomplete(agent=suggest)
    async def copy_command(self, interaction: Interaction, agent: str, name: NewName | None = None) -> None:
        session = await open_session(interaction)
        await _show_created(interaction, session, await transfer.copy(session, session.named(agent), name))

    @action("a.copy")
    async def copy(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        await _show_created(interaction, session, await transfer.copy(session, session.find(reference)))

    @group.command(name="import", description=N_("Make a new agent from an exported file or a character card"))
    @app_commands.describe(
        file=N_("A file that /agents export wrote, or a character card as PNG or JSON"), name=N_("The new agent's name")
    )
    async def import_command(
        self, interaction: Interaction, file: discord.Attachment, name: NewName | None = None
    ) -> None:
        session = await open_session(interaction)
        assert interaction.guild, "the session opens only in a server"
        role_ids = [role.id for role in interaction.guild.roles]
        created = await transfer.import_file(session, read_attachment(file), name, role_ids)
        await _show_created(interaction, session, created)

    @group.command(name="export", description=N_("Download an agent as one JSON file, for another server"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def export_command(self, interaction: Interaction, agent: str) -> None:
        session = await open_session(interaction)
        await _export(interaction, session, session.named(agent))

    @action("a.export")
    async def export(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        await _export(interaction, session, session.find(reference))

    @group.command(name="delete", description=N_("Delete an agent"))
    @app_commands.describe(agent=WHICH)
    @app_commands.autocomplete(agent=suggest)
    async def delete_command(self, interaction: Interaction, agent: str) -> None:
        session = await open_session(interaction)
        await _ask_to_delete(interaction, session, session.named(agent))

    @action("a.delete")
    async def ask_to_delete(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        await _ask_to_delete(interaction, session, session.find(reference))

    @action("a.deleted")
    async def delete(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        agent = session.find(reference)
        undo = button(_("Undo"), "a.undo", *await agents.delete(session, agent))
        text = _("Deleted {agent}.", agent=quoted(agent.id))
        await Responder.of(interaction).replace(text, undo, button(_("All agents"), "a.list", 0))

    @action("a.hide")
    async def hide(self, interaction: Interaction, hidden: int, reference: str) -> None:
        session = await open_session(interaction)
        await settings.set_hidden(session, session.find(reference), bool(hidden))
        await show_agent(interaction, session, session.find(reference))

    @group.command(name="try", description=N_("Ask an agent something in private, even a hidden one"))
    @app_commands.describe(agent=WHICH, message=N_("What to ask"))
    @app_commands.autocomplete(agent=suggest)
    async def try_command(self, interaction: Interaction, agent: str, message: str) -> None:
        session = await open_session(interaction)
        await self._try(interaction, session.named(agent), message)

    @action("a.try")
    async def ask_for_question(self, interaction: Interaction, reference: str) -> None:
        agent = (await open_session(interaction)).find(reference)
        await Responder.of(interaction).ask(agent.id, custom_id("a.tried", reference), *_question_fields(""))

    @action("a.tried")
    async def try_question(self, interaction: Interaction, reference: str) -> None:
        session = await open_session(interaction)
        message = submitted(interaction)["message"]
        async with kept_if_refused(interaction, _("Try"), lambda: _question_fields(message)):
            await self._try(interaction, session.find(reference), message)

    async def _try(self, interaction: Interaction, agent: Agent, message: str) -> None:
        caller, responder = self.open(interaction)
        outlet = TokenOutlet(responder, public=False)
        heading = quotation(message)
        await self.app.queue.ask_aside(
            caller,
            Question(message.strip()),
            lambda opening: AnswerScreen(self.bot, outlet, opening, heading),
            trying=agent.id,
        )


def _question_fields(message: str) -> list[inputs.Label]:
    field = inputs.text_input("message", message, MAX_TEXT, required=True)
    return [inputs.labelled(_("What to ask"), field, _("Only you will see the answer"))]


async def _show_created(interaction: Interaction, session: AdminSession, created: transfer.NewAgent) -> None:
    news = [_("Created {agent}.", agent=quoted(created.agent.id))]
    if created.lacks_roles:
        news.append(
            _("It is hidden, because it was kept for roles that this server lacks. Set its roles, then show it.")
        )
    news += [_("Left out: {reason}", reason=reason) for reason in created.left_out]
    await show_agent(interaction, session, created.agent, *news, *addition_lines(created.documents))


async def _export(interaction: Interaction, session: AdminSession, agent: Agent) -> None:
    file, lacks_documents = await transfer.export(session, agent, interaction.filesize_limit)
    lines = [_("Here is {agent}. `/agents import` takes this file in any server.", agent=quoted(agent.id))]
    if lacks_documents:
        lines.append(_("Its documents were too large to go with it. Add them again after importing."))
    await Responder.of(interaction).say("\n".join(lines), files=[file])


async def _ask_to_delete(interaction: Interaction, session: AdminSession, agent: Agent) -> None:
    row_id = session.own(agent).row_id
    await Responder.of(interaction).replace(
        _("Delete {agent}? Its conversations will go on under the default agent.", agent=quoted(agent.id)),
        button(_("Confirm"), "a.deleted", row_id, style=DANGER),
        button(_("Cancel"), "a.show", row_id),
    )
