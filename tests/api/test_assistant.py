import asyncio
import json
from pathlib import Path

import pytest

import parlour
from parlour import File, InputError, NotFoundError, ProviderError, SetupError, ToolContext, setup_assistant, tool
from tests.api.home import REFUSED, calling, echo, python

pytestmark = pytest.mark.usefixtures("home")


def helper(tools=(), **config):
    return setup_assistant({"assistantName": "helper", **config}, tools)


@pytest.mark.parametrize("threadid", ["NEW", "REUSE", "id"])
@pytest.mark.parametrize("assistantid", ["NEW", "REUSE", "id"])
async def test_each_pair_of_ids_keeps_or_replaces_what_it_should(
    model, database_url, monkeypatch, assistantid, threadid
):
    monkeypatch.setenv("DATABASE_URL", database_url)
    first = await helper(instructions="Be kind.", model="m")
    await first.run("one")
    await parlour.close()

    second = await helper(
        assistantid=assistantid.replace("id", first.id), threadid=threadid.replace("id", first.thread_id)
    )
    await second.run("two")
    keeps_assistant = assistantid != "NEW"
    keeps_thread = threadid == "id" or (threadid == "REUSE" and keeps_assistant)
    sent = [text for _, text in model.calls[-1].turns]
    assert (second.id == first.id, "Be kind." in sent, model.calls[-1].body["model"] == "m") == (keeps_assistant,) * 3
    assert (second.thread_id == first.thread_id, "one" in sent) == (keeps_thread,) * 2

    third = await helper()
    assert (third.id, third.thread_id) == (second.id, second.thread_id)
    for key, old, is_kept in (("assistantid", first.id, keeps_assistant), ("threadid", first.thread_id, keeps_thread)):
        if not is_kept:
            with pytest.raises(NotFoundError, match=old):
                await helper(**{key: old})


async def test_processes_that_start_together_share_one_assistant_and_thread(database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    program = """
import asyncio, parlour
assistant = asyncio.run(parlour.setup_assistant({"assistantName": "helper"}))
print(assistant.id, assistant.thread_id)
"""
    results = await asyncio.gather(python("-c", program), python("-c", program))
    assistant = await helper()
    assert [done.out + done.err for done in results] == [f"{assistant.id} {assistant.thread_id}\n"] * 2


async def test_another_assistants_thread_can_be_used_and_is_not_deleted_by_new(model):
    other = await helper(assistantName="other")
    await (await helper(threadid=other.thread_id)).run("one")
    await helper(assistantid="NEW", threadid="NEW")
    await other.run("two")
    assert ("user", "one") in model.calls[-1].turns


@pytest.mark.parametrize(
    ("config", "error", "cause"),
    [
        ({"assistantid": "asst_abc"}, InputError, "shut down"),
        ({"threadid": "thread_abc"}, InputError, "shut down"),
        ({"threadid": "nope"}, NotFoundError, "nope"),
        ({"provider": "azure"}, InputError, "azureai"),
        ({"provider": "azureai"}, SetupError, "AZURE_OPENAI_ENDPOINT"),
        ({"retreival": True}, InputError, "retrieval"),
        ({"temperature": 7}, InputError, "temperature"),
        ({"assistantName": None}, InputError, "assistantName"),
    ],
)
async def test_a_wrong_set_up_is_named_and_deletes_nothing(config, error, cause):
    first = await helper()
    with pytest.raises(error, match=cause):
        await helper(**{"assistantid": "NEW"} | config)
    assert (await helper()).thread_id == first.thread_id


async def test_azure_is_sent_the_credentials_and_they_are_not_stored(model):
    credentials = {"key": "azure-secret", "endPoint": model.url.removesuffix("/v1")}
    await (await helper(provider="azureai", model="deployment", credentials=credentials)).run("hello")
    await parlour.close()
    assert (model.calls[0].path, model.calls[0].headers["Authorization"]) == (
        "/openai/v1/chat/completions",
        "Bearer azure-secret",
    )
    kept = b"".join(path.read_bytes() for path in Path("storage").iterdir())
    assert b"deployment" in kept
    assert not any(secret.encode() in kept for secret in credentials.values())


async def test_user_data_reaches_handlers_as_it_is_and_an_addition_lasts_one_call(model):
    seen, pool = [], object()

    @tool
    async def look(ctx: ToolContext) -> str:
        """Look."""
        seen.append((ctx.user_data["pool"], ctx.user_data["user_id"]))
        return "done"

    assistant, model.script = await helper([look], userData={"pool": pool}), calling("look")
    await assistant.run("one", {"user_id": "customer-7"})
    await assistant.run("two")
    assert seen == [(pool, "customer-7"), (pool, None)]
    assert "customer-7" not in json.dumps([call.body for call in model.calls])


async def test_code_and_documents_work_and_new_deletes_the_documents(model):
    assistant = await helper(code=True, retrieval=True)
    Path("hours.md").write_text("The shop opens at nine.")
    await assistant.add_document("hours.md")
    await assistant.add_document(File("prices.txt", "text/plain", b"Tea costs two."))
    await assistant.remove_document("prices.txt")
    with pytest.raises(InputError, match=r"gone\.md"):
        await assistant.add_document("gone.md")
    model.script = calling("run_python", code="6 * 7")
    assert "42" in await assistant.run("sum")
    model.script = calling("search_documents", query="opens")
    assert "nine" in await (await helper()).run("when?")
    assert await assistant.documents() == ["hours.md"]
    await helper(assistantid="NEW")
    assert await assistant.documents() == []


async def test_a_failed_run_leaves_the_thread_as_it_was(model):
    assistant, model.script = await helper(), lambda _: REFUSED
    with pytest.raises(ProviderError):
        await assistant.run("one")
    model.script = echo
    await assistant.run("two")
    assert model.calls[-1].turns == [("user", "two")]
