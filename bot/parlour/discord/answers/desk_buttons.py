"""The buttons that a help desk puts under the bot's messages in its posts."""

import discord

from parlour.discord.answers.render import Control, has_button
from parlour.discord.client import Client
from parlour.i18n import _
from parlour.storage.conversations import Conversation


def solved_button() -> Control:
    return Control(_("Solved"), ("desk.solved",), discord.ButtonStyle.success)


def desk_buttons() -> tuple[Control, ...]:
    return solved_button(), Control(_("Ask a human"), ("desk.human",))


def is_hand_over(message: discord.Message) -> bool:
    """Of the bot's messages, only a hand-over has Solved without Ask a human."""
    return has_button(message, "desk.solved") and not has_button(message, "desk.human")


async def desk_buttons_for(client: Client, conversation: Conversation) -> tuple[Control, ...]:
    """There are none unless it is an unsolved post of an open desk."""
    if not (conversation.home and conversation.is_shared):
        return ()
    desks = client.app.desks
    post = await desks.post(conversation.home)
    if not post or post.solved_by or not await desks.desk_of(post):
        return ()
    return desk_buttons()
