"""/agent, /new and /resume."""

import discord
from discord import app_commands

from parlour.characters.names import folded
from parlour.config import Agent
from parlour.conversations.manager import NeedsConsent
from parlour.discord import permissions
from parlour.discord.answers.greetings import greet
from parlour.discord.answers.outlets import ChannelOutlet, TokenOutlet
from parlour.discord.callers import caller_of_interaction
from parlour.discord.markdown import clip
from parlour.discord.ui import listing
from parlour.discord.ui.actions import MAX_OPTIONS, Cog, Interaction, action, button, chosen, menu, option, pager
from parlour.discord.ui.responder import plain
from parlour.errors import ParlourError, RefusedError
from parlour.i18n import N_, _

EXCERPT_LENGTH = 350


async def suggest_agents(interaction: Interaction, typed: str) -> list[app_commands.Choice[str]]:
    try:
        _current, agents = await interaction.client.app.manager.agents(caller_of_interaction(interaction))
    except ParlourError:
        return []
    matching = [agent for agent in agents if folded(typed) in folded(f"{agent.id} {agent.description}")]
    matching.sort(key=lambda agent: not folded(agent.id).startswith(folded(typed)))
    labelled = {agent.id: " · ".join(filter(None, [agent.id, agent.description])) for agent in matching[:MAX_OPTIONS]}
    return [app_commands.Choice(name=clip(label, 100), value=name) for name, label in labelled.items()]


def _introduce(agent: Agent) -> str:
    return f"\n-# {plain(clip(agent.description, 200))}" if agent.description else ""


