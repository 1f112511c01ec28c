import asyncio
import logging

import pytest

from parlour.app import app, indexer, reloader
from parlour.providers import Providers
from tests.operations.conftest import PRICED, configure
from tests.rig.waiting import until


@pytest.fixture
async def club(stage, monkeypatch, caplog):
    monkeypatch.setattr(reloader, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(indexer, "CHECK_SECONDS", 0.02)
    caplog.set_level(logging.INFO, "parlour")
    await stage.open(**PRICED)
    stage.bot.app.tasks.start(reloader.Reloader(stage.bot.app).watch())
    return stage


async def reloaded(club, **changes):
    before = club.bot.app.config
    configure(club, **changes)
    await until(lambda: club.bot.app.config is not before)


async def test_an_edited_prompt_is_used_next_over_the_same_connection(club):
    await club.ask(club.ann, "one")
    (club.folder / "agents/helper.txt").write_text("You are a pirate.")
    await until(lambda: "pirate" in club.bot.app.config.default_agent.prompt)
    await club.ask(club.ann, "two")
    assert club.prompt == "You are a pirate."
    assert not club.model.calls[0].disconnected


async def test_a_linked_config_that_an_editor_replaces_is_reloaded_and_keeps_its_folder(club, tmp_path):
    """As in the Docker image, where it is a link into a mounted folder."""
    link = club.folder / "config.json"
    target = tmp_path / "config.json"
    target.write_text(link.read_text())
    link.unlink()
    link.symlink_to(target)
    (tmp_path / "saved.json").write_text(target.read_text().replace("Rhymes", "Sings"))
    (tmp_path / "saved.json").replace(target)
    await until(lambda: club.bot.app.config.agents["poet"].description == "Sings")
    assert club.bot.app.config.folder == club.folder


async def test_a_bad_edit_keeps_the_old_settings_and_says_why_once(club, caplog):
    configure(club, models={"helper": {"agent_file": "agents/new.txt"}})
    await until(lambda: "new.txt does not exist" in caplog.text)
    await club.ask(club.ann, "one")
    assert club.prompt == "You are a helper."
    assert caplog.text.count("new.txt does not exist") == 1

    (club.folder / "agents/new.txt").write_text("You are new.")
    await until(lambda: club.bot.app.config.default_agent.prompt == "You are new.")


async def test_a_running_turn_finishes_on_the_old_providers_which_are_then_closed(club):
    answer = await club.midway(club.ann, "go")
    await reloaded(club, providers={"openai": {"timeoutSeconds": 30}})
    await club.finish()
    assert answer.text == "first second"
    await until(lambda: club.model.calls[0].disconnected)
    assert await club.ask(club.ann, "again")


async def test_messages_counted_before_a_reload_still_count_after_it(club):
    await reloaded(club, limits={"messagesPerMinute": 1})
    await club.ask(club.ann, "one")
    await reloaded(club, limits={"messagesPerMinute": 2})
    assert (await club.ask(club.ann, "two")).text == "ok"
    assert "limit of 2" in (await club.ask(club.ann, "three")).text


async def test_a_user_file_that_was_due_is_written_across_a_reload(club):
    await reloaded(club, logPath="logs")
    await club.ask(club.ann, "remember this")
    await reloaded(club)
    path = club.folder / "logs" / f"{club.ann.id}.json"
    await until(path.exists)
    assert path.read_text().count('"content": "remember this"') == 1


async def test_documents_are_indexed_as_they_change_and_forgotten_with_their_folder(club, caplog):
    async def found():
        return [passage.text for passage in await club.bot.app.runtime.libraries.search(["config:helper"], "open")]

    (folder := club.folder / "handbook").mkdir()
    (folder / "broken.exe").write_bytes(b"\0\1")
    await reloaded(club, models={"helper": {"retrieval": True, "documents": "handbook"}})
    club.bot.app.tasks.start(indexer.Indexer(club.bot.app).watch())
    await until(lambda: "broken.exe" in caplog.text)
    await club.ask(club.ann, "meanwhile")
    assert caplog.text.count("broken.exe") == 1

    (folder / "hours.txt").write_text("We open at nine.")
    await until(lambda: "1 indexed" in caplog.text)
    assert await found() == ["We open at nine."]

    await reloaded(club, models={"helper": {"retrieval": True}})
    async with asyncio.timeout(10):
        while await found():
            await asyncio.sleep(0.02)


async def test_a_model_that_is_slow_to_get_ready_does_not_hold_up_the_start(stage, monkeypatch):
    monkeypatch.setattr(app, "WARM_SECONDS", 0.01)
    monkeypatch.setattr(Providers, "warm", lambda self, agent: asyncio.Event().wait())
    club = await stage.open(**PRICED)
    assert (await club.ask(club.ann, "hello")).text == "ok"
