"""Shows the bot as typing when an answer is slow to start."""

import asyncio
from contextlib import suppress

from discord.http import Route

from parlour.discord.answers.outlets import ChannelOutlet
from parlour.discord.answers.pacer import Pacer
from parlour.discord.faults import FAULTS

SLOW_START_SECONDS = 1.0


async def type_unless_quick(pacer: Pacer, outlet: ChannelOutlet) -> None:
    """Cancel it once there is something to show."""
    await asyncio.sleep(SLOW_START_SECONDS)
    route = Route("POST", "/channels/{channel_id}/typing", channel_id=outlet.channel_id)
    with suppress(*FAULTS):
        async with pacer.ticket(route, urgent=False):
            await outlet.channel.typing()