class Conversations(Cog):
    """The commands that switch a member's agent or conversation."""

    @app_commands.command(description=N_("See or change the agent that answers you here"))
    @app_commands.describe(name=N_("The agent to switch to"))
    @app_commands.autocomplete(name=suggest_agents)
    async def agent(self, interaction: Interaction, name: str | None = None) -> None:
        await (self._switch(interaction, name) if name else self.list_agents(interaction, 0))

    @action("agents")
    async def list_agents(self, interaction: Interaction, page: int) -> None:
        caller, responder = self.open(interaction)
        current, agents = await self.app.manager.agents(caller)
        shown = agents[page * MAX_OPTIONS :][:MAX_OPTIONS]
        await responder.replace(
            _("You are talking to **{agent}** here.", agent=plain(current.id)) + _introduce(current),
            menu(_("Switch to another agent"), [option(a.id, a.id, a.description) for a in shown], "agent"),
            *pager(page, (page + 1) * MAX_OPTIONS < len(agents), "agents"),
        )

    @action("agent")
    async def pick_agent(self, interaction: Interaction) -> None:
        await self._switch(interaction, chosen(interaction)[0])

    async def _switch(self, interaction: Interaction, name: str) -> None:
        caller, responder = self.open(interaction)
        agent = await self.app.manager.choose_agent(caller, name)
        await responder.replace(
            _("**{agent}** answers you here from now on.", agent=plain(agent.id)) + _introduce(agent)
        )
        await greet(self.bot, agent, caller, TokenOutlet(responder, public=False))

    @app_commands.command(description=N_("Start a fresh conversation. The old one stays in /history"))
    @app_commands.describe(agent=N_("The agent to talk to"), thread=N_("Open a thread that everyone in it shares"))
    @app_commands.autocomplete(agent=suggest_agents)
    async def new(self, interaction: Interaction, agent: str | None = None, thread: bool = False) -> None:
        caller, responder = self.open(interaction)
        if thread:
            thread_id = await self.app.manager.new_thread(
                caller, agent, lambda chosen: self._open_thread(interaction, chosen)
            )
            await responder.say(
                _("{thread} is open. It is shared: everyone in it takes part.", thread=f"<#{thread_id}>")
            )
        else:
            answering = await self.app.manager.new(caller, agent)
            name = plain(answering.id)
            await responder.say(_("A new conversation with **{agent}**. Earlier ones are in /history.", agent=name))
            await greet(self.bot, answering, caller, TokenOutlet(responder, public=False))

    async def _open_thread(self, interaction: Interaction, agent: Agent) -> int:
        here = self.bot.get_channel(interaction.channel_id or 0) or interaction.channel
        member = interaction.user
        parent = here.parent if isinstance(here, discord.Thread) else here
        if isinstance(parent, discord.ForumChannel):
            raise RefusedError(_("A forum post cannot hold a thread. Use /new in a text channel, or without `thread`."))
        is_ours = self.bot.get_guild(interaction.guild_id or 0)
        if not (is_ours and isinstance(member, discord.Member) and isinstance(parent, discord.TextChannel)):
            raise RefusedError(_("A shared thread needs a text channel, in a server that I am in."))
        needed = ("view_channel", "create_public_threads", "send_messages_in_threads")
        if lacking := permissions.missing(parent.permissions_for(parent.guild.me), *needed):
            raise RefusedError(_("I need {permissions} here to open a thread.", permissions=lacking))
        if lacking := permissions.missing(parent.permissions_for(member), "create_public_threads"):
            raise RefusedError(_("You need {permissions} here to open a thread.", permissions=lacking))
        how = _("Just write here.") if self.bot.intents.message_content else _("Mention me, or reply to me, to ask.")
        notice = _("This is a shared conversation with **{agent}**: everyone here takes part.", agent=plain(agent.id))
        name = clip(_("Chat with {agent}", agent=agent.id), 100)
        try:
            thread = await parent.create_thread(name=name, type=discord.ChannelType.public_thread)
            await thread.send(f"{notice} {how}")
        except discord.HTTPException as error:
            raise RefusedError(_("Discord would not open a thread: {reason}", reason=error.text)) from None
        outlet = ChannelOutlet(self.bot, thread.id, None)
        outlet.start_over()
        self.app.tasks.start(greet(self.bot, agent, caller_of_interaction(interaction), outlet))
        return thread.id

    @app_commands.command(description=N_("Pick up an earlier conversation"))
    @app_commands.describe(conversation=N_("Its title or number"))
    @app_commands.autocomplete(conversation=listing.suggest)
    async def resume(self, interaction: Interaction, conversation: str | None = None) -> None:
        await (self._resume(interaction, conversation) if conversation else self.list_to_resume(interaction, 0))

    @action("resumable")
    async def list_to_resume(self, interaction: Interaction, page: int) -> None:
        caller, responder = self.open(interaction)
        found, page, pages = await self.app.history(caller.id).page(caller.channel_id, page, MAX_OPTIONS)
        prompt = _("Which conversation would you like to pick up?") if found else _("You have no conversations yet.")
        await responder.replace(
            prompt + listing.page_of(page, pages),
            menu(_("Choose a conversation"), listing.options(found), "resume-chosen"),
            *pager(page, page + 1 < pages, "resumable"),
        )

    @action("resume-chosen")
    async def resume_chosen(self, interaction: Interaction) -> None:
        await self.resume_by_id(interaction, int(chosen(interaction)[0]))

    @action("resume")
    async def resume_by_id(self, interaction: Interaction, conversation_id: int, consented: int = 0) -> None:
        await self._resume(interaction, conversation_id, bool(consented))

    async def _resume(self, interaction: Interaction, which: int | str, consented: bool = False) -> None:
        caller, responder = self.open(interaction)
        source = await self.app.history(caller.id).find(which)
        try:
            resumed = await self.app.manager.resume(caller, source, consented=consented)
        except NeedsConsent:
            warning = _(
                "It began elsewhere. If you continue a copy here, people here will see answers that draw on it."
            )
            await responder.replace(
                f"{listing.heading(source)}\n{warning}",
                button(_("Confirm"), "resume", source.id, 1, style=discord.ButtonStyle.primary),
                button(_("Cancel"), "resumable", 0),
            )
            return
        heading = listing.heading(resumed.conversation)
        lines = [
            _("Continuing a copy here: {title}", title=heading)
            if resumed.is_copy
            else _("Resumed {title}", title=heading)
        ]
        for message in resumed.last_turn:
            speaker = listing.speaker(resumed.conversation, message)
            lines.append(f"> **{speaker}:** {plain(clip(message.text, EXCERPT_LENGTH))}")
        await responder.replace("\n".join(lines))
