"""/agents and /settings. Every handler starts by opening the `AdminSession`, which is where access is checked."""

from parlour.discord.cogs.admin.agents import Agents
from parlour.discord.cogs.admin.characters import Characters
from parlour.discord.cogs.admin.documents import Documents
from parlour.discord.cogs.admin.drafts import Drafts
from parlour.discord.cogs.admin.editing import Editing
from parlour.discord.cogs.admin.lists import Lists
from parlour.discord.cogs.admin.settings import Settings
from parlour.discord.cogs.admin.sites import Sites
from parlour.discord.ui.actions import Cog

ADMIN_COGS: list[type[Cog]] = [Agents, Editing, Characters, Drafts, Documents, Sites, Settings, Lists]
