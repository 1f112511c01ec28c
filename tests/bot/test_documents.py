import asyncio
import json

from parlour.app.indexer import Indexer
from parlour.documents import Page
from parlour.storage.search.tables import documents
from tests.bot.admin_steps import create, run
from tests.rig.model_server import Reply

HANDBOOK = {
    "handbook/shop.md": "# Refunds\nRefunds take ten days.\n# Delivery\nDelivery takes two days.\n",
    "handbook/drafts/shop.md": "# Refunds\nRefunds may take a year.\n",
}
SETTINGS = {
    "retrieval": "always",
    "documents": "handbook",
    "documentsUrl": "https://shop.example/docs",
    "documentsExclude": ["drafts/"],
}


async def open_shop(stage, **settings):
    club = await stage.open(HANDBOOK, models={"helper": SETTINGS | settings})
    agent = club.bot.app.config.agents["helper"]
    await club.bot.app.runtime.libraries.sync_folder(agent.library, agent.documents, exclude=agent.documents_exclude)
    return club


async def test_passages_go_with_their_question_only_and_the_cited_one_is_linked(stage):
    club = await open_shop(stage)
    club.reply("Ten days [1].")
    answer = await club.ask(club.ann, "How many days does a refund take?")
    assert "[1] shop.md › Refunds\n# Refunds\nRefunds take ten days." in club.sent[0]
    assert "a year" not in club.sent[0]
    assert answer.text == "Ten days [1].\n-# Sources: [shop.md › Refunds](<https://shop.example/docs/shop.md#refunds>)"

    club.reply("I don't know.")
    answer = await club.ask(club.ann, "Why is that?")
    assert club.sent[0] == "How many days does a refund take?"
    assert "[1] shop.md › Refunds" in club.sent[-1]
    assert answer.text == "I don't know."
    assert len(club.model.calls) == 2

    await club.ask(club.ann, "What is the capital of France?")
    assert club.sent[-1] == "What is the capital of France?"


async def test_the_tool_goes_on_with_the_numbers_of_its_turn(stage):
    club = await open_shop(stage)
    replies = iter([Reply([], tool_calls=[("search_documents", {"query": "delivery"})]), Reply(["Ten [1], two [2]."])])
    club.model.script = lambda call: next(replies)
    answer = await club.ask(club.ann, "Refunds?")
    assert "[2] shop.md › Delivery" in club.sent[-1]
    assert "[1] [shop.md › Refunds](" in answer.text
    assert "[2] [shop.md › Delivery](" in answer.text


async def test_a_model_that_refuses_tools_still_gets_the_passages(stage):
    club = await open_shop(stage)
    refusal = Reply(error=(400, {"message": "registry.ollama.ai/library/gemma3:1b does not support tools"}))
    club.model.script = lambda call: refusal if call.body.get("tools") else Reply(["Ten days."])
    assert (await club.ask(club.ann, "Refunds?")).text == "Ten days."
    assert "Refunds take ten days." in club.sent[-1]


async def test_an_api_without_tools_gets_the_passages(stage):
    club = await open_shop(stage, api="completions", username="Guest", agentname="Clerk")
    await club.ask(club.ann, "Refunds?")
    assert "Refunds take ten days." in club.model.calls[-1].body["prompt"]
    assert "tools" not in club.model.calls[-1].body


async def test_a_removed_documents_text_is_neither_sent_again_nor_kept(club):
    await create(club)
    await run(club, "agents documents", agent="pirate", file=club.file("map.md", b"The gold is under the palm."))
    await club.slash(club.ann, "agent", club.general, name="pirate")
    replies = iter([Reply([], tool_calls=[("search_documents", {"query": "gold"})]), Reply(["Arr."]), Reply(["No."])])
    club.model.script = lambda call: next(replies)
    await club.ask(club.ann, "Where is it?", club.general)
    assert "under the palm" in club.sent[-1]

    server = await club.bot.app.servers.get(club.server.id)
    await club.bot.app.runtime.libraries.remove(server.agents["pirate"].library, "map.md")
    await club.ask(club.ann, "Say it again", club.general)
    assert "palm" not in json.dumps(club.model.calls[-1].body)
    stored = await club.bot.app.database.read(lambda db: db.exec_driver_sql("SELECT text, data FROM messages").all())
    assert "palm" not in str(stored)


async def test_documents_of_an_earlier_release_are_brought_up_to_date_in_the_background(stage):
    club = await open_shop(stage)
    app = club.bot.app
    await app.runtime.libraries.add_pages("conversation:1", "pets.md", [Page(None, "No dogs.")])
    await app.database.write(lambda connection: connection.execute(documents.update().values(layout=None)).rowcount)
    assert len(await app.runtime.libraries.outdated()) == 2
    app.tasks.start(Indexer(app).watch())
    async with asyncio.timeout(20):
        while await app.runtime.libraries.outdated():
            await asyncio.sleep(0.01)
    assert await app.runtime.libraries.search(["conversation:1"], "dogs")
