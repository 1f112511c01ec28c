import asyncio
import json
from pathlib import Path

import pytest

from parlour import ConversationManager, InputError, StorageError
from parlour.config import load_config
from parlour.storage import conversations
from parlour.storage.user_files import mirror
from tests.api.home import configure, said, user_file
from tests.rig.waiting import until

FILE = Path("logs/ada.json")


@pytest.fixture(autouse=True)
def logs(home):
    configure(defaults={"logPath": "logs"})
    FILE.parent.mkdir()


def written():
    return json.loads(FILE.read_text())


async def talk(manager, text):
    manager.add_message(text)
    await manager.call_api()
    await manager.save_history()


async def test_a_file_is_continued_in_place_or_gains_a_conversation_and_the_rest_is_unchanged(model):
    expected = user_file()
    FILE.write_text(json.dumps(expected))
    manager = ConversationManager("ada")
    await manager.load_latest_conversation()
    assert manager.get_history() == expected["conversations"][1]["messages"]
    await talk(manager, "And the brakes?")
    expected["conversations"][1]["messages"] += said("And the brakes?", "re: And the brakes?")
    assert written() == expected
    assert model.calls[0].turns[0] == ("system", "You mend bicycles.")

    await talk(ConversationManager("ada"), "New topic")
    *old, new = written()["conversations"]
    assert (old, written()["totalConversations"]) == (expected["conversations"], 3)
    assert (new["conversationId"], new["name"]) == ("3", "New topic")
    assert new["messages"] == [{"role": "system", "content": "You help."}, *said("New topic", "re: New topic")]
    assert (list(FILE.parent.iterdir()), FILE.stat().st_mode & 0o777) == ([FILE], 0o600)


async def test_deleted_history_leaves_the_file():
    FILE.write_text(json.dumps(user_file()))
    manager = ConversationManager("ada")
    await manager.load_conversation_by_id("1")
    await manager.delete_history()
    assert "Which tea?" not in FILE.read_text()
    assert written()["conversations"][0]["timestamp"] == "2024-11-03T10:00:00Z"


async def test_no_user_id_reaches_another_users_file_on_any_file_system():
    users = ["ada", "Ada", "ADA", "../ada", "a/b", "a\\b", "a_b", ".", "..", "con", "é", "e\u0301", "語" * 200, "ada "]
    for user in users * 2:
        await talk(ConversationManager(user), f"I am {user}")
    files = list(FILE.parent.iterdir())
    assert len({file.name.casefold() for file in files}) == len(users)
    documents = [json.loads(file.read_text()) for file in files]
    assert {(each["userId"], each["totalConversations"]) for each in documents} == {(user, 2) for user in users}
    for user in ("", " ", "a\0b", "x" * 201, True):
        with pytest.raises(InputError, match="user id"):
            ConversationManager(user)


@pytest.mark.parametrize("was_adopted", [False, True])
async def test_a_corrupt_file_is_reported_and_never_overwritten(was_adopted):
    manager = ConversationManager("ada")
    if was_adopted:
        await talk(manager, "one")
    FILE.write_text('{"conversations": [')
    with pytest.raises(StorageError, match=r"ada\.json.*line 1"):
        await talk(manager, "two")
    assert FILE.read_text() == '{"conversations": ['
    FILE.unlink()
    await manager.save_history()
    assert "two" in FILE.read_text()


async def test_a_file_is_imported_once_and_a_change_is_written_soon(database, monkeypatch):
    monkeypatch.setattr(mirror, "DELAY_SECONDS", 0)
    FILE.write_text(json.dumps(user_file()))
    await asyncio.gather(*(mirror.UserFiles(load_config(), database).adopt("ada") for _ in range(2)))
    assert await database.read(conversations.count, "user:ada") == 2
    await database.write(conversations.delete, [1])
    restarted = mirror.UserFiles(load_config(), database)
    restarted.changed("ada")
    await until(lambda: written()["totalConversations"] == 1)
    await restarted.flush()


async def test_a_removed_file_stays_gone_with_its_temporaries(database):
    FILE.write_text(json.dumps(user_file()))
    FILE.with_name(".ada.json.0123abcd.tmp").write_text("left by a kill")
    files = mirror.UserFiles(load_config(), database)
    await files.adopt("ada")
    files.changed("ada")
    await database.write(conversations.delete, [1, 2])
    await files.delete("ada")
    files.changed("ada")
    await files.flush()
    assert list(FILE.parent.iterdir()) == []
