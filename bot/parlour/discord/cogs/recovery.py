"""After a kill: finishes showing the answers that were stored, and marks the others as interrupted."""

from contextlib import suppress

from parlour import i18n
from parlour.conversations import openings
from parlour.conversations.openings import PastTurn
from parlour.discord import parts
from parlour.discord.actions import Cog
from parlour.discord.outlets import ChannelOutlet
from parlour.discord.posts import FAULTS, Posts
from parlour.i18n import _
from parlour.storage import ledger, members, turns


class Recovery(Cog):
    async def cog_load(self) -> None:
        """Runs before any event arrives, so every open turn on this process's shards is a dead one."""
        service = self.bot.service
        await service.database.write(ledger.release, shards=list(self.bot.directory.shard_ids))
        for question_id in await service.database.read(turns.still_open):
            past = await service.database.read(openings.past_turn, question_id)
            if past and self.bot.holds(past.conversation.guild_id):
                service.tasks.start(self._recover(past))

    async def _recover(self, past: PastTurn) -> None:
        service, question, home = self.bot.service, past.question, past.conversation.home
        if home and (past.posts or question.event_id):
            i18n.locale.set((await service.database.read(members.get, int(question.author or 0))).locale or "en")
            outlet = ChannelOutlet(self.bot, home, question.event_id)
            wanted, post_ids = await self._mended(past, outlet)

            def added(post_id: int) -> None:
                service.tasks.watch(service.database.write(turns.add_posts, question.id, [post_id]))

            await Posts(self.bot.pacer, outlet, post_ids, added, lambda post_id: None).finish(wanted)
        await service.database.write(turns.close, question.id)

    async def _mended(self, past: PastTurn, outlet: ChannelOutlet) -> tuple[list[parts.Part], list[int]]:
        controls, last = parts.after_answer(past.question.id, is_cut=past.is_cut), past.attempts[-1:]
        if last and last[0].role == "assistant" and not last[0].calls:
            return parts.finished("", last[0].text, [], controls, (), outlet.file_bytes), past.posts

        shown, note = "", parts.small(_("Interrupted by a restart."))
        with suppress(*FAULTS):
            shown = (await outlet.channel.fetch_message(past.posts[-1])).content if past.posts else ""
        return parts.finished("", shown.removesuffix(note), [note], controls, (), 0), past.posts[-1:]
