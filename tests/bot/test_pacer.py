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


@pytest.mark.parametrize(("beginning", "edits"), [(0, 47), (15, 41), (200, 38)])
async def test_progress_edits_leave_room_for_the_answers_that_are_about_to_begin(beginning, edits):
    pacer = Pacer()
    with ExitStack() as answers:
        for _answer in range(beginning):
            answers.enter_context(pacer.beginning())
        assert granted(pacer, range(1, 61), urgent=False) == edits
        assert granted(pacer, range(61, 121), urgent=True) == 50 - edits


@pytest.mark.parametrize(("share", "answers", "is_busy"), [(1, 10, False), (1, 20, True), (0.5, 10, True)])
def test_a_process_is_busy_sooner_if_it_has_less_of_the_budget(share, answers, is_busy):
    pacer = Pacer(share)
    with ExitStack() as running:
        for channel_id in range(answers):
            running.enter_context(pacer.answering(channel_id))
        assert pacer.is_busy == is_busy
    assert not pacer.is_busy
