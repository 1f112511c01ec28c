"""The latest messages of each channel, in memory only. The gateway's events keep them current."""

import math
import sys
import time
from collections.abc import Iterable

from cachetools import TTLCache

from parlour.surroundings.said import Said

MESSAGES_PER_CHANNEL = 110  # the most that an agent can ask for, and a few questions that came after them
KEPT_SECONDS = 24 * 3600
CHANNELS_BYTES = 8 << 20  # past this, the channels that have been quiet for longest are dropped
FETCHED_BYTES = 2 << 20
FETCHED_SECONDS = 3600
OVERHEAD_BYTES = 500  # of one message, apart from its text


def _bytes(said: Said | None) -> int:
    texts = (said.text, *said.links, *said.files) if said else ()
    return OVERHEAD_BYTES + sum(map(sys.getsizeof, texts))


def _channel_bytes(messages: dict[int, Said]) -> int:
    return OVERHEAD_BYTES + sum(map(_bytes, messages.values()))


class TalkBuffer:
    """Bounded in size and age."""

    def __init__(self) -> None:
        self._channels: TTLCache[int, dict[int, Said]] = TTLCache(
            CHANNELS_BYTES, KEPT_SECONDS, getsizeof=_channel_bytes
        )
        self.fetched: TTLCache[int, Said | None] = TTLCache(FETCHED_BYTES, FETCHED_SECONDS, getsizeof=_bytes)
        """Older messages that a question needed, by id. None stands for one that does not exist."""

    def add(self, said: Said) -> None:
        """Discord may send an event twice, or after the message's deletion."""
        messages = self._channels.get(said.channel_id, {})
        is_deleted = self.fetched.get(said.id, said) is None
        if said.id in messages or is_deleted:
            return
        messages[said.id] = self.fetched.get(said.id) or said  # a fetched one has followed the edits
        oldest_time = time.time() - KEPT_SECONDS
        while messages and (len(messages) > MESSAGES_PER_CHANNEL or messages[min(messages)].at < oldest_time):
            del messages[min(messages)]
        self._channels[said.channel_id] = messages

    def edit(self, said: Said) -> None:
        messages = self._channels.get(said.channel_id, {})
        if said.id in messages:
            messages[said.id] = said
            self._channels[said.channel_id] = messages  # so that its size is counted again
        if self.fetched.get(said.id):
            self.fetched[said.id] = said

    def delete(self, channel_id: int, message_ids: Iterable[int]) -> None:
        messages = self._channels.get(channel_id, {})
        for message_id in message_ids:
            messages.pop(message_id, None)
            self.fetched[message_id] = None

    def drop(self, channel_ids: Iterable[int]) -> None:
        """For channels whose edits and deletions the bot may have missed, or will miss."""
        for channel_id in channel_ids:
            self._channels.pop(channel_id, None)
        self.fetched.clear()

    def get(self, channel_id: int, message_id: int) -> Said | None:
        return self._channels.get(channel_id, {}).get(message_id) or self.fetched.get(message_id)

    def latest(self, channel_id: int, before: float = math.inf) -> list[Said]:
        """Those that have a text, oldest first."""
        oldest_time = time.time() - KEPT_SECONDS
        messages = sorted(self._channels.get(channel_id, {}).values(), key=lambda said: said.id)
        return [said for said in messages if said.text and said.id < before and said.at >= oldest_time]
