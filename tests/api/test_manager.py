import asyncio
import json

import pytest

from parlour import ConversationManager, InputError, NotFoundError, ProviderError, SetupError
from parlour.messages import Message
from parlour.storage import conversations, messages
from tests.api.home import REFUSED, calling, echo, python, said, with_handbook, with_tools
from tests.rig.model_server import Reply

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def shared(database, database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    return database


async def ask(manager, text):
    manager.add_message(text)
    return await manager.call_api()


async def streamed(manager, text):
    manager.add_message(text)
    return "".join([piece async for piece in manager.stream()])


async def opened(key="1", user="ada"):
    manager = ConversationManager(user)
    await manager.load_conversation_by_id(key)
    return manager


async def stored(key="1"):
    return (await opened(key)).get_history(exclude_system=True)


async def test_without_a_user_or_a_config_it_talks_and_leaves_no_file(model, tmp_path, monkeypatch):
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    manager = ConversationManager()
    assert [await ask(manager, "one"), await streamed(manager, "two")] == ["re: one", "re: two"]
    await manager.save_history()
    assert [text for _, text in model.calls[-1].turns] == ["You are a helpful assistant.", "one", "re: one", "two"]
    assert not await manager.load_latest_conversation()
    assert list(empty.iterdir()) == []
    with pytest.raises(SetupError, match="parlour init"):
        manager.set_system("config", model_id="poet")


async def test_each_mode_sets_the_prompt_and_the_options(model):
    manager = ConversationManager()
    manager.set_system("direct", agent_prompt="Be brief.", model="m", temperature=0, response_tokens=150)
    await ask(manager, "a")
    manager.set_system("file", agent_file_path="agents/helper.txt", conversation_max_tokens=5)
    await ask(manager, "b")
    manager.set_system("config", model_id="poet")
    await ask(manager, "c")
    direct, file, config = model.calls
    options = [
        (
            c.turns[0][1],
            c.body["model"],
            c.body["temperature"],
            c.body.get("max_tokens") or c.body["max_completion_tokens"],
        )
        for c in (direct, config)
    ]
    assert options == [("Be brief.", "m", 0, 150), ("You rhyme.", "verse-model", 0.6, 75)]
    assert file.turns == [("system", "You help."), ("user", "b")]
    assert len(manager.get_history()) == 7


@pytest.mark.parametrize(
    ("mode", "options", "error", "cause"),
    [
        ("config", {"model_id": "poe"}, NotFoundError, '"poe".*"poet"'),
        ("file", {"agent_file_path": "gone.txt"}, SetupError, "gone.txt"),
        ("file", {}, InputError, "agent_file_path"),
        ("direct", {"model_id": "poet"}, InputError, "agent_prompt"),
        ("direct", {"temperature": 9}, InputError, "temperature"),
        ("other", {}, InputError, "other"),
    ],
)
async def test_a_wrong_system_is_named_and_changes_nothing(mode, options, error, cause):
    manager = ConversationManager()
    with pytest.raises(error, match=cause):
        manager.set_system(mode, **options)
    assert manager.get_history() == [{"role": "system", "content": "You help."}]


async def test_conversations_are_listed_searched_and_resumed_with_their_own_prompts(model, shared):
    manager = ConversationManager("ada")
    manager.set_system("direct", agent_prompt="Be brief.")
    await ask(manager, "about tea")
    manager.start_new_conversation()
    manager.set_system("config", model_id="poet")
    await ask(manager, "about rain")

    later = ConversationManager("ada")
    assert [(each.id, each.name) for each in await later.list_conversations()] == [
        ("2", "about rain"),
        ("1", "about tea"),
    ]
    assert [(each.id, each.snippet) for each in await later.search("tea")] == [("1", "re: about tea")]
    assert await later.load_latest_conversation()
    assert later.agent.id == "poet"
    with pytest.raises(NotFoundError, match='"9"'):
        await later.load_conversation_by_id(9)
    assert later.conversation_id == "2"
    await later.load_conversation_by_id("1")
    await ask(later, "more")
    assert [text for _, text in model.calls[-1].turns] == ["Be brief.", "about tea", "re: about tea", "more"]
    later.set_system("direct", agent_prompt="Be long.")
    await later.save_history()
    assert (await opened()).get_history()[0]["content"] == "Be long."
    assert await ConversationManager("Ada").list_conversations() == []


@pytest.mark.parametrize("call", [ask, streamed])
@pytest.mark.parametrize("failure", [REFUSED, Reply(["half "], hang_up=True)])
async def test_a_failed_call_can_be_repeated(model, call, failure):
    manager, model.script = ConversationManager("ada"), lambda _: failure
    with pytest.raises(ProviderError):
        await call(manager, "hello")
    assert manager.get_history(True) == said("hello")
    model.script = echo
    await manager.call_api()
    assert manager.get_history(True) == await stored() == said("hello", "re: hello")
    with pytest.raises(InputError, match="no message"):
        await manager.call_api()


async def test_a_discarded_question_is_not_sent_again(model):
    manager = ConversationManager("ada")
    manager.add_message("saved")
    await manager.save_history()
    manager.add_message("unsaved")
    await manager.discard_unanswered()
    await ask(manager, "next")
    assert await stored() == said("next", "re: next")
    assert model.calls[-1].turns[1:] == [("user", "next")]


async def test_a_stream_stores_the_question_first_and_keeps_what_came_before_it_was_closed(model):
    manager, model.script = ConversationManager("ada"), lambda _: Reply(["first words"], stall=True)
    manager.add_message("hello")
    stream = manager.stream()
    assert await anext(stream) == "first words"
    assert await stored() == said("hello")
    with pytest.raises(InputError, match="still streaming"):
        await manager.save_history()
    await stream.aclose()
    assert await stored() == said("hello", "first words")

    manager.add_message("again")
    async for _ in manager.stream():
        break
    await manager.save_history()
    assert await stored() == said("hello", "first words", "again", "first words")


async def test_deleting_the_history_keeps_only_the_system_message(shared):
    manager = ConversationManager("ada")
    manager.set_system("direct", agent_prompt="Be brief.")
    await ask(manager, "a secret")
    await manager.delete_history()
    assert manager.get_history() == (await opened()).get_history() == [{"role": "system", "content": "Be brief."}]
    assert await manager.search("secret") == []
    assert [each.name for each in await manager.list_conversations()] == ["Be brief."]
    await ask(manager, "afresh")
    assert [(each.id, each.name) for each in await manager.list_conversations()] == [("1", "afresh")]


async def test_a_discord_conversation_is_continued_in_a_copy_of_what_people_saw(model, shared):
    def in_discord(connection):
        conversation = conversations.create(connection, "user:42", "hi", "poet", home=7)
        messages.append(connection, conversation, None, [Message("user", "hi", "a quote"), Message("assistant", "ho")])

    await shared.write(in_discord)
    manager = await opened(user=42)
    await manager.save_history()
    assert len(await manager.list_conversations()) == 1
    await streamed(manager, "more")
    assert [text for _, text in model.calls[-1].turns] == ["You rhyme.", "hi", "ho", "more"]
    assert (await opened("1", 42)).get_history(True) == said("hi", "ho")
    assert (await opened("2", 42)).get_history(True) == said("hi", "ho", "more", "re: more")


async def test_a_conversation_that_was_deleted_elsewhere_is_neither_sent_nor_brought_back(model, shared):
    manager = ConversationManager("ada")
    await ask(manager, "one")
    await shared.write(conversations.delete, [1])
    with pytest.raises(NotFoundError, match="deleted"):
        await ask(manager, "two")
    assert len(model.calls) == 1


def assert_whole_turns(history, questions):
    asked = [message["content"] for message in history[::2]]
    assert sorted(asked) == sorted(questions)
    assert history == said(*[text for question in asked for text in (question, f"re: {question}")])


@pytest.mark.parametrize("call", [ask, streamed])
async def test_managers_in_one_conversation_keep_every_turn_whole(model, shared, call):
    await ask(ConversationManager("ada"), "start")
    model.script = lambda c: Reply(["re: ", c.last_user_text], tokens_per_second=20 + 30 * (len(model.calls) % 3))

    async def talk(name):
        manager = await opened()
        for number in range(3):
            assert await call(manager, f"{name}{number}") == f"re: {name}{number}"

    await asyncio.gather(*map(talk, "abc"))
    assert_whole_turns(await stored(), ["start", *(f"{name}{number}" for name in "abc" for number in range(3))])


async def test_two_processes_in_one_conversation_keep_every_turn_whole(shared):
    await ask(ConversationManager("ada"), "start")
    program = """
import asyncio, sys, parlour
async def main():
    manager = parlour.ConversationManager("ada")
    await manager.load_latest_conversation()
    for number in range(30):
        manager.add_message(f"{sys.argv[1]}{number}")
        [piece async for piece in manager.stream()] if number % 2 else await manager.call_api()
asyncio.run(main())
"""
    assert [done.err for done in await asyncio.gather(*(python("-c", program, name) for name in "ab"))] == ["", ""]
    assert_whole_turns(await stored(), ["start", *(f"{name}{number}" for name in "ab" for number in range(30))])


async def test_a_handler_learns_the_user_and_the_conversation_and_a_guarded_tool_needs_approval(model):
    with_tools()
    manager, model.script = ConversationManager("ada"), calling("whoami")
    manager.set_system("config", model_id="clerk")
    seen = json.loads(await ask(manager, "who?"))
    assert (seen["shop"], seen["user_id"], seen["conversation_id"], seen["guild_id"]) == ("n", "ada", "1", None)
    assert [file.data for file in manager.last_answer.files] == [b"card"]
    assert len(await stored()) == 2
    model.script = calling("refund", order=1)
    assert "did not approve" in await ask(manager, "refund")


async def test_an_agents_documents_are_indexed_on_first_use_with_or_without_a_user(model):
    with_handbook()
    model.script = calling("search_documents", query="opens")
    nobody, ada = ConversationManager(), ConversationManager("ada")
    for manager in (nobody, ada):
        manager.set_system("config", model_id="support")
    assert "opens at nine" in await ask(nobody, "when?")
    assert "opens at nine" in await ask(ada, "when?")


def test_a_misspelled_provider_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match='Did you mean "anthropic"'):
        ConversationManager().set_system("direct", provider="antropic")
