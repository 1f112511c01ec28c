"""Each cog turns an event into a call on the member's manager, and shows the result."""

from parlour.discord.actions import Cog
from parlour.discord.cogs.chat import Chat
from parlour.discord.cogs.controls import Controls
from parlour.discord.cogs.conversations import Conversations
from parlour.discord.cogs.help import Help
from parlour.discord.cogs.history import History
from parlour.discord.cogs.recovery import Recovery
from parlour.discord.cogs.servers import Servers

COGS: list[type[Cog]] = [Chat, Controls, Conversations, History, Help, Recovery, Servers]
