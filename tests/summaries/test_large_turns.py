"""One large turn can push messages out of the window before their summary is ready."""

import pytest

from tests.bot.conftest import bot_database_url, stage  # noqa: F401
from tests.summaries.scribe import summary_in
from tests.summaries.test_on_discord import WINDOW, club, first, talk  # noqa: F401


@pytest.mark.parametrize("turns", [4, 7])
async def test_the_questions_that_a_large_file_pushes_out_are_quoted_until_they_are_summed_up(club, turns):  # noqa: F811
    await talk(club, turns)
    await club.ask(club.ann, "Read this " * 190, attachments=[club.file("a.txt", b"word " * 700)])
    call = club.scribe.answers[-1]
    assert "Not summed up yet" in summary_in(call)
    assert club.scribe.known == first(turns)
    assert call.input_tokens <= WINDOW

    await club.bot.app.runtime.summaries.wait()
    await talk(club, 1)
    assert club.scribe.known == first(turns + 1)
