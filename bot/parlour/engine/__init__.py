"""Turns an agent and a history into an answer, for Discord, the terminal and Python alike."""

from parlour.engine.fallback import Sent
from parlour.engine.loop import Approve, End, Engine, Event, only_unguarded
from parlour.engine.prompt import Briefing, Summary
from parlour.engine.trace import NO_TRACE, Trace
from parlour.providers import Working

__all__ = [
    "NO_TRACE",
    "Approve",
    "Briefing",
    "End",
    "Engine",
    "Event",
    "Sent",
    "Summary",
    "Trace",
    "Working",
    "only_unguarded",
]
