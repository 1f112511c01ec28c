"""What the clock needs from Discord."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from parlour.config import Agent
from parlour.conversations.turns.events import Outcome
from parlour.errors import RefusedError
from parlour.i18n import N_, _
from parlour.policy.caller import Caller
from parlour.storage.clock.alarms import Alarm


class Obstacle(StrEnum):
    """Why an alarm cannot be carried out until someone changes something."""

    SERVER = "server"
    CHANNEL = "channel"
    PERMISSION = "permission"
    SWITCHED_OFF = "switched_off"
    AUTHOR = "author"
    AGENT = "agent"
    CANNOT_READ = "cannot_read"

    @property
    def text(self) -> str:
        return _(_TEXTS[self])


_TEXTS = {
    Obstacle.SERVER: N_("I no longer serve this server."),
    Obstacle.CHANNEL: N_("Its channel is gone."),
    Obstacle.PERMISSION: N_("I may not post in its channel."),
    Obstacle.SWITCHED_OFF: N_("I am switched off in its channel."),
    Obstacle.AUTHOR: N_("Its author lacks Manage Server, or may not post in its channel."),
    Obstacle.AGENT: N_("Its agent is no longer available here."),
    Obstacle.CANNOT_READ: N_(
        "A digest needs the Message Content Intent, and Read Message History for me and for its author."
    ),
}


class BlockedError(RefusedError):
    """Trying again would not help."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.text)
        self.obstacle = obstacle


class TryLaterError(RefusedError):
    """Discord is failing, or the bot is stopping."""

    def __init__(self) -> None:
        super().__init__(_("Discord is not answering me. Please try again."))


class Courier(Protocol):
    """Each method may raise BlockedError or TryLaterError."""

    async def locate(self, alarm: Alarm) -> Caller:
        """The alarm's owner in its server's channel, as they are now, if both they and the bot may post there."""

    async def remind(self, reminder: Alarm, channel_id: int | None) -> None:
        """Posts it unless an earlier attempt did. With no channel, it goes by DM."""

    async def may_read(self, author: Caller) -> bool:
        """Whether both they and the bot may read the channel's messages."""

    async def post(self, schedule: Alarm, agent: Agent, outcome: Outcome, notices: Sequence[str]) -> None:
        """Shows an agent's scheduled post."""

    def language(self, guild_id: int) -> str:
        """The server's locale."""
