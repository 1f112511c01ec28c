import asyncio
import json
import re
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlalchemy import func, select

from parlour.cli import main
from parlour.errors import FailedCall
from parlour.storage import failures
from parlour.storage.privacy import deletion
from tests.cli.installed import finished, staged
from tests.rig.model_server import Reply

OUT_OF_MEMORY = FailedCall("ollama", "qwen3:32b", 500, "Model requires more memory (21 GiB).\nFree: 7 GiB.")


@pytest.fixture
def explain(database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    Path("config.json").write_text(json.dumps({"models": {"poet": {"chat_description": "A poet."}}}))
    return lambda *arguments: asyncio.to_thread(CliRunner().invoke, main, ["explain", *arguments])


async def stored(database):
    return await database.read(lambda connection: connection.scalar(select(func.count(failures.failures.c.reference))))


async def test_a_reference_gives_every_fact_however_it_was_copied(database, explain):
    reference = await failures.record(database, OUT_OF_MEMORY, agent="poet", user_id=2**62)

    result = await explain(f" `{reference.lower()}`.")

    assert result.exit_code == 0
    for fact in (reference, " UTC", str(2**62), "poet", "ollama", "qwen3:32b", "HTTP 500", "(21 GiB)", "Free: 7 GiB"):
        assert fact in result.output


async def test_the_list_has_the_newest_first_with_the_start_of_the_words(database, explain):
    assert "No answer has failed" in (await explain()).output
    first = await failures.record(database, OUT_OF_MEMORY, agent="poet")
    second = await failures.record(database, FailedCall("groq", "m", None, "Daily quota. " + "x" * 9000), agent="poet")

    output = (await explain()).output

    assert output.index(second) < output.index("Daily quota.") < output.index(first) < output.index("more memory")
    assert len(output) < 600


async def test_a_providers_words_cannot_drive_the_terminal_or_break_the_store(database, explain):
    call = FailedCall("groq", "m", 10**12, "a\x1b]0;title\x07b\0c\ud800")
    output = (await explain(await failures.record(database, call, agent="poet"))).output
    assert "a]0;titleb" in output


async def test_old_failures_are_hidden_at_once_and_deleted_by_expiry(database, explain, monkeypatch):
    now = time.time()
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now - (failures.KEPT_DAYS + 1) * 86400)
        old = await failures.record(database, OUT_OF_MEMORY, agent="poet")
    await failures.record(database, OUT_OF_MEMORY, agent="poet")

    result = await explain(old)
    assert result.exit_code == 1 and "kept for 7 days" in result.output
    await deletion.delete_expired(database)
    assert await stored(database) == 1


async def test_only_the_newest_of_a_flood_are_kept(database, monkeypatch):
    monkeypatch.setattr(failures, "MAX_KEPT", 2)
    references = [await failures.record(database, OUT_OF_MEMORY, agent="poet") for _ in range(4)]
    await deletion.delete_expired(database)
    assert [each.reference for each in await database.read(failures.latest, 9)] == references[:1:-1]


async def test_nothing_is_stored_for_a_conversation_that_was_deleted_meanwhile(database):
    assert await failures.record(database, OUT_OF_MEMORY, agent="poet", conversation_id=404) is None
    assert await stored(database) == 0


async def test_a_failed_question_in_the_terminal_names_the_command_that_explains_it():
    async with staged() as stage:
        stage.model.script = lambda call: Reply(error=(403, {"message": "Your region is not supported."}))
        _, output = await finished(stage, "chat", "Hello")
        status, explained = await finished(stage, "explain", re.search(r"parlour explain (\w+)", output)[1])

    assert status == 0 and "Your region is not supported." in explained
