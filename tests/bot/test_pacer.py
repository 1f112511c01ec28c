from contextlib import ExitStack

import pytest
from discord.http import Route

from parlour.discord.answers.pacer import Pacer


def granted(pacer, channel_ids, urgent):
    """How many requests, one in each of these channels, may go at once."""
    routes = [Route("POST", "/channels/{channel_id}/messages", channel_id=channel_id) for channel_id in channel_ids]
    tickets = [pacer.ticket(route, urgent=urgent) for route in routes]
    for ticket in tickets:
        pacer.enqueue(ticket)
    return sum(ticket.granted.done() for ticket in tickets)


@pytest.mark.parametrize(("beginning", "edits"), [(0, 45), (15, 40), (200, 38)])
async def test_progress_edits_leave_room_for_the_answers_that_are_about_to_begin(beginning, edits):
    pacer = Pacer()
    with ExitStack() as answers:
        for _answer in range(beginning):
            answers.enter_context(pacer.beginning())
        assert granted(pacer, range(1, 61), urgent=False) == edits
        assert granted(pacer, range(61, 121), urgent=True) == 50 - edits
