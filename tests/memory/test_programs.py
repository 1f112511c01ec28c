import asyncio

import pytest

from parlour import ConversationManager, InputError
from parlour.policy import time_zones
from tests.api.home import calling, configure, echo
from tests.cli.test_chat import Terminal


@pytest.fixture(autouse=True)
def config(model):
    configure({"helper": {"agent_file": "agents/helper.txt", "memory": True}})
    model.script = echo


async def ask(user, text):
    manager = ConversationManager(user)
    manager.add_message(text)
    await manager.call_api()
    return manager.last_answer


async def test_a_manager_remembers_and_recalls_for_its_user_alone(model):
    model.script = calling("remember", note="Is vegetarian")
    assert (await ask("ada", "My oboe is called Gerald")).notices == ("Noted: Is vegetarian",)
    model.script = calling("recall", query="oboe")
    recalled = (await ask("ada", "Which oboe?")).text
    assert "Gerald" in recalled
    assert "Which" not in recalled
    assert "Is vegetarian" in model.calls[-1].prompt
    await ask("bea", "Which oboe?")
    assert "Gerald" not in model.calls[-1].prompt
    assert "vegetarian" not in model.calls[-1].prompt


async def test_without_a_user_there_is_no_memory(model):
    await ask(None, "hello")
    assert "tools" not in model.calls[-1].body
    with pytest.raises(InputError, match="needs a user"):
        await ConversationManager().memory()


async def test_a_program_cannot_change_another_users_note():
    own = await ConversationManager("ada").memory()
    other = await ConversationManager("bea").memory()
    note = await own.add("Is vegetarian")
    assert await other.delete(note.id) == 0
    with pytest.raises(LookupError):
        await other.edit(note.id, "Eats anything")
    assert await own.note(note.id) == note


async def test_the_terminal_shows_and_changes_memory(model):
    async with Terminal() as terminal:
        await terminal.types("/memory add Is vegetarian\r", then="made here")
        await terminal.types("/memory edit 1 Is vegan\r", then="made here")
        await terminal.types("/memory delete one\r", then="Give the id of a note")
        await terminal.types("/memory timezone tokyo\r", then="Asia/Tokyo")
        await terminal.types("hello\r", then="re: hello")
    assert "- Is vegan" in model.calls[-1].prompt


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("EUROPE/berlin", "Europe/Berlin"),
        ("São Paulo", "America/Sao_Paulo"),
        ("UTC+2", "Etc/GMT-2"),
        ("-03:00", "Etc/GMT+3"),
        ("GMT + 5:30", "Asia/Kolkata"),
        ("EST", "America/New_York"),
        ("mst", "America/Denver"),
        ("PST", "America/Los_Angeles"),
        ("CEST", "Europe/Berlin"),
        ("Pacific Time", "America/Los_Angeles"),
        ("Central European Summer Time", "Europe/Berlin"),
        ("India", "Asia/Kolkata"),
    ],
)
async def test_a_time_zone_is_found_as_people_type_it(typed, name):
    assert (await time_zones.parse(typed)).key == name


async def test_a_short_name_suggests_its_zone_before_the_cities_that_hold_its_letters():
    assert await time_zones.suggest("est", 1) == ["America/New_York"]


@pytest.mark.local_model
async def test_with_a_local_embedding_model_recall_finds_other_words_for_the_same_thing(model):
    agents = {"helper": {"agent_file": "agents/helper.txt", "memory": True}}
    configure(agents, embeddings={"provider": "local", "model": "Xenova/all-MiniLM-L6-v2"})
    await ask("ada", "Our spaniel had puppies")
    model.script = calling("recall", query="dog")
    async with asyncio.timeout(120):
        while "spaniel" not in (await ask("ada", "Hm?")).text:  # it is embedded in the background
            await asyncio.sleep(0.5)
