import asyncio
import gc
import io
from pathlib import Path

import pytest
from PIL import Image

from parlour import ConversationManager, File, InputError, ProviderError, setup_assistant
from parlour.api.unsaved import memory_database
from parlour.storage import conversations
from tests.api.home import REFUSED, calling, echo
from tests.rig.model_server import Reply
from tests.rig.waiting import until

pytestmark = pytest.mark.usefixtures("home")
with_and_without_a_user = pytest.mark.parametrize("user", ["ada", None])
NOTE = File("note.txt", "text/plain", b"The gate code is 4711.")


def long_log():
    lines = [f"Line {number}: the pump runs as usual." for number in range(3000)]
    lines[2500] = "The zeppelin is moored at hangar nine."
    return File("log.txt", "text/plain", "\n".join(lines).encode())


def scan():
    data = io.BytesIO()
    Image.effect_noise((400, 500), 80).convert("RGB").save(data, "PDF")
    return File("scan.pdf", "", data.getvalue())


async def ask(manager, text, *files):
    manager.add_message(text, files)
    return await manager.call_api()


def brief(model):
    model.script = lambda _: Reply(["ok"])


@with_and_without_a_user
async def test_a_path_reaches_the_model_and_the_history_shows_only_what_was_said(model, user):
    brief(model)
    Path("menu.txt").write_bytes("Crème brûlée".encode("utf-16"))
    manager = ConversationManager(user)
    await ask(manager, "Hello")
    manager.add_message("What is for dessert?", files="menu.txt")
    await manager.call_api()
    await ask(manager, "Sure?")
    assert [call.prompt.count("Crème brûlée") for call in model.calls] == [0, 1, 1]
    said = [message["content"] for message in manager.get_history(exclude_system=True)]
    assert said == ["Hello", "ok", "What is for dessert?", "ok", "Sure?", "ok"]
    assert (Path("storage").exists(), manager.conversation_id) == ((True, "1") if user else (False, None))


@with_and_without_a_user
async def test_the_end_of_a_long_file_stays_within_reach(model, user):
    brief(model)
    manager = ConversationManager(user)
    manager.set_system("direct", conversation_max_tokens=4000)
    await ask(manager, "Read this", long_log())
    assert "too long to read whole" in manager.last_answer.notices[0]
    assert "hangar nine" not in model.calls[-1].prompt
    await ask(manager, "Where is the zeppelin moored?")
    assert "hangar nine" in model.calls[-1].prompt
    assert manager.last_answer.notices == ()
    model.script = calling("read_attachment", name="log.txt", part=2)
    assert "[log.txt, part 2 of" in await ask(manager, "Go on")


@with_and_without_a_user
async def test_a_scan_goes_as_an_image_and_what_cannot_be_read_is_named(model, user):
    manager = ConversationManager(user)
    await ask(manager, "", scan(), File("clip.mp4", "video/mp4", b"film"))
    assert len(model.calls[0].images) == 1
    assert any(notice.startswith("Left out: clip.mp4") for notice in manager.last_answer.notices)


async def test_files_that_cannot_be_used_are_refused_before_any_call(model):
    manager = ConversationManager()
    for files, cause in [("gone.txt", "gone.txt cannot be read"), ("agents", "not a file"), ([b"x"], "not bytes")]:
        with pytest.raises(InputError, match=cause):
            manager.add_message("Read", files)
    with pytest.raises(InputError, match=r"clip\.mp4"):
        await ask(manager, "", File("clip.mp4", "", b"film"))
    assert not model.calls


async def test_a_failed_call_can_be_repeated_and_a_later_program_has_the_file(model, database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    manager = ConversationManager("ada")
    model.script = lambda _: REFUSED
    with pytest.raises(ProviderError):
        await ask(manager, "Code?", NOTE)
    brief(model)
    await manager.call_api()
    assert model.calls[-1].prompt.count("4711") == 1
    later = ConversationManager("ada")
    await later.load_latest_conversation()
    model.script = calling("read_attachment", name="note.txt", part=1)
    assert "4711" in await ask(later, "Again?")


async def test_a_file_stays_with_its_question_when_another_writer_comes_between(model):
    slow = ConversationManager("ada")
    await ask(slow, "Hello")
    quick = ConversationManager("ada")
    await quick.load_latest_conversation()
    gate = asyncio.Event()
    model.script = lambda _: Reply(["ok"], gate=gate)
    waiting = asyncio.create_task(ask(slow, "Code?", NOTE))
    await until(lambda: len(model.calls) == 2)
    model.script = echo
    await ask(quick, "Meanwhile")
    gate.set()
    await waiting
    model.script = calling("read_attachment", name="note.txt", part=1)
    assert "4711" in await ask(slow, "Again?")


async def test_unsaved_conversations_are_apart_and_leave_memory_once_dropped(model):
    first = ConversationManager()
    await ask(first, "Code?", NOTE)
    owner = first._open.stored.owner
    del first
    gc.collect()
    model.script = calling("search_documents", query="gate code")
    assert "Nothing matches." in await ask(ConversationManager(), "Code?", File("other.txt", "", b"Tea."))
    assert await (await memory_database()).read(conversations.count, owner) == 0


async def test_an_assistant_takes_files_and_drops_those_of_a_failed_call(model):
    assistant = await setup_assistant({"assistantName": "helper"})
    model.script = lambda _: REFUSED
    with pytest.raises(ProviderError):
        await assistant.run("Code?", files=[NOTE])
    brief(model)
    await assistant.run("Drink?", files=[File("drink.txt", "", b"Oolong")])
    assert "Oolong" in model.calls[-1].prompt
    assert "4711" not in model.calls[-1].prompt
