"""Members' reminders: setting, listing, deleting and delivering them. None of it calls a model."""

from dataclasses import replace

from parlour import i18n
from parlour.clock.delivery import BlockedError, Courier
from parlour.clock.limits import REMINDERS
from parlour.clock.ticker import Ticker
from parlour.clock.timetable import When
from parlour.errors import NotFoundError, RefusedError
from parlour.i18n import _
from parlour.policy.access import Access
from parlour.policy.caller import Caller
from parlour.policy.servers import Servers
from parlour.storage import Database, members
from parlour.storage.clock.alarms import Alarm


def new_reminder(caller: Caller, text: str, *, is_private: bool = False) -> Alarm:
    """It comes in this channel if that is in one of the bot's servers, and otherwise by DM."""
    reminder = Alarm(caller.id, None, None, REMINDERS.checked_text(text), locale=i18n.locale.get())
    if caller.with_bot and not is_private:
        return replace(reminder, guild_id=caller.guild_id, channel_id=caller.channel_id)
    return reminder


class Reminders:
    """Anyone may list and delete their own. Only members who may use the bot can set one."""

    def __init__(self, database: Database, ticker: Ticker, access: Access, servers: Servers) -> None:
        self._database = database
        self._ticker = ticker
        self._access = access
        self._servers = servers

    async def admit(self, caller: Caller) -> None:
        """Raises RefusedError for someone who may not use the bot here."""
        admission = await self._access.admit(caller, await self._database.read(members.get, caller.id))
        await admission.confirm()

    async def add(self, reminder: Alarm, when: When) -> Alarm:
        """For a member who has been admitted."""
        REMINDERS.check_frequency(when)
        added = await self._ticker.add(reminder, when, REMINDERS.count)
        if not added:
            raise RefusedError(
                _("You have reached the limit of {limit} reminders. Cancel one with `/remind`.", limit=REMINDERS.count)
            )
        return added

    async def of_member(self, user_id: int) -> list[Alarm]:
        return await self._ticker.find(user_id=user_id)

    async def delete(self, user_id: int, reminder_id: int) -> None:
        if not await self._ticker.delete(id=reminder_id, user_id=user_id):
            raise NotFoundError(_("That reminder is gone, or is someone else's."))

    async def of_question(self, user_id: int, question_id: int) -> list[Alarm]:
        return await self._ticker.find(user_id=user_id, question_id=question_id)

    async def delete_of_question(self, user_id: int, question_id: int) -> None:
        await self._ticker.delete(user_id=user_id, question_id=question_id)

    async def deliver(self, reminder: Alarm, courier: Courier) -> None:
        """It is marked as done only after it is posted, so a kill cannot lose it. The courier prevents a repeat."""
        i18n.locale.set(reminder.locale)
        if not await self._post_in_channel(reminder, courier):
            try:
                await courier.remind(reminder, None)
            except BlockedError as error:
                await self._ticker.pause(reminder, error.obstacle)
                return
        await self._ticker.advance(reminder)

    async def _post_in_channel(self, reminder: Alarm, courier: Courier) -> bool:
        """A member who could no longer ask there cannot have the bot post there either."""
        if not reminder.guild_id:
            return False
        try:
            owner = await courier.locate(reminder)
            settings = await self._servers.settings(reminder.guild_id)
            is_switched_on = settings.off_channels.isdisjoint(owner.channel_ids)
            if not (is_switched_on and settings.admits(owner.id, (*owner.role_ids, reminder.guild_id))):
                return False
            await courier.remind(reminder, reminder.channel_id)
        except BlockedError:
            return False
        return True
