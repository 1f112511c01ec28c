from parlour import ConversationManager, File, setup_assistant
from tests.bot.test_privacy import SECRET, files_holding


async def test_delete_history_leaves_the_text_in_no_file(model, home, tmp_path):
    manager = ConversationManager(user_id="ann")
    manager.add_message(SECRET)
    await manager.call_api()
    assert await files_holding(tmp_path, SECRET)
    await manager.delete_history()
    assert not await files_holding(tmp_path, SECRET)


async def test_new_and_remove_document_leave_the_text_in_no_file(model, home, tmp_path):
    settings = {"assistantName": "helper", "retrieval": True}
    assistant = await setup_assistant(settings)
    await assistant.run("zqthread")
    for word in ("zqremoved", "zqreplaced"):
        await assistant.add_document(File(f"{word[2:]}.txt", "text/plain", word.encode()))
    for word, delete in (
        ("zqremoved", lambda: assistant.remove_document("removed.txt")),
        ("zqthread", lambda: setup_assistant(settings | {"threadid": "NEW"})),
        ("zqreplaced", lambda: setup_assistant(settings | {"assistantid": "NEW"})),
    ):
        assert await files_holding(tmp_path, word)
        await delete()
        assert not await files_holding(tmp_path, word)
