"""The ways to ask: a message, an edit to one, /chat, and Ask Parlour."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import discord
from cachetools import TTLCache
from discord import app_commands

from parlour import i18n
from parlour.characters.names import called_by_name
from parlour.config import Agent
from parlour.conversations.question import Question, Quote
from parlour.conversations.turns.opening import Opening
from parlour.conversations.turns.turn import OpenScreen, Screen
from parlour.discord import permissions
from parlour.discord.answers.desk_buttons import desk_buttons
from parlour.discord.answers.outlets import ChannelOutlet, Outlet, TokenOutlet
from parlour.discord.answers.posts import Posts
from parlour.discord.answers.render import Control, Part, quotation
from parlour.discord.answers.streaming import AnswerScreen
from parlour.discord.authorship import character_webhook, is_addressed, is_spoken
from parlour.discord.callers import caller_of_message
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS
from parlour.discord.helpdesk.desk_message import DeskMessage
from parlour.discord.helpdesk.reception import Reception
from parlour.discord.reading import is_blank, read_attachment, read_question, read_quote, with_names
from parlour.discord.ui.actions import Cog, Interaction, action, custom_id, submitted
from parlour.discord.ui.responder import Responder, explain
from parlour.errors import BusyError, NotFoundError, RefusedError
from parlour.i18n import N_, _
from parlour.policy.caller import Caller

QUIET_SECONDS = 60  # before the same refusal is repeated to the same member
HINT_SECONDS = 86_400
MAX_BACKLOG = 1000  # of requests to Discord; past it a refusal would only lengthen the queue
REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class _Heard:
    """A message that is for the bot."""

    caller: Caller
    is_addressed: bool
    may: discord.Permissions | None = None
    """What the bot is allowed in a server's channel."""
    called: Agent | None = None
    at_desk: DeskMessage | None = None


