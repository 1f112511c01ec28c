"""A failed answer's reference, and where the provider's words may and may not go."""

import re

from parlour.storage import failures
from tests.rig.model_server import Reply
from tests.rig.stage import API_KEY

WORDS = "Country, region, or territory not supported"


async def failed_answer(club, user):
    """The text that the member sees, and the reference in it."""
    club.model.script = lambda call: Reply(error=(403, {"message": f"{WORDS} for the key {API_KEY}"}))
    text = (await club.ask(user, "Hello")).text
    return text, re.search(r"\b[A-Z0-9]{8}\b", text)[0]


async def test_the_providers_words_are_stored_without_the_key_and_stay_out_of_discord_and_the_log(club, caplog):
    text, reference = await failed_answer(club, club.ann)

    stored = await club.bot.app.database.read(failures.find, reference)
    assert (stored.user_id, stored.provider, stored.status) == (club.ann.id, "openai", 403)
    assert WORDS in stored.words and API_KEY not in stored.words
    assert WORDS not in text + caplog.text
    assert reference in caplog.text
