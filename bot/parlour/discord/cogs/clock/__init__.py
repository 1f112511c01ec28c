"""/remind and /schedule."""

from parlour.discord.cogs.clock.questions import TimeQuestions
from parlour.discord.cogs.clock.remind import Remind
from parlour.discord.cogs.clock.schedule import Schedule
from parlour.discord.ui.actions import Cog

CLOCK_COGS: list[type[Cog]] = [Remind, Schedule, TimeQuestions]
