"""Each cog turns an event into a call on a part of the app, and shows the result."""

from parlour.discord.cogs.admin import ADMIN_COGS
from parlour.discord.cogs.chat import Chat
from parlour.discord.cogs.clock import CLOCK_COGS
from parlour.discord.cogs.controls import Controls
from parlour.discord.cogs.conversations import Conversations
from parlour.discord.cogs.downtime import Downtime
from parlour.discord.cogs.help import Help
from parlour.discord.cogs.help_posts import HelpPosts
from parlour.discord.cogs.helpdesk import HelpDesk
from parlour.discord.cogs.history import History
from parlour.discord.cogs.memory import Memory
from parlour.discord.cogs.privacy import Privacy
from parlour.discord.cogs.servers import Servers
from parlour.discord.cogs.surroundings import Surroundings
from parlour.discord.cogs.usage import Usage
from parlour.discord.ui.actions import Cog

COGS: list[type[Cog]] = [
    Surroundings,
    Chat,
    Controls,
    Conversations,
    History,
    Memory,
    Help,
    Usage,
    Privacy,
    Servers,
    HelpDesk,
    HelpPosts,
    Downtime,
    *CLOCK_COGS,
    *ADMIN_COGS,
]