class Chat(Cog):
    """Turns messages and commands into questions."""

    def __init__(self, bot: Client) -> None:
        super().__init__(bot)
        self._refused: TTLCache[tuple[int, str], bool] = TTLCache(REMEMBERED, QUIET_SECONDS)
        self._hinted: TTLCache[int, bool] = TTLCache(REMEMBERED, HINT_SECONDS)
        self._quotes: TTLCache[int, Quote] = TTLCache(REMEMBERED, 3600)
        self._reception = Reception(bot)
        bot.tree.add_command(app_commands.ContextMenu(name="Ask Parlour", callback=self.ask_about))

    @Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        if is_spoken(message):
            await self._handle(message, self.app.queue.ask)

    @Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        message = event.message
        # A link preview arrives as an edit with no time.
        if message.edited_at and not (message.author.bot or message.webhook_id):
            await self._handle(message, self.app.revisions.edit, is_edit=True)

    @Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._withdraw(event.channel_id, event.message_id)

    @Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await asyncio.gather(*(self._withdraw(event.channel_id, message_id) for message_id in event.message_ids))

    async def _withdraw(self, channel_id: int, message_id: int) -> None:
        """A thread that was named after the question would go on showing it, to members and to the model."""
        titles = await self.app.queue.withdraw(message_id)
        thread = self.bot.get_channel(message_id) or self.bot.get_channel(channel_id)  # it may have begun the thread
        if isinstance(thread, discord.Thread) and thread.owner_id == thread.guild.me.id and thread.name in titles:
            i18n.locale.set(thread.guild.preferred_locale.value)
            with suppress(*FAULTS):
                await thread.edit(name=_("Chat with {agent}", agent=thread.guild.me.display_name))

    async def _handle(
        self,
        message: discord.Message,
        ask: Callable[[Caller, Question, OpenScreen], Awaitable[None]],
        is_edit: bool = False,
    ) -> None:
        if message.guild:
            heard = await self._hear(message, message.guild, is_edit)
        elif isinstance(message.channel, discord.DMChannel):
            heard = _Heard(caller_of_message(self.bot, message), is_addressed=True)
        else:
            return  # from a server that the bot has just left
        if not heard:
            return
        caller = heard.caller
        at_desk = heard.at_desk
        if at_desk and at_desk.is_new:
            ask = self.app.queue.ask
            is_edit = False
        reply_to = None if at_desk and at_desk.is_outside_thread else message.id
        outlet = ChannelOutlet(self.bot, caller.channel_id, reply_to, heard.may)
        if is_edit or not reply_to:
            outlet.start_over()
        question = self._question_in(message, heard)
        # A mention is part of the text, so a message that has one is never empty.
        is_hidden = message.guild and not (self.bot.intents.message_content or message.content) and is_blank(question)
        try:
            if is_hidden:
                if not is_edit:
                    await self._hint(caller, outlet, is_pinged=self.bot.user in message.mentions)
            elif heard.is_addressed or not is_blank(question):
                await self._ask_while_typing(partial(ask, caller, question), question, outlet)
        except Exception as error:
            await self._refuse(caller, outlet, error, desk_buttons() if at_desk and at_desk.post else ())
            if at_desk and at_desk.post and isinstance(error, BusyError) and not is_edit:
                await self._reception.hand_over_unanswered(caller, at_desk.post)

    async def _hear(self, message: discord.Message, guild: discord.Guild, is_edit: bool) -> _Heard | None:
        """None unless this message in a server is for the bot, and the bot may answer there."""
        addressed = is_addressed(message, self.bot)
        at_desk = None
        if (await self.app.servers.get(guild.id)).settings.desks:
            at_desk = await self._reception.receive(message, self._summons(guild), addressed=addressed, is_edit=is_edit)
        if at_desk and not at_desk.is_for_bot:
            return None
        if not (at_desk or addressed or self.bot.intents.message_content):
            return None
        if isinstance(message.channel, discord.PartialMessageable):
            message.channel = await guild.fetch_channel(message.channel.id)  # type: ignore[assignment]  # archived thread
        caller = caller_of_message(self.bot, message)
        i18n.locale.set(guild.preferred_locale.value)
        called = None if at_desk else await self._called(caller, message)  # a help desk has its one agent
        addressed = addressed or called is not None
        if not await self.app.servers.listens(caller, addressed=addressed or bool(at_desk)):
            return None
        may = message.channel.permissions_for(guild.me)
        if not await self._may_answer(caller, may):
            return None
        return _Heard(caller, addressed, may, called, at_desk)

    def _question_in(self, message: discord.Message, heard: _Heard) -> Question:
        question = read_question(message, self._summons(message.guild))
        if heard.at_desk:
            return heard.at_desk.complete(question, can_read=self.bot.intents.message_content)
        if heard.called:
            return replace(question, agent=heard.called.id)
        return question

    async def _ask_while_typing(
        self, ask: Callable[[OpenScreen], Awaitable[None]], question: Question, outlet: ChannelOutlet
    ) -> None:
        """The screen opens only once the question's files and links are read, which can take many seconds."""
        if not question.takes_reading:
            return await ask(partial(self._open_screen, outlet, ""))
        typing = asyncio.create_task(outlet.type_unless_quick(self.bot.pacer))

        def open_screen(opening: Opening) -> Screen:
            typing.cancel()
            return self._open_screen(outlet, "", opening)

        try:
            await ask(open_screen)
        finally:
            typing.cancel()

    async def _called(self, caller: Caller, message: discord.Message) -> Agent | None:
        """The character whose post the message replies to, or else an agent that it calls by name."""
        replied_to = message.reference and message.reference.resolved
        if isinstance(replied_to, discord.Message) and (webhook_id := character_webhook(replied_to, self.bot)):
            home_id = caller.parent_id or caller.channel_id
            return await self.bot.webhooks.agent_of(webhook_id, home_id, caller.guild_id or 0)
        agents = await self.app.servers.agents_called_by_name(caller)
        return called_by_name(message.content, agents) if agents else None

    def _summons(self, guild: discord.Guild | None) -> list[str]:
        assert self.bot.user
        role = [guild.self_role.mention] if guild and guild.self_role else []
        return [self.bot.user.mention, f"<@!{self.bot.user.id}>", *role]

    async def _may_answer(self, caller: Caller, may: discord.Permissions) -> bool:
        """An answer that nobody could see is not worth paying for."""
        needed = "send_messages_in_threads" if caller.parent_id else "send_messages"
        if getattr(may, needed):
            return True
        lacking = permissions.missing(may, needed)
        if self._is_news(caller.channel_id, lacking):
            await self.bot.platform.tell_admins(
                caller.guild_id or 0,
                lambda: _(
                    "I cannot answer in {channel} without {permissions}.",
                    channel=f"<#{caller.channel_id}>",
                    permissions=lacking,
                ),
            )
        return False

    async def _hint(self, caller: Caller, outlet: ChannelOutlet, is_pinged: bool) -> None:
        """A reply with its ping off may not be meant for the bot, so that gets one hint a day."""
        if is_pinged:
            text = _("Discord hid that message from me. Type a mention of me in it, or use /chat.")
            await self._refuse(caller, outlet, RefusedError(text))
        elif caller.id not in self._hinted:
            self._hinted[caller.id] = True
            text = _("Discord hid that message from me. Mention me in it, or keep the reply's @ ping on, or use /chat.")
            await outlet.send(0, Part(text))

    async def _refuse(
        self, caller: Caller, outlet: ChannelOutlet, error: Exception, controls: tuple[Control, ...] = ()
    ) -> None:
        text = explain(error)
        is_repeat = isinstance(error, RefusedError) and not self._is_news(caller.id, text)
        if not is_repeat and len(self.bot.pacer.waiting) < MAX_BACKLOG:
            outlet.start_over()
            with suppress(*FAULTS):
                await Posts(self.bot.pacer, outlet, self.app.post_log, None, []).insist([Part(text, controls)])

    def _is_news(self, listener: int, text: str) -> bool:
        is_news = (listener, text) not in self._refused
        self._refused.setdefault((listener, text), True)
        return is_news

    def _open_screen(self, outlet: Outlet, heading: str, opening: Opening) -> AnswerScreen:
        if opening.thread_title:
            thread = self.bot.get_channel(opening.caller.channel_id)
            if isinstance(thread, discord.Thread) and _is_to_be_renamed(thread, opening.thread_title):
                self.app.tasks.start(thread.edit(name=opening.thread_title))
        return AnswerScreen(self.bot, outlet, opening, heading)

    @app_commands.command(description=N_("Ask a question here, even where the bot has not been invited"))
    @app_commands.describe(message=N_("What to ask"), file=N_("An image, a document or a recording"))
    async def chat(self, interaction: Interaction, message: str, file: discord.Attachment | None = None) -> None:
        caller, responder = self.open(interaction)
        resolved = dict(interaction.data or {}).get("resolved", {}).get("users", {})  # type: ignore[attr-defined]
        people = {int(key): user.get("global_name") or user["username"] for key, user in resolved.items()}
        text = with_names(message.strip(), reader=interaction.user, people=people)
        question = Question(text, uploads=(read_attachment(file),) if file else ())
        # In a server without the app, Discord hides its answers from others unless the member may Use External Apps.
        is_aside = bool(caller.guild_id and not caller.with_bot and not interaction.permissions.use_external_apps)
        outlet = TokenOutlet(responder, public=not is_aside)

        ask = self.app.queue.ask_aside if is_aside else self.app.queue.ask
        await ask(caller, question, partial(self._open_screen, outlet, quotation(text)))

    async def ask_about(self, interaction: Interaction, message: discord.Message) -> None:
        # Discord shows the bot this message only now, so it is kept until the form comes back.
        self._quotes[interaction.id] = read_quote(message, interaction.user)
        field = discord.ui.TextInput[discord.ui.Modal](
            custom_id="question", style=discord.TextStyle.long, required=False, placeholder=_("Explain this message.")
        )
        label = discord.ui.Label[discord.ui.Modal](text=_("What would you like to know?"), component=field)
        await Responder.of(interaction).ask("Ask Parlour", custom_id("about", interaction.id), label)

    @action("about")
    async def answer_about(self, interaction: Interaction, form_id: int) -> None:
        caller, responder = self.open(interaction)
        if not (quote := self._quotes.pop(form_id, None)):
            raise NotFoundError(_("That form is out of date. Open Ask Parlour again."))
        text = (submitted(interaction).get("question") or "").strip() or _("Explain this message.")
        outlet = TokenOutlet(responder, public=False)
        await self.app.queue.ask_aside(caller, Question(text, quote=quote), partial(self._open_screen, outlet, ""))


def _is_to_be_renamed(thread: discord.Thread, title: str) -> bool:
    """A member's own thread, such as a forum post, keeps the name that they gave it."""
    return thread.owner_id == thread.guild.me.id and thread.name != title
