"""The buttons on an answer."""

from contextlib import suppress

import discord

from parlour.conversations.turns.queue import NeedsConfirmation
from parlour.conversations.turns.turn import Turn
from parlour.discord.answers.outlets import ChannelOutlet, Outlet, TokenOutlet
from parlour.discord.answers.posts import FAULTS
from parlour.discord.answers.render import Control, after_answer, buttons, heading_of
from parlour.discord.answers.streaming import stream
from parlour.discord.ui.actions import Cog, Interaction, action
from parlour.discord.ui.responder import Responder, view
from parlour.i18n import _


class Controls(Cog):
    @action("stop")
    async def stop(self, interaction: Interaction, question_id: int) -> None:
        manager, caller, responder = self.open(interaction)
        manager.stop(caller, question_id)
        responder.acknowledge()

    @action("decide")
    async def decide(self, interaction: Interaction, question_id: int, number: int, approved: int) -> None:
        manager, caller, responder = self.open(interaction)
        manager.decide(caller, question_id, number, bool(approved))
        responder.acknowledge()

    @action("retry")
    async def retry(self, interaction: Interaction, question_id: int, confirmed: int = 0) -> None:
        manager, caller, responder = self.open(interaction)

        async def show(turn: Turn) -> None:
            responder.acknowledge()
            outlet, posts = self._outlet(interaction), turn.opening.posts
            if isinstance(outlet, TokenOutlet) and interaction.message:
                posts = [interaction.message.id]
                self.bot.service.tasks.start(self._remove(turn, set(turn.opening.posts) - set(posts)))
            heading = heading_of(turn.opening.conversation, turn.opening.history[-1])
            await stream(turn, self.bot.pacer, outlet, posts, heading)

        try:
            await manager.retry(caller, question_id, show, confirmed=bool(confirmed))
        except NeedsConfirmation as needed:
            label = _("Confirm: may run {tools} again", tools=", ".join(needed.tools))
            confirm = Control(label, ("retry", question_id, 1), discord.ButtonStyle.danger)
            await responder.edit(view=view(*buttons([confirm, Control(_("Cancel"), ("keep", question_id))])))

    @action("keep")
    async def keep(self, interaction: Interaction, question_id: int) -> None:
        manager, caller, responder = self.open(interaction)
        past = await manager.own_turn(caller, question_id)
        await responder.edit(view=view(*buttons(after_answer(question_id, is_cut=past.is_cut))))

    @action("continue")
    async def carry_on(self, interaction: Interaction, question_id: int) -> None:
        manager, caller, responder = self.open(interaction)

        async def show(turn: Turn) -> None:
            self.bot.service.tasks.start(responder.edit(view=None))  # the buttons move on to the new message
            await stream(turn, self.bot.pacer, self._outlet(interaction))
            if turn.is_withheld:
                with suppress(*FAULTS):
                    await responder.edit(view=view(*buttons(after_answer(question_id, is_cut=True))))

        await manager.carry_on(caller, question_id, show)

    def _outlet(self, interaction: Interaction) -> Outlet:
        """The same kind as the answer whose button was pressed."""
        responder, pressed = Responder.of(interaction), interaction.message
        assert pressed
        if pressed.flags.ephemeral or pressed.webhook_id or pressed.interaction_metadata:
            return TokenOutlet(responder, public=not pressed.flags.ephemeral)
        may = interaction.app_permissions if interaction.guild_id else None
        outlet = ChannelOutlet(self.bot, pressed.channel.id, pressed.id, may)
        outlet.start_afresh()
        return outlet

    async def _remove(self, turn: Turn, post_ids: set[int]) -> None:
        """A button's token reaches only its own message, so the new answer starts there and earlier parts go."""
        await turn.stored()
        for post_id in () if turn.is_withheld else post_ids:
            turn.unposted(post_id)
            with suppress(*FAULTS):
                await (TokenOutlet.of(post_id) or ChannelOutlet(self.bot, turn.caller.channel_id, None)).delete(post_id)
