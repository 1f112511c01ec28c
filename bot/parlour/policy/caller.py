"""What the Discord layer tells the rules: who is asking, and where."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from parlour.messages import Json
from parlour.tools import Channel


class Sight(Protocol):
    """What the audience rule needs to know of channels, for one member."""

    async def is_open(self, guild_id: int, channel_id: int) -> bool:
        """Whether @everyone can read it with no overwrite against that. Never a private thread, nor age-restricted."""

    async def may_read(self, guild_id: int, channel_id: int) -> bool:
        """Whether the member may read its history."""


@dataclass(frozen=True, slots=True)
class Caller:
    """A member, in the channel where they ask."""

    id: int
    name: str
    channel_id: int
    """A DM, a server's channel or a thread."""
    channel_name: str | None = None
    parent_id: int | None = None
    """In a thread, the channel that holds it."""
    parent_name: str | None = None
    guild_id: int | None = None
    guild_name: str | None = None
    role_ids: tuple[int, ...] = ()
    with_bot: bool = False
    """Whether this is a server that the bot is in."""
    is_dm: bool = False
    """Whether only the caller and the bot can read here."""
    is_moderator: bool = False
    is_admin: bool = False
    """Whether they may manage the server. Only commands and buttons tell."""
    channel: Channel | None = None
    sight: Sight | None = None
    bot_name: str = ""
    """What members see the bot called here."""
    topic: str | None = None
    """The channel's. In a thread, that of the channel which holds it."""
    is_forum_post: bool = False
    """If so, `channel_name` is the post's title."""
    tags: tuple[str, ...] = ()
    """Those of a forum post."""
    first_message_in: int | None = None
    """In a thread that may have begun from a message, the channel that holds that message. It has the thread's id."""

    @property
    def channel_ids(self) -> tuple[int, ...]:
        """Those whose settings apply here, nearest first."""
        return (self.channel_id, self.parent_id) if self.parent_id else (self.channel_id,)

    def user_data(self) -> Json:
        """What tool handlers are told about the member and the place."""
        return {
            "user_id": str(self.id),
            "user_name": self.name,
            "role_ids": [str(role_id) for role_id in self.role_ids],
            "guild_id": str(self.guild_id) if self.guild_id else None,
            "guild_name": self.guild_name,
            "channel_id": str(self.parent_id or self.channel_id),
            "channel_name": self.parent_name if self.parent_id else self.channel_name,
            "thread_id": str(self.channel_id) if self.parent_id else None,
        }


class Platform(Protocol):
    """What the rules need from Discord."""

    @property
    def operator_ids(self) -> Collection[int]:
        """The application's owner, or its team."""

    @property
    def shard_ids(self) -> Collection[int]: ...

    async def roles(self, guild_id: int, user_id: int) -> list[int] | None:
        """None for someone who is not in the server."""

    def announce_hand_over(self, post_id: int) -> None:
        """Has a help post told, in the background, that it was handed over."""

    async def tell_operator(self, text: str) -> None: ...

    async def tell_admins(self, guild_id: int, text: Callable[[], str]) -> bool:
        """Returns whether the server's log channel got it. `text` is called in the server's language."""
