"""Chooses where to mark a prompt for the servers that cache only what is marked.

Such a server stores the prompt up to each mark, for a quarter more than the usual price. A later request that starts
the same way reads it for a tenth, if one of its own marks is at most 20 blocks further on. A request may have four
marks, and the system prompt takes one.
"""

from collections.abc import Sequence

from parlour.messages import Json, Message
from parlour.providers.apis.history import questions
from parlour.providers.request import Request

MARK: Json = {"cache_control": {"type": "ephemeral"}}


def cache_points(request: Request, messages: Sequence[Message]) -> set[int]:
    """The indexes of the messages whose last block is marked. `messages` is the request's window as it is sent."""
    starts = questions(messages)
    if not starts:
        return set()
    last = len(messages) - 1
    points = set()
    if last > starts[-1]:  # the next round of tool calls repeats all of this
        points.add(last)
    if request.agent.context_count is not None and starts[-1] + 2 > request.agent.context_count:
        return points  # the window moves with each turn, so no later turn starts like this one
    if any(message.transient for message in request.messages):
        points.add(starts[-1] - 1)  # the next turn sends the newest question without its transient text
    else:
        points.add(starts[-1])
    if len(starts) > 1:  # finds what the last turn stored, however many blocks its tool calls have added since
        points.add(starts[-2])
    return points - {-1}
