"""After a kill: finishes showing the answers that were stored, and marks the others as interrupted."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import discord

from parlour import i18n
from parlour.conversations.turns import context
from parlour.conversations.turns.context import PastTurn
from parlour.discord.answers import render
from parlour.discord.answers.outlets import ChannelOutlet, Outlet, TokenOutlet
from parlour.discord.answers.posts import FAULTS, Posts
from parlour.discord.ui.actions import Cog, Interaction, action
from parlour.discord.ui.responder import Responder
from parlour.i18n import _
from parlour.storage import ledger, members, turns
from parlour.storage.messages import Status, Stored

if TYPE_CHECKING:
    from parlour.discord.bot import Bot

SEARCHED_MESSAGES = 100
ENDING_CHARACTERS = 200


@dataclass(frozen=True)
class DeadTurn:
    past: PastTurn
    began_at: float

    @property
    def id(self) -> int:
        return self.past.question.id

    @property
    def answer(self) -> Stored | None:
        """Its own if it got that far, else the one that a Retry was to replace."""
        last = self.past.attempts[-1] if self.past.attempts else None
        return last if last and last.role == "assistant" and not last.calls else None

    @property
    def heading(self) -> str:
        heading = render.heading_of(self.past.conversation, self.past.question)
        return heading and f"{heading}\n"


class Recovery(Cog):
    def __init__(self, bot: "Bot") -> None:
        super().__init__(bot)
        self._began_at: dict[int, float] = {}
        self._stop_running = bot.actions["stop"]

    async def cog_load(self) -> None:
        """Runs before any event arrives, so every open turn on this process's shards is a dead one."""
        await super().cog_load()
        service = self.bot.service
        await service.database.write(ledger.release, shards=list(self.bot.directory.shard_ids))
        for question_id, began_at in (await service.database.read(turns.still_open)).items():
            past = await service.database.read(context.past_turn, question_id)
            if past and self.bot.holds(past.conversation.guild_id):
                self._began_at[question_id] = began_at
                service.tasks.start(self._recover(DeadTurn(past, began_at)))

    @action("stop")
    async def stop(self, interaction: Interaction, question_id: int) -> None:
        """An ephemeral answer, or one where the bot is no member, is out of reach until its Stop is pressed."""
        service, pressed = self.bot.service, interaction.message
        is_dead = question_id in self._began_at and question_id not in service.turns
        past = await service.database.read(context.past_turn, question_id) if is_dead else None
        if past and pressed:
            outlet = TokenOutlet(Responder.of(interaction), public=not pressed.flags.ephemeral)
            await self._mend_pressed(DeadTurn(past, self._began_at[question_id]), outlet, pressed)
        else:
            await self._stop_running.run(interaction, str(question_id))

    async def _mend_pressed(self, dead: DeadTurn, outlet: TokenOutlet, pressed: discord.Message) -> None:
        """A button's token reaches only its own message, so the parts before that one stay as they are."""
        wanted = _whole(dead, dead.answer, outlet) if dead.answer else _interrupted(dead, pressed.content)
        earlier = min(sum(post_id < pressed.id for post_id in dead.past.posts), len(wanted) - 1) if dead.answer else 0
        await self._show(dead, outlet, [pressed.id], wanted[earlier:])

    async def _recover(self, dead: DeadTurn) -> None:
        service, question, home = self.bot.service, dead.past.question, dead.past.conversation.home
        if home and question.status != Status.REJECTED:
            i18n.locale.set((await service.database.read(members.get, int(question.author or 0))).locale or "en")
            await self._mend(dead, ChannelOutlet(self.bot, home, question.event_id))
        if dead.id not in service.turns:  # or it is already being retried
            await service.database.write(turns.close, dead.id)

    async def _mend(self, dead: DeadTurn, outlet: ChannelOutlet) -> None:
        if not dead.past.question.event_id:
            outlet.start_afresh()
        shown = await self._on_screen(dead, outlet.channel)
        post_ids = sorted({*dead.past.posts, *shown})
        await self.bot.service.database.write(turns.add_posts, dead.id, post_ids)
        streaming = [post_id for post_id, post in shown.items() if render.has_button(post, "stop", dead.id)]
        if not dead.answer:
            # Whatever follows the part that was being written is left from the answer that this one was replacing.
            rest = [post_id for post_id in post_ids if post_id >= min(streaming or post_ids[-1:])]
            text = shown[rest[0]].content if rest and rest[0] in shown else dead.heading
            await self._show(dead, outlet, rest, _interrupted(dead, text))
        elif streaming or not any(_concludes(post, dead.id, dead.answer) for post in shown.values()):
            await self._show(dead, outlet, post_ids, _whole(dead, dead.answer, outlet))

    async def _on_screen(self, dead: DeadTurn, channel: discord.PartialMessageable) -> dict[int, discord.Message]:
        """The answer's messages, including any that was sent an instant before the kill and never recorded."""
        shown, event_id = {}, None if dead.past.posts else dead.past.question.event_id
        with suppress(*FAULTS):
            async for message in channel.history(limit=SEARCHED_MESSAGES):
                has_controls = render.has_button(message, "stop", dead.id) or render.has_button(
                    message, "retry", dead.id
                )
                is_reply = event_id and message.reference and message.reference.message_id == event_id
                if message.author == self.bot.user and (has_controls or is_reply or message.id in dead.past.posts):
                    shown[message.id] = message
        for post_id in set(dead.past.posts) - shown.keys():
            with suppress(*FAULTS):
                shown[post_id] = await channel.fetch_message(post_id)
        return shown

    async def _show(self, dead: DeadTurn, outlet: Outlet, post_ids: list[int], wanted: list[render.Part]) -> None:
        database, tasks = self.bot.service.database, self.bot.service.tasks

        def added(post_id: int) -> None:
            tasks.watch(database.write(turns.add_posts, dead.id, [post_id]))

        def removed(post_id: int) -> None:
            tasks.watch(database.write(turns.remove_post, post_id))

        await Posts(self.bot.pacer, outlet, post_ids, added, removed).finish(wanted)


def _whole(dead: DeadTurn, answer: Stored, outlet: Outlet) -> list[render.Part]:
    is_earlier = answer.created_at < dead.began_at
    foot = [render.small(_("Interrupted by a restart. This is the earlier answer."))] * is_earlier
    controls = render.after_answer(dead.id, is_cut=dead.past.is_cut)
    return render.finished(dead.heading, answer.text, foot, controls, (), outlet.file_bytes)


def _interrupted(dead: DeadTurn, shown: str) -> list[render.Part]:
    note = render.small(_("Interrupted by a restart."))
    return render.finished("", shown.removesuffix(note), [note], render.after_answer(dead.id), (), 0)


def _concludes(message: discord.Message, question_id: int, answer: Stored) -> bool:
    """If so the answer is best left alone, with its files and sources."""
    return (
        render.has_button(message, "retry", question_id) and answer.text.strip()[-ENDING_CHARACTERS:] in message.content
    )
