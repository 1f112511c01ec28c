"""Inside a help post: Solved, Ask a human, adding it to the documents, and its deletion."""

import asyncio
from contextlib import suppress

import discord

from parlour.discord.client import Client
from parlour.discord.cogs.admin.inputs import labelled, text_input
from parlour.discord.faults import FAULTS
from parlour.discord.helpdesk import needs
from parlour.discord.helpdesk.catching_up import catch_up
from parlour.discord.helpdesk.ping import Pinger
from parlour.discord.markdown import clip
from parlour.discord.talk.history import read_history
from parlour.discord.ui.actions import Cog, Interaction, action, button, submitted
from parlour.discord.ui.responder import Item, plain
from parlour.errors import InputError, ToolError
from parlour.helpdesk.solutions import Reply, Solution
from parlour.i18n import _
from parlour.storage.helpdesk.help_posts import Post, Solver

TITLE_LENGTH = 100
TEXT_LENGTH = 4000  # the most that a form's field holds
DRAFTED_MESSAGES = 100
READING_SECONDS = 1.0  # a form must be the first response to a press


class HelpPosts(Cog):
    """The buttons of a help post, and the events that concern one."""

    def __init__(self, bot: Client) -> None:
        super().__init__(bot)
        self._pinger = Pinger(bot)
        self._starting = asyncio.Lock()

    @action("desk.human")
    async def ask_human(self, interaction: Interaction) -> None:
        caller, responder = self.open(interaction)
        is_news = await self.app.desks.ask_human(caller)
        if not await self._pinger.announce(caller.channel_id):
            await responder.say(_("Discord would not take my message to the staff. Please press again in a minute."))
        elif is_news:
            responder.acknowledge()
        else:
            await responder.say(_("A person has already been asked for. Please wait for their reply."))

    @Cog.listener()
    async def on_hand_over(self, post_id: int) -> None:
        async with self.app.running.lanes.of_thread(post_id).hold():
            pass  # the answer that hands over is shown first
        await self._pinger.announce(post_id)

    @action("desk.solved")
    async def solve(self, interaction: Interaction) -> None:
        caller, responder = self.open(interaction)
        if not await self.app.desks.solve(caller):
            await responder.say(_("This post is already solved."), _add_button())
            return
        try:
            await responder.say(
                _("✅ {name} marked this as solved.", name=plain(caller.name)), _add_button(), public=True
            )
        finally:
            await self._tag_as_solved(interaction)

    async def _tag_as_solved(self, interaction: Interaction) -> None:
        thread = interaction.channel
        if not (isinstance(thread, discord.Thread) and isinstance(thread.parent, discord.ForumChannel)):
            return
        tag = needs.solved_tag(thread.parent)
        tags = thread.applied_tags
        if tag and tag not in tags and len(tags) < needs.MAX_TAGS and interaction.app_permissions.manage_threads:
            with suppress(*FAULTS):
                await thread.edit(applied_tags=[*tags, tag], archived=False)

    @action("desk.add")
    async def offer_solution(self, interaction: Interaction) -> None:
        caller, responder = self.open(interaction)
        post = await self.app.desks.solved_post_for_staff(caller)
        hint = _("Clear the text to delete it from the documents.")
        solution = await self.app.solutions.saved(post)
        if not solution:
            said = await self._said_by_people(interaction, post)
            solution = await self.app.solutions.draft(post, caller.channel_name or "", said)
            hint = _("Keep what answers the question. Take out anything personal.")
            if post.solved_by == Solver.PEOPLE and all(reply.id == post.id for reply in said):
                hint = _("I could not read any reply by a person. Write the answer here.")
            elif len(solution.text) > TEXT_LENGTH:
                hint = _("The post was too long, so its end is missing. Keep what answers the question.")
        title = text_input("title", clip(solution.title, TITLE_LENGTH), TITLE_LENGTH, required=True)
        text = text_input("text", solution.text[:TEXT_LENGTH], TEXT_LENGTH)
        await responder.ask(
            _("Add to documents"), "desk.save", labelled(_("Title"), title), labelled(_("Text"), text, hint)
        )

    async def _said_by_people(self, interaction: Interaction, post: Post) -> list[Reply]:
        """The post's latest messages, oldest first. There are none if they cannot be read in time."""
        thread = interaction.channel
        if post.solved_by == Solver.BOT or not isinstance(thread, discord.Thread):
            return []
        try:
            async with asyncio.timeout(READING_SECONDS):
                messages, _has_older = await read_history(self.bot, thread, DRAFTED_MESSAGES)
        except (TimeoutError, ToolError):
            return []
        return [Reply(said.id, said.author_id, said.at, said.text) for said in messages if not said.is_own]

    @action("desk.save")
    async def save_solution(self, interaction: Interaction) -> None:
        caller, responder = self.open(interaction)
        post = await self.app.desks.solved_post_for_staff(caller)
        fields = submitted(interaction)
        solution = Solution((fields.get("title") or "").strip(), (fields.get("text") or "").strip())
        if not solution.text:
            await self.app.solutions.delete(post)
            await responder.say(_("This post is not in the desk's documents any more."))
            return
        if not solution.title:
            solution = Solution(caller.channel_name or str(post.id), solution.text)
        try:
            await self.app.solutions.save(post, solution)
        except InputError as error:
            raise InputError(_("This post was not added. {cause}", cause=error)) from None
        await responder.say(_("Added. This desk now searches it, and cites it with a link to this post."))

    @Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await self.app.solutions.forget_post(event.thread_id)

    @Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._messages_deleted(event.guild_id, event.channel_id, {event.message_id})

    @Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._messages_deleted(event.guild_id, event.channel_id, event.message_ids)

    async def _messages_deleted(self, guild_id: int | None, channel_id: int, message_ids: set[int]) -> None:
        """A poster often cannot delete their whole post, only its first message. That has the post's id."""
        if not guild_id:
            return
        if channel_id not in await self.app.desks.of_server(guild_id):
            message_ids = message_ids & {channel_id}
        for message_id in message_ids:
            if post := await self.app.desks.post(message_id):
                await self.app.solutions.delete(post)

    @Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        if isinstance(channel, needs.DeskChannel):
            await self.app.solutions.forget_desk(channel.guild.id, channel.id)

    @Cog.listener()
    async def on_guild_available(self, guild: discord.Guild) -> None:
        self.app.tasks.start(self._catch_up(guild))

    @Cog.listener()
    async def on_database_return(self, _since: float) -> None:
        for guild in self.bot.guilds:
            await self.on_guild_available(guild)

    async def _catch_up(self, guild: discord.Guild) -> None:
        async with self._starting:  # one server at a time, so that a start does not flood the database
            has_desks = await self.app.desks.of_server(guild.id)
        if has_desks:
            await catch_up(self.bot, self._pinger, guild)


def _add_button() -> Item:
    return button(_("Add to documents"), "desk.add")
