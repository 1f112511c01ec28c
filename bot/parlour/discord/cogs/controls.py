"""The buttons on an answer."""

from contextlib import suppress
from functools import partial

import discord
from cachetools import TTLCache

from parlour.config import Agent
from parlour.conversations.turns.opening import Opening
from parlour.conversations.turns.revisions import NeedsConfirmation
from parlour.discord.answers import agent_menu
from parlour.discord.answers.desk_buttons import desk_buttons_for
from parlour.discord.answers.outlets import ChannelOutlet, Outlet, TokenOutlet
from parlour.discord.answers.recovery import repair_pressed
from parlour.discord.answers.render import Control, after_answer, buttons, buttons_of, heading_of, undo_controls
from parlour.discord.answers.streaming import AnswerScreen
from parlour.discord.authorship import character_webhook
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS
from parlour.discord.ui.actions import Cog, Interaction, action, chosen
from parlour.discord.ui.responder import Responder, plain, view
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _

OPEN_MENUS = 1000
MENU_SECONDS = 300  # a token lasts 15 minutes, and the new answer needs the rest


class Controls(Cog):
    """Stop, Confirm, Cancel, Retry, Continue and Another agent."""

    def __init__(self, bot: Client) -> None:
        super().__init__(bot)
        self._presses: TTLCache[int, Interaction] = TTLCache(OPEN_MENUS, MENU_SECONDS)

    @action("stop")
    async def stop(self, interaction: Interaction, question_id: int) -> None:
        caller, responder = self.open(interaction)
        pressed = _pressed(interaction)
        # After a kill, an ephemeral answer is out of reach until its Stop is pressed.
        if not self.app.running.get(question_id) and (dead := await self.app.recovery.get(question_id)):
            await repair_pressed(self.bot, dead, TokenOutlet(responder, public=not pressed.flags.ephemeral), pressed)
        else:
            self.app.running.press_stop(caller, question_id)
            responder.acknowledge()

    @action("decide")
    async def decide(self, interaction: Interaction, question_id: int, number: int, approved: int) -> None:
        caller, responder = self.open(interaction)
        self.app.running.decide(caller, question_id, number, bool(approved))
        responder.acknowledge()

    @action("retry")
    async def retry(self, interaction: Interaction, question_id: int, confirmed: int = 0) -> None:
        caller, responder = self.open(interaction)
        open_screen = partial(self._screen_in_place, interaction)
        try:
            await self.app.revisions.retry(caller, question_id, open_screen, confirmed=confirmed)
        except NeedsConfirmation as needed:
            label = _("Confirm: may run {tools} again", tools=", ".join(needed.tools))
            confirm = Control(label, ("retry", question_id, needed.attempt), discord.ButtonStyle.danger)
            controls = (confirm, Control(_("Cancel"), ("keep", question_id)), *undo_controls(_pressed(interaction)))
            await responder.edit(view=view(*buttons(controls)))

    @action("keep")
    async def keep(self, interaction: Interaction, question_id: int) -> None:
        caller, responder = self.open(interaction)
        past = await self.app.revisions.own_turn(caller, question_id)
        others: list[Agent] = []
        with suppress(RefusedError):
            others = await self.app.revisions.other_agents(caller, question_id)
        at_desk = await desk_buttons_for(self.bot, past.conversation)
        controls = at_desk + after_answer(
            question_id, is_cut=past.is_cut, has_other_agents=bool(others and not at_desk)
        )
        await responder.edit(view=view(*buttons(controls + undo_controls(_pressed(interaction)))))

    @action("others")
    async def offer_others(self, interaction: Interaction, question_id: int) -> None:
        caller, responder = self.open(interaction)
        agents = await self.app.revisions.other_agents(caller, question_id)
        press_id = 0
        if self._needs_token(_pressed(interaction)):
            press_id = interaction.id
            self._presses[press_id] = interaction
            # The token reaches the answer only if its first response is an update of the answer.
            await responder.edit(view=view(*buttons_of(_pressed(interaction))))
        await responder.say("", agent_menu.page_of(agents, 0, question_id, press_id))

    @action("other")
    async def ask_another(self, interaction: Interaction, question_id: int, press_id: int) -> None:
        """`press_id` names the press of Another agent, if only its token can edit the answer."""
        caller, responder = self.open(interaction)
        choice = agent_menu.choice(chosen(interaction)[0])
        if isinstance(choice, int):
            agents = await self.app.revisions.other_agents(caller, question_id)
            await responder.edit(view=view(agent_menu.page_of(agents, choice, question_id, press_id)))
            return
        press = self._presses.get(press_id)
        if press_id and not press:
            raise NotFoundError(_("That menu is out of date. Press Another agent again."))

        def open_screen(opening: Opening) -> AnswerScreen:
            self.app.tasks.start(_close_menu(responder, opening))
            if press:
                return self._screen_in_place(press, opening)
            question = opening.replaces[0].question
            outlet = self._channel_outlet(interaction, question.event_id)
            return AnswerScreen(self.bot, outlet, opening, heading_of(opening.conversation, question))

        await self.app.revisions.ask_another(caller, question_id, choice, open_screen)

    @action("continue")
    async def continue_answer(self, interaction: Interaction, question_id: int) -> None:
        caller, responder = self.open(interaction)
        has_moved_buttons = False

        def open_screen(opening: Opening) -> AnswerScreen:
            nonlocal has_moved_buttons
            has_moved_buttons = True
            kept = undo_controls(_pressed(interaction))
            self.app.tasks.start(pressed_outlet.edit_controls(_pressed(interaction).id, kept))
            return AnswerScreen(self.bot, self._outlet(interaction, _pressed(interaction).id), opening)

        pressed_outlet = TokenOutlet(responder, public=not _pressed(interaction).flags.ephemeral)
        try:
            await self.app.revisions.continue_answer(caller, question_id, open_screen)
        except RefusedError:
            if has_moved_buttons:
                with suppress(*FAULTS):
                    await responder.edit(view=view(*buttons_of(_pressed(interaction))))
            raise

    def _screen_in_place(self, interaction: Interaction, opening: Opening) -> AnswerScreen:
        """For an answer that replaces the one whose control was used."""
        Responder.of(interaction).acknowledge()
        outlet = self._outlet(interaction, opening.replaces[0].question.event_id)
        posts = opening.posts
        if isinstance(outlet, TokenOutlet):
            posts = [_pressed(interaction).id]
            self.app.tasks.start(self._delete_other_parts(opening, posts[0]))
        heading = heading_of(opening.conversation, opening.replaces[0].question)
        return AnswerScreen(self.bot, outlet, opening, heading, posts)

    def _outlet(self, interaction: Interaction, reply_to: int | None) -> Outlet:
        """The same kind as the answer whose button was pressed."""
        pressed = _pressed(interaction)
        if self._needs_token(pressed):
            return TokenOutlet(Responder.of(interaction), public=not pressed.flags.ephemeral)
        return self._channel_outlet(interaction, reply_to)

    def _needs_token(self, answer: discord.Message) -> bool:
        """Whether it is the response to an interaction, which the bot may not be able to edit by itself."""
        is_response = answer.webhook_id and not character_webhook(answer, self.bot)
        return bool(answer.flags.ephemeral or is_response or answer.interaction_metadata)

    def _channel_outlet(self, interaction: Interaction, reply_to: int | None) -> ChannelOutlet:
        may = interaction.app_permissions if interaction.guild_id else None
        outlet = ChannelOutlet(self.bot, _pressed(interaction).channel.id, reply_to, may)
        outlet.start_over()
        return outlet

    async def _delete_other_parts(self, opening: Opening, kept_id: int) -> None:
        """A button's token reaches only its own message, so the new answer starts there."""
        turn = self.app.running.get(opening.question_id)
        if turn:
            await turn.until_stored()
        if not (turn and turn.ended) or turn.ended.is_withheld:
            return
        for post_id in set(opening.posts) - {kept_id}:
            self.app.post_log.remove(post_id)
            outlet = TokenOutlet.of(post_id) or ChannelOutlet(self.bot, opening.caller.channel_id, None)
            with suppress(*FAULTS):
                await outlet.delete(post_id)


async def _close_menu(responder: Responder, opening: Opening) -> None:
    with suppress(*FAULTS):
        await responder.replace(_("**{agent}** answers instead.", agent=plain(opening.agent.shown_name)))


def _pressed(interaction: Interaction) -> discord.Message:
    assert interaction.message, "a button is on a message"
    return interaction.message
