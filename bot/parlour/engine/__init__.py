"""Turns an agent and a history into an answer, for Discord, the terminal and Python alike."""

from parlour.engine.loop import Approve, End, Engine, Event, only_unguarded
from parlour.engine.prompt import Briefing
from parlour.engine.trace import NO_TRACE, Trace
from parlour.providers import Working

__all__ = ["NO_TRACE", "Approve", "Briefing", "End", "Engine", "Event", "Trace", "Working", "only_unguarded"]
