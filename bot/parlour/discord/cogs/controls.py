"""The buttons on an answer."""

from contextlib import suppress

import discord

from parlour.conversations.turns.opening import Opening
from parlour.conversations.turns.revisions import NeedsConfirmation
from parlour.discord.answers.desk_buttons import desk_buttons_for
from parlour.discord.answers.outlets import ChannelOutlet, Outlet, TokenOutlet
from parlour.discord.answers.recovery import repair_pressed
from parlour.discord.answers.render import Control, after_answer, buttons, heading_of
from parlour.discord.answers.streaming import AnswerScreen
from parlour.discord.faults import FAULTS
from parlour.discord.ui.actions import Cog, Interaction, action
from parlour.discord.ui.responder import Responder, view
from parlour.errors import RefusedError
from parlour.i18n import _


class Controls(Cog):
    """Stop, Confirm, Cancel, Retry and Continue."""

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

        def open_screen(opening: Opening) -> AnswerScreen:
            responder.acknowledge()
            outlet = self._outlet(interaction)
            posts = opening.posts
            if isinstance(outlet, TokenOutlet):
                posts = [_pressed(interaction).id]
                self.app.tasks.start(self._delete_other_parts(opening, posts[0]))
            heading = heading_of(opening.conversation, opening.replaces[0].question)
            return AnswerScreen(self.bot, outlet, opening, heading, posts)

        try:
            await self.app.revisions.retry(caller, question_id, open_screen, confirmed=confirmed)
        except NeedsConfirmation as needed:
            label = _("Confirm: may run {tools} again", tools=", ".join(needed.tools))
            confirm = Control(label, ("retry", question_id, needed.attempt), discord.ButtonStyle.danger)
            await responder.edit(view=view(*buttons([confirm, Control(_("Cancel"), ("keep", question_id))])))

    @action("keep")
    async def keep(self, interaction: Interaction, question_id: int) -> None:
        caller, responder = self.open(interaction)
        past = await self.app.revisions.own_turn(caller, question_id)
        controls = await desk_buttons_for(self.bot, past.conversation) + after_answer(question_id, is_cut=past.is_cut)
        await responder.edit(view=view(*buttons(controls)))

    @action("continue")
    async def continue_answer(self, interaction: Interaction, question_id: int) -> None:
        caller, responder = self.open(interaction)
        has_moved_buttons = False

        def open_screen(opening: Opening) -> AnswerScreen:
            nonlocal has_moved_buttons
            has_moved_buttons = True
            self.app.tasks.start(pressed_outlet.edit_controls(_pressed(interaction).id, ()))
            return AnswerScreen(self.bot, self._outlet(interaction), opening)

        pressed_outlet = TokenOutlet(responder, public=not _pressed(interaction).flags.ephemeral)
        try:
            await self.app.revisions.continue_answer(caller, question_id, open_screen)
        except RefusedError:
            if has_moved_buttons:
                with suppress(*FAULTS):
                    await pressed_outlet.edit_controls(_pressed(interaction).id, after_answer(question_id, is_cut=True))
            raise

    def _outlet(self, interaction: Interaction) -> Outlet:
        """The same kind as the answer whose button was pressed."""
        pressed = _pressed(interaction)
        if pressed.flags.ephemeral or pressed.webhook_id or pressed.interaction_metadata:
            return TokenOutlet(Responder.of(interaction), public=not pressed.flags.ephemeral)
        may = interaction.app_permissions if interaction.guild_id else None
        outlet = ChannelOutlet(self.bot, pressed.channel.id, pressed.id, may)
        outlet.start_afresh()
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


def _pressed(interaction: Interaction) -> discord.Message:
    assert interaction.message, "a button is on a message"
    return interaction.message
