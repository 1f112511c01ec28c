"""When a summary is due, and when one that failed is tried again."""

import time
from dataclasses import dataclass

from parlour.engine import Sent, window
from parlour.messages import Message, tokens_of
from parlour.storage.messages import Stored
from parlour.storage.summaries import Attempts

QUICK_ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 600
LONGEST_PAUSE_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Need:
    """What the next summary has to reach."""

    window_start_id: int | None
    """The first message of the request that was just sent, which the provider has in its cache."""
    includes_newest_turn: bool
    """If it can end before the newest turn, it also serves a Retry or an edit of that turn."""
    summary_tokens: int
    """The room that is kept for a summary."""


def need_after(sent: Sent) -> Need | None:
    """None if nothing will soon leave the window that no summary covers."""
    material = sent.material
    prompt = sent.prompt
    summaries = material.briefing.summaries
    if summaries is None or not prompt.summary_tokens:
        return None
    history = material.history
    newest = window.newest_turn(history)
    turn_tokens = tokens_of(history[newest:]) + sent.added_tokens
    # It is due two such turns before the drop, but with an eighth to a third of the window still free.
    lead = min(max(2 * turn_tokens, prompt.room // 8), prompt.room // 3)
    future = [*history, Message("assistant", "", tokens=sent.added_tokens), Message("user", "", tokens=lead)]
    extra = prompt.question_tokens
    if material.agent.retrieval == "always" or material.agent.channel_messages:
        extra = max(extra, prompt.room // 3)  # much more may go with the next question than with this one
    start = window.start(future, prompt.room, before=material.tokens_before, extra=extra)
    if not (start or material.tokens_before) or any(summary.covers >= start for summary in summaries):
        return None
    first = history[prompt.start]
    first_id = first.id if isinstance(first, Stored) else None
    return Need(first_id, includes_newest_turn=start > newest, summary_tokens=prompt.summary_tokens)


def may_try(attempts: Attempts) -> bool:
    """The first few attempts follow each other at once. After those, the pause doubles with each failure."""
    slow_attempts = attempts.failures - QUICK_ATTEMPTS
    if slow_attempts < 0:
        return True
    pause = min(FIRST_PAUSE_SECONDS << slow_attempts, LONGEST_PAUSE_SECONDS)
    return time.time() - attempts.tried_at >= pause
