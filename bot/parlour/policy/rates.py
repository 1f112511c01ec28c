"""How often each member has asked in the last minute."""

import time

from cachetools import TTLCache

REMEMBERED = 100_000
WINDOW_SECONDS = 60


class MessageRates:
    """Outlasts a reload of the config, so that a reload resets nobody's count."""

    def __init__(self) -> None:
        self._asked_at: TTLCache[int, list[float]] = TTLCache(REMEMBERED, WINDOW_SECONDS)

    def take(self, user_id: int, limit: int) -> bool:
        """Counts one more message, unless the member has reached the limit."""
        now = time.time()
        recent = [at for at in self._asked_at.get(user_id, ()) if now - at < WINDOW_SECONDS]
        if len(recent) >= limit:
            return False
        self._asked_at[user_id] = [*recent, now]
        return True

    def give_back(self, user_id: int) -> None:
        if asked_at := self._asked_at.get(user_id):
            asked_at.pop()
