"""Streams a turn into Discord."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from discord.http import Route

from parlour.conversations.turns.turn import Turn
from parlour.discord.answers import render
from parlour.discord.answers.outlets import ChannelOutlet, Outlet
from parlour.discord.answers.pacer import Pacer
from parlour.discord.answers.posts import FAULTS, Posts

SLOW_START_SECONDS = 1.0
TYPING_SECONDS = 8.0
MAX_FAILED_EDITS = 2  # refused requests count towards a ban, so after these only the finished answer is tried


async def stream(turn: Turn, pacer: Pacer, outlet: Outlet, replacing: Sequence[int] = (), heading: str = "") -> None:
    """Shows the turn, in the messages `replacing` if there are any, and returns when it is whole."""
    posts = Posts(pacer, outlet, replacing, turn.posted, turn.unposted)
    turn.on_pressing = posts.hurry

    def wanted() -> list[render.Part]:
        return render.of_turn(turn, heading, outlet.file_bytes)

    with pacer.answering(outlet.channel_id):
        await _first_words(turn, pacer, outlet, may_type=not replacing)
        failures = 0
        while not turn.is_over:
            turn.changed.clear()
            try:
                if turn.approval and failures == MAX_FAILED_EDITS:  # the answer cannot go on until this is seen
                    await posts.insist(wanted())
                stepped = failures < MAX_FAILED_EDITS and await posts.step(wanted)
            except FAULTS:
                failures, stepped = failures + 1, True
            if not stepped:
                await turn.changed.wait()
        if not turn.is_withheld:
            await posts.finish(wanted())


async def _first_words(turn: Turn, pacer: Pacer, outlet: Outlet, may_type: bool) -> None:
    typing = asyncio.create_task(_type(pacer, outlet)) if may_type and isinstance(outlet, ChannelOutlet) else None
    try:
        while not (turn.is_over or turn.working or turn.approval or turn.text.strip()):
            turn.changed.clear()
            await turn.changed.wait()
    finally:
        if typing:
            typing.cancel()


async def _type(pacer: Pacer, outlet: ChannelOutlet) -> None:
    await asyncio.sleep(SLOW_START_SECONDS)
    with suppress(*FAULTS):
        while True:
            async with pacer.ticket(
                Route("POST", "/channels/{channel_id}/typing", channel_id=outlet.channel_id), urgent=False
            ):
                await outlet.channel.typing()
            await asyncio.sleep(TYPING_SECONDS)
