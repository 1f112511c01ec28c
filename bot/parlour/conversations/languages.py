"""Each member's Discord language. Commands and buttons report it and messages do not, so it is remembered."""

from cachetools import LRUCache

from parlour import i18n
from parlour.storage import Database, members
from parlour.storage.members import Member

REMEMBERED = 10_000


class Languages:
    """Remembers each member's language, and switches to it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent: LRUCache[int, str] = LRUCache(REMEMBERED)

    async def remember(self, user_id: int, locale: str) -> None:
        if self._recent.get(user_id) != locale:
            self._recent[user_id] = locale
            await self._database.write(members.put, user_id, locale=locale)

    def speak_to(self, member: Member) -> None:
        """Sets the current task's locale to the member's, if it is known."""
        if locale := member.locale or self._recent.get(member.id):  # another process may have stored a newer one
            self._recent[member.id] = locale
            i18n.locale.set(locale)
