"""What the rules need from Discord: who is in a server, and a way to reach the operator and the admins."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Collection
from contextlib import suppress

import discord

from parlour import i18n
from parlour.discord.faults import FAULTS, describe
from parlour.discord.markdown import split
from parlour.discord.member_lookup import Crowds, MemberLookup, UnansweredError
from parlour.discord.member_relay import MemberRelay
from parlour.errors import RefusedError
from parlour.i18n import _
from parlour.policy.servers import read_settings
from parlour.storage import Database

LONGEST_WAIT_SECONDS = 300  # for a rate limit to end, before a member is refused

log = logging.getLogger(__name__)


class DiscordPlatform:
    """The Platform that the rules use, on a real Discord client."""

    def __init__(self, bot: discord.AutoShardedClient, database: Database) -> None:
        self._bot = bot
        self._database = database
        self._crowds = Crowds()
        self._member_lookup = MemberLookup(bot)
        self.member_relay = MemberRelay(database, self._member_lookup)

    @property
    def operator_ids(self) -> list[int]:
        """The owner first."""
        application = self._bot.application
        assert application, "known from the moment of logging in"
        if not (team := application.team):
            return [application.owner.id]
        accepted = [m.id for m in team.members if m.membership_state is discord.TeamMembershipState.accepted]
        return sorted(accepted, key=lambda user_id: user_id != team.owner_id)

    @property
    def shard_ids(self) -> Collection[int]:
        return self._bot.shard_ids or range(self._bot.shard_count or 1)

    async def roles(self, guild_id: int, user_id: int) -> list[int] | None:
        if self._crowds.count(guild_id):
            with suppress(UnansweredError):
                if self._bot.get_guild(guild_id):
                    return await self._member_lookup.roles(guild_id, user_id)
                return await self.member_relay.roles(guild_id, user_id)
        try:
            return await self._fetch_roles(guild_id, user_id)
        except (discord.NotFound, discord.Forbidden):
            return None
        except FAULTS:
            raise RefusedError(_("Discord would not tell me whether you are a member. Please try again.")) from None

    async def _fetch_roles(self, guild_id: int, user_id: int) -> list[int]:
        """Waits out a long rate limit. Not for an operator, of whom the last answer is good enough."""
        try:
            member = await self._bot.http.get_member(guild_id, user_id)
        except discord.RateLimited as limit:
            if user_id in self.operator_ids or limit.retry_after > LONGEST_WAIT_SECONDS:
                raise
            await asyncio.sleep(limit.retry_after)
            member = await self._bot.http.get_member(guild_id, user_id)
        return [int(role_id) for role_id in member["roles"]]

    def announce_hand_over(self, post_id: int) -> None:
        self._bot.dispatch("hand_over", post_id)

    async def tell_operator(self, text: str) -> None:
        log.warning("%s", text)
        try:
            await (await self._bot.create_dm(discord.Object(self.operator_ids[0]))).send(split(text)[0])
        except FAULTS as error:
            log.warning("The application's owner could not be sent that: %s", describe(error))

    async def tell_admins(self, guild_id: int, text: Callable[[], str]) -> bool:
        channel_id = (await read_settings(self._database, guild_id)).log_channel
        if not channel_id:
            return False
        guild = self._bot.get_guild(guild_id)
        context = contextvars.copy_context()
        context.run(i18n.locale.set, guild.preferred_locale.value if guild else "en")
        try:
            await self._bot.get_partial_messageable(channel_id).send(split(context.run(text))[0], suppress_embeds=True)
        except FAULTS as error:
            log.warning("The log channel of server %s could not be written: %s", guild_id, describe(error))
            return False
        return True
