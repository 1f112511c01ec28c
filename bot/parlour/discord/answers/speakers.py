"""Picks the outlet for an agent in a channel, and shows who speaks to whom."""

from collections.abc import Awaitable, Callable, Mapping

from parlour.config import Agent
from parlour.discord.answers.outlets import ChannelOutlet, Outlet
from parlour.discord.answers.render import small
from parlour.discord.answers.webhook_outlet import WebhookFailed, WebhookOutlet
from parlour.discord.authorship import addressee_line
from parlour.discord.client import Client
from parlour.discord.ui.responder import plain
from parlour.i18n import _
from parlour.links import message_link

WEBHOOK_ATTEMPTS = 2

Senders = Mapping[int, int | None]
"""Posts' ids, each with the id of the webhook that sent it. None stands for the bot itself."""


async def speak(client: Client, agent: Agent | None, as_bot: Outlet, show: Callable[[Outlet], Awaitable[None]]) -> None:
    """Calls `show` with the agent's webhook where it can have one, and otherwise with `as_bot`.

    If the webhook fails midway, `show` is called again with another outlet.
    """
    for _attempt in range(WEBHOOK_ATTEMPTS):
        if not (agent and agent.is_character and isinstance(as_bot, ChannelOutlet)):
            break
        webhook = await client.webhooks.for_agent(agent, as_bot.channel_id)
        if webhook is None:
            break
        try:
            await show(WebhookOutlet(client, webhook, as_bot))
            return
        except WebhookFailed as failure:
            if not failure.is_gone:
                break
            client.webhooks.forget(webhook.channel_id)
    await show(as_bot)


def byline(agent: Agent | None, outlet: Outlet, *, is_guest: bool = False, asker: str = "") -> str:
    """An answer's small first line, if it needs one. `asker` comes from `asker_of`."""
    if outlet.webhook_id:
        return asker
    if agent and agent.is_character:
        return small(f"**{plain(agent.shown_name)}**")
    if agent and is_guest:
        return small(_("Answered by **{agent}**", agent=plain(agent.id)))
    return ""


def asker_of(member_id: int | str | None, guild_id: int | None, channel_id: int, event_id: int | None) -> str:
    """A webhook cannot reply, so this line names the member and links to their question."""
    if not member_id:
        return ""
    link = message_link(guild_id, channel_id, event_id) if event_id else ""
    return addressee_line(int(member_id), link)


def can_write_over(outlet: Outlet, senders: Senders) -> bool:
    """Only a post's sender can edit it."""
    return all(sender == outlet.webhook_id for sender in senders.values())


async def delete_posts(client: Client, channel_id: int, senders: Senders) -> None:
    for post_id, webhook_id in senders.items():
        client.app.post_log.remove(post_id)
        await client.webhooks.delete_post(channel_id, post_id, webhook_id)
