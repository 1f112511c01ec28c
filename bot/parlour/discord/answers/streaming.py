"""Streams a turn into Discord."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from parlour.conversations.turns.events import ApprovalEnded, ApprovalNeeded, Ended, Notice, Rewritten, ScreenEvent
from parlour.conversations.turns.opening import Opening
from parlour.discord.answers import render, speakers
from parlour.discord.answers.desk_buttons import desk_buttons_for
from parlour.discord.answers.outlets import ChannelOutlet, Outlet
from parlour.discord.answers.posts import Posts
from parlour.discord.answers.webhook_outlet import WebhookFailed
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS
from parlour.engine import Working
from parlour.providers import Demand

SILENCE_SECONDS = 4.0  # before a model that has said nothing gets a Stop button
MAX_FAILED_EDITS = 2  # refused requests count towards a ban, so after these only the finished answer is tried


class AnswerScreen:
    """Listens to one turn, and keeps its Discord messages up to date."""

    def __init__(
        self, client: Client, outlet: Outlet, opening: Opening, heading: str = "", posts: Sequence[int] | None = None
    ) -> None:
        """`posts` are the messages to write over. By default they are those of the answer that is replaced."""
        self._client = client
        self._pacer = client.pacer
        self._outlet = outlet
        self._opening = opening
        self._earlier_posts = opening.posts if posts is None else posts
        self._posts = Posts(client.pacer, outlet, client.app.post_log, opening.question_id, self._earlier_posts)
        self._progress = render.Progress(opening, heading, list(opening.notices))
        self._parts: list[render.Part] | None = None
        """What the progress looks like, until it changes."""
        self.demand = Demand()
        self._changed = asyncio.Event()
        self._was_silent = False
        self._superseded: dict[int, int | None] = {}
        """Posts that this outlet cannot edit, with their senders. They are deleted once the answer is shown."""

    async def ready(self) -> None:
        """While Discord takes no message here, an answer would be paid for and not seen."""
        route = self._outlet.route("POST")
        while not self._earlier_posts and (seconds := self._pacer.closed_for(route)):  # noqa: ASYNC110
            await asyncio.sleep(seconds)

    def receive(self, event: ScreenEvent) -> None:
        progress = self._progress
        match event:
            case str():
                progress.pieces.append(event)
                if progress.working or progress.is_silent:
                    progress.working = ""
                    progress.is_silent = False
                    self._posts.hurry()
            case Working():
                progress.working = event.tool
            case Rewritten():
                progress.pieces = [event.text]
                self._posts.hurry()
            case Notice():
                progress.notices.append(event.text)
            case ApprovalNeeded():
                progress.approval = event
                self._posts.hurry()
            case ApprovalEnded():
                progress.approval = None
            case Ended():
                progress.ended = event
                self._posts.hurry()
        self._parts = None
        self._changed.set()

    async def show(self) -> None:
        """The model is already at work while a character's webhook is found or made."""
        opening = self._opening
        if not (opening.agent.is_character or opening.is_guest or self._earlier_posts):
            await self._stream()
            return
        if self._earlier_posts and isinstance(self._outlet, ChannelOutlet):
            self._superseded = await self._client.app.post_log.senders(self._earlier_posts)
        await speakers.speak(self._client, opening.agent, self._outlet, self._show_through)

    async def _show_through(self, outlet: Outlet) -> None:
        """For an answer that names its speaker, or takes the place of another's."""
        self._use(outlet)
        try:
            if await self._stream():
                await speakers.delete_posts(self._client, outlet.channel_id, self._superseded)
        except WebhookFailed:
            self._superseded |= self._posts.senders
            self._earlier_posts = list(self._superseded)
            raise

    async def _stream(self) -> bool:
        """Whether there was an answer to show."""
        outlet = self._outlet
        conversation = self._opening.conversation
        with self._pacer.answering(outlet.webhook_id or outlet.channel_id):
            await self._until_first_words()
            ended = await self._follow()
            if conversation.is_shared:
                self._progress.desk_buttons = await desk_buttons_for(self._client, conversation)
            if not ended.is_withheld:
                await self._posts.finish(render.answer(self._progress, outlet.file_bytes))
            elif self._was_silent:
                await self._take_back()
        return not ended.is_withheld

    def _use(self, outlet: Outlet) -> None:
        opening = self._opening
        if speakers.can_write_over(outlet, self._superseded):
            self._superseded = {}
        else:
            self._earlier_posts = []
        self._outlet = outlet
        self._parts = None
        self._posts = Posts(self._pacer, outlet, self._client.app.post_log, opening.question_id, self._earlier_posts)
        event_id = opening.history[-1].event_id if opening.history else None
        asker = speakers.asker_of(opening.caller.id, opening.caller.guild_id, outlet.channel_id, event_id)
        self._progress.byline = speakers.byline(opening.agent, outlet, is_guest=opening.is_guest, asker=asker)

    def _wanted(self) -> list[render.Part]:
        if self._parts is None:
            self._parts = render.answer(self._progress, self._outlet.file_bytes)
        return self._parts

    async def _newest(self) -> list[render.Part]:
        await self.demand.catch_up()
        return self._wanted()

    async def _step(self) -> bool:
        return await self._posts.step(self._wanted(), self._newest, is_growing=self.demand.is_held)

    async def _follow(self) -> Ended:
        failures = 0
        while not (ended := self._progress.ended):
            self._changed.clear()
            try:
                if self._progress.approval and failures == MAX_FAILED_EDITS:  # the answer waits until this is seen
                    await self._posts.insist(self._wanted())
                if failures < MAX_FAILED_EDITS and await self._step():
                    continue
            except FAULTS:
                failures += 1
            else:
                await self._until_changed()
        return ended

    async def _until_first_words(self) -> None:
        typing = None
        if not self._earlier_posts and isinstance(self._outlet, ChannelOutlet):
            typing = asyncio.create_task(self._outlet.type_unless_quick(self._pacer))
        try:
            with self._pacer.beginning():
                async with asyncio.timeout(SILENCE_SECONDS):
                    await self._until_anything()
            return
        except TimeoutError:
            self._was_silent = True
        finally:
            if typing:
                typing.cancel()
        if not self._earlier_posts:
            self._progress.is_silent = True
            return
        # The earlier answer keeps its text, in case no new one comes.
        with suppress(*FAULTS):
            await self._outlet.edit_controls(self._earlier_posts[-1], render.while_answering(self._opening.question_id))
        await self._until_anything()

    async def _until_anything(self) -> None:
        while self._progress.is_empty:
            self._changed.clear()
            await self._until_changed()

    async def _until_changed(self) -> None:
        """No edit is waiting that would ask for the words of a held stream, so this asks."""
        await self.demand.catch_up()
        await self._changed.wait()

    async def _take_back(self) -> None:
        """Removes the Stop button of a turn that gave no answer."""
        if not self._earlier_posts:
            await self._posts.delete_all()
            return
        earlier = self._opening.replaces[-1]
        controls = self._progress.desk_buttons + render.after_answer(
            earlier.question.id, is_cut=earlier.is_cut, has_other_agents=self._progress.offers_others
        )
        with suppress(*FAULTS):
            await self._outlet.edit_controls(self._earlier_posts[-1], controls)
