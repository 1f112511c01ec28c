import asyncio
import json

import pytest

from parlour.admin import agents
from tests.bot.admin_steps import change, create, fill, offered, pick, run, section, stored, talk_to
from tests.rig.waiting import until

LONG = "Speak like a sailor. " * 500 + "The end."
TOOLS = '''
from parlour import ToolContext, tool

@tool
async def peek(ctx: ToolContext) -> dict:
    """Shows userData."""
    return ctx.user_data

@tool
async def refund(ctx: ToolContext) -> str:
    """Pays out."""
    return "paid"
'''


async def test_a_new_agent_answers_at_once_and_only_in_its_server(stage, database_url):
    stage.database_url, elsewhere = database_url, stage.channel(stage.guild("other"), "lobby")
    club = await stage.open()
    assert "Created `pirate`" in (await create(club, description="Arr")).text
    await talk_to(club, "pirate")
    assert club.prompt == "You are a pirate."
    assert await offered(club, club.ann, elsewhere) == ["helper", "poet"]
    assert await offered(club, club.ann, club.discord.dm(club.ann)) == ["helper", "poet"]

    await club.open()
    assert "pirate" in await offered(club, club.ann)


async def test_every_setting_can_be_edited(stage):
    club = await stage.open(
        {"tools.py": TOOLS}, toolModules=["tools.py"], admins={"models": ["rig-model", "big"], "tools": ["peek"]}
    )
    panel = (await create(club)).message
    await change(club, panel, "Edit", description="Arr", prompt="You are a captain.")
    await change(
        club,
        panel,
        "Limits",
        temperature="0,5",
        conversation_max_tokens="8,000",
        response_tokens="200",
        context_count="0",
    )
    await change(club, panel, "Scenario", chat_description="At sea", agentname="Flint", username="Jim")
    await change(club, panel, "userData", user_data='{"ship": "Walrus"}')
    await club.click(club.admin, panel, "Model and tools")
    await pick(club, panel, "big", "model")
    await pick(club, panel, ["peek"], "tools")
    await club.click(club.admin, panel, "Switch code on")
    await club.click(club.admin, panel, "Switch search on")

    agent = await stored(club)
    assert (agent.description, agent.conversation_max_tokens, agent.context_count) == ("Arr", 8000, 0)
    assert (agent.server_data, agent.user_data) == ({"ship": "Walrus"}, {})
    await talk_to(club, "pirate")
    body = club.model.calls[-1].body
    assert (body["model"], body["temperature"]) == ("big", 0.5)
    assert 200 in body.values()
    assert {tool["function"]["name"] for tool in body["tools"]} == {"peek", "run_python", "search_documents"}
    assert all(part in club.prompt for part in ("At sea", "You are a captain.", "Flint", "Jim"))


async def test_a_long_prompt_comes_as_a_file_and_survives_other_edits(club):
    panel = (await create(club, prompt="", file=club.file("prompt.txt", b"\xef\xbb\xbf" + LONG.encode()))).message
    await change(club, panel, "Edit", description="Salty")
    await talk_to(club, "pirate")
    assert club.prompt == LONG


@pytest.mark.parametrize(
    ("button", "answers", "cause"),
    [
        ("Edit", {"name": "POET"}, "already an agent called `POET`"),
        ("Edit", {"name": "a`b"}, "no backtick"),
        ("Edit", {"name": " "}, "visible characters"),
        ("Edit", {"prompt": ""}, "needs a prompt"),
        ("Limits", {"temperature": "3"}, "Temperature: Type a number from 0 to 2."),
        ("Limits", {"response_tokens": "0"}, "Answer tokens: Type a number above 0."),
        ("Limits", {"context_count": "1001"}, "Messages remembered: Type a number from 0 to 1,000."),
        ("Limits", {"temperature": "nan"}, "Temperature"),
        ("Limits", {"response_tokens": "1501"}, "at most 1,500 answer tokens"),
        ("Limits", {"conversation_max_tokens": "16001"}, "at most 16,000 conversation tokens"),
        ("Limits", {"response_tokens": "1.5"}, "Answer tokens: Type a whole number"),
        ("userData", {"user_data": "[1]"}, "JSON object"),
        ("userData", {"user_data": '{"a": ' * 11 + "1" + "}" * 11}, "nested more than 10"),
        ("userData", {"user_data": '{"id": 123456789012345678901234567890}'}, "long numbers in quotes"),
    ],
)
async def test_a_bad_value_is_refused_with_its_cause(club, button, answers, cause):
    panel = (await create(club)).message
    before = await stored(club)
    assert cause in (await change(club, panel, button, **answers)).text
    assert await stored(club) == before


async def test_a_prompt_file_that_cannot_be_used_is_refused(club):
    for data, cause in [
        (b"x" * 70_000, "characters together"),
        (b" " * (2 << 20), "1 MB"),
    ]:
        assert cause in (await create(club, file=club.file("prompt.txt", data))).text


async def test_a_refused_form_hands_back_what_was_typed(club):
    assert (await create(club, "poet", LONG[:3000])).files == {"prompt.txt": LONG[:3000].strip().encode()}


async def test_the_last_change_can_be_undone_but_not_from_an_older_panel(stage, database_url):
    stage.database_url = database_url
    club = await stage.open()
    panel = (await create(club)).message
    assert "Undo" not in panel.buttons
    await change(club, panel, "Edit", prompt="Second.")
    older = (await run(club, "agents show", agent="PIRATE")).message
    await change(club, panel, "Edit", prompt="Third.")
    assert "no longer be undone" in (await club.click(club.admin, older, "Undo")).text
    await club.click(club.admin, panel, "Undo")
    assert (await stored(club)).prompt == "Second."


async def test_two_admins_editing_at_once_lose_nothing(club):
    await create(club)
    forms = [await run(club, "agents edit", agent="pirate") for _admin in range(3)]
    await asyncio.gather(fill(club, forms[0], name="captain"), fill(club, forms[1], prompt="Theirs."))
    assert (await stored(club, "captain")).prompt == "Theirs."

    late = await fill(club, forms[2], prompt="Mine.")
    assert "another admin" in late.text
    await club.click(club.admin, late.message, "Undo")
    assert (await stored(club, "captain")).prompt == "Theirs."


async def test_of_two_admins_who_take_one_name_at_once_one_is_refused(club):
    forms = [await run(club, "agents create") for _admin in range(2)]
    replies = await asyncio.gather(
        *(fill(club, form, name=name, prompt="Hi.") for form, name in zip(forms, "aA", strict=True))
    )
    assert sorted("already an agent" in reply.text for reply in replies) == [False, True]


async def test_a_rename_carries_conversations_choices_and_settings_of_this_server_only(stage, database_url):
    stage.database_url, elsewhere = database_url, stage.channel(stage.guild("other"), "lobby")
    crew = stage.role(stage.server, "crew", stage.ann, stage.bob)
    club = await stage.open()
    await create(club, prompt="Other pirate.", where=elsewhere)
    await club.slash(club.bob, "agent", elsewhere, name="pirate")
    await talk_to(club, "pirate", where=elsewhere)
    panel = (await create(club)).message
    await talk_to(club, "pirate")
    await club.slash(club.bob, "agent", club.general, name="pirate")
    await club.click(club.admin, panel, "Roles")
    await pick(club, panel, crew)

    await fill(club, await run(club, "agents edit", agent="pirate"), name="captain")
    for user in (club.ann, club.bob):
        for where, prompt in [(club.general, "You are a pirate."), (elsewhere, "Other pirate.")]:
            assert ((await club.ask(user, "again", where)).text, club.prompt) == ("ok", prompt)
    assert "captain" not in await offered(club, club.admin)


async def test_a_conversation_outlives_its_agent_and_undo_brings_all_of_it_back(stage, database_url):
    stage.database_url = database_url
    club = await stage.open()
    await create(club)
    await run(club, "agents documents", agent="pirate", file=club.file("map.txt", b"X marks the spot."))
    await talk_to(club, "pirate")
    asking = (await run(club, "agents delete", agent="pirate")).message
    assert "pirate" in await offered(club, club.ann)
    await club.click(club.admin, asking, "Confirm")
    assert (
        "pirate is no longer available here, so helper answers" in (await club.ask(club.ann, "more", club.general)).text
    )
    assert club.sent == ["hello", "ok", "more"]
    assert "map.txt" in (await club.click(club.admin, asking, "Undo")).text


async def test_an_agent_inherits_nothing_from_a_deleted_namesake(club):
    old = (await create(club, hidden=True)).message
    library = (await stored(club)).library
    await run(club, "agents documents", agent="pirate", file=club.file("map.txt", b"X marks the spot."))
    asking = (await run(club, "agents delete", agent="pirate")).message
    await club.click(club.admin, asking, "Confirm")
    await create(club)
    assert "pirate" in await offered(club, club.ann)
    assert not await club.bot.app.runtime.libraries.documents(library)
    assert "no longer" in (await club.click(club.admin, old, "Edit")).text
    assert "no longer" in (await club.click(club.admin, asking, "Undo")).text


async def test_a_hidden_agent_can_be_tried_in_private(club):
    panel = (await create(club, hidden=True)).message
    assert "pirate" not in await offered(club, club.ann)
    for tried in (
        await run(club, "agents try", agent="pirate", message="hi"),
        await change(club, panel, "Try", message="hi"),
    ):
        assert tried.message.ephemeral
        assert (tried.text.split()[-1], club.prompt, club.sent) == ("ok", "You are a pirate.", ["hi"])
    await club.click(club.admin, panel, "Show to members")
    assert "pirate" in await offered(club, club.ann)


async def test_the_operators_agents_are_read_only_but_can_be_hidden(club):
    for command in ("edit", "delete", "documents"):
        assert "read-only" in (await run(club, f"agents {command}", agent="poet")).text
    await club.click(club.admin, (await run(club, "agents show", agent="poet")).message, "Hide")
    assert await offered(club, club.ann) == ["helper"]


async def test_a_copy_of_a_hidden_agent_is_hidden(club):
    await create(club, hidden=True)
    assert "Created `pirate 2`" in (await run(club, "agents copy", agent="pirate")).text
    assert await offered(club, club.ann) == ["helper", "poet"]


async def test_nothing_of_the_operators_reaches_a_new_agent_a_copy_or_an_export(stage):
    secrets = {
        "userData": {"key": "hunter2"},
        "tools": ["refund", "server_info"],
        "documents": "docs",
        "retrieval": True,
    }
    hosted = {"webSearch": True, "imageGeneration": True, "code": "hosted", "fallbackModel": "dear", "api": "responses"}
    club = await stage.open(
        {"tools.py": TOOLS, "docs/payroll.txt": "Salaries."},
        toolModules=["tools.py"],
        defaults=secrets | hosted,
        models={"poet": {"model": "dear", "responseTokens": 9000}},
    )
    replies = [
        await create(club),
        *[await run(club, f"agents {verb}", agent="poet") for verb in ("copy", "show", "export")],
    ]
    for agent in (await stored(club), copy := await stored(club, "poet 2")):
        assert (agent.user_data, agent.server_data, agent.documents, agent.retrieval) == ({}, {}, None, False)
        assert (agent.web_search, agent.image_generation, agent.fallback_model) == (False, False, None)
        assert (agent.model, agent.response_tokens) == ("rig-model", 1500)
        assert not await club.bot.app.runtime.libraries.documents(agent.library)
    assert ((await stored(club)).tools, (await stored(club)).code) == ((), False)
    assert (copy.prompt, copy.tools, copy.code) == ("You are a poet.", ("server_info",), True)
    assert "does not allow these tools: `refund`" in replies[1].text
    assert not any(secret in f"{reply.text}{reply.files}" for reply in replies for secret in ("hunter2", "payroll"))


async def test_a_tighter_config_binds_agents_that_already_exist(stage):
    club = await stage.open(admins={"models": ["rig-model", "big"]})
    wide = {
        "name": "pirate",
        "prompt": LONG,
        "model": "big",
        "tools": ["server_info"],
        "code": True,
        "responseTokens": 1000,
    }
    await run(club, "agents import", file=club.file("a.json", json.dumps(wide).encode()))
    assert (await stored(club)).model == "big"

    await club.open(admins={"tools": [], "code": False}, defaults={"responseTokens": 50, "conversationMaxTokens": 500})
    agent = await stored(club)
    assert (agent.model, agent.tools, agent.code, agent.response_tokens) == ("rig-model", (), False, 50)
    assert len(agent.prompt) <= 2000
    saved = await fill(club, await run(club, "agents edit", agent="pirate"), description="Still editable")
    assert "Saved" in saved.text
    assert "no longer offers `big`, so `pirate` now uses `rig-model`" in saved.text


async def test_an_export_moves_an_agent_and_its_documents_to_another_server(stage):
    elsewhere = stage.channel(stage.guild("other"), "lobby")
    club = await stage.open()
    await change(club, (await create(club, "海賊 ../x")).message, "userData", user_data='{"ship": "Walrus"}')
    await run(club, "agents documents", agent="海賊 ../x", file=club.file("map.txt", b"X marks the spot."))
    exported = (await run(club, "agents export", agent="海賊 ../x")).files
    assert list(exported) == ["x.json"]

    imported = await run(club, "agents import", elsewhere, file=club.file("x.json", exported["x.json"]))
    assert "Indexed `map.txt`" in imported.text
    assert (await run(club, "agents export", elsewhere, agent="海賊 ../x")).files == exported

    club.discord.upload_limit = len(exported["x.json"]) - 1
    assert "too large to go with it" in (await run(club, "agents export", agent="海賊 ../x")).text


async def test_an_import_cannot_name_a_provider_key_path_or_module_and_bad_files_get_their_cause(club):
    forbidden = ["provider", "baseUrl", "keyEnv", "agent_file", "toolModules", "extraBody", "library", "guildId", "api"]
    files = {json.dumps({"name": "x", "prompt": "p", key: "y"}).encode(): f'unknown key "{key}"' for key in forbidden}
    files |= {
        b'{"name": "x", "prompt": "p", "documents": "/etc"}': "documents",
        b'{"name": "x", "prompt": "p", "code": "hosted"}': "code",
        b'{"name": "x",': "line 1",
        b"[" * 100_000: "nested too deeply",
        bytes(range(256)): "not a text file",
    }
    for data, cause in files.items():
        assert cause in (await run(club, "agents import", file=club.file("a.json", data))).text
    assert await offered(club, club.ann) == ["helper", "poet"]


async def test_documents_are_reported_searched_and_removed(club):
    await create(club)
    panel = (await run(club, "agents documents", agent="pirate")).message
    files = [
        club.file("map.md", b"The gold is under the palm."),
        club.file("blank.txt", b" "),
        club.file("a.zip", b"PK"),
    ]
    report = (await change(club, panel, "Add files", files=files)).text
    assert "Indexed `map.md` (pages: 1, passages: 1)" in report
    assert "Not indexed: `blank.txt`. It has no text." in report
    assert "Not indexed: `a.zip`" in report
    agent, library = await stored(club), club.bot.app.runtime.libraries
    assert agent.retrieval
    assert await library.search([agent.library], "gold")

    await pick(club, panel, "map.md")
    await club.click(club.admin, panel, "Confirm")
    assert not await library.search([agent.library], "gold")


async def test_embedding_a_document_is_held_to_the_budget(stage):
    club = await stage.open(embeddings={"model": "rig-embeddings"}, limits={"guildTokensPerDay": 1})
    await create(club)
    report = await run(club, "agents documents", agent="pirate", file=club.file("map.txt", b"The gold is here."))
    assert "Not indexed: `map.txt`. That would go over the server's daily budget" in report.text


async def test_long_lists_are_paged_and_the_number_of_agents_is_limited(stage, monkeypatch):
    monkeypatch.setattr(agents, "MAX_AGENTS", 30)
    names = [f"tool_{number}" for number in range(30)]
    module = "from parlour import tool\n" + "".join(f'@tool\ndef {name}() -> str:\n    "Does."\n' for name in names)
    club = await stage.open({"tools.py": module}, toolModules=["tools.py"], admins={"tools": names})
    panel = (await create(club, "_" * 64, "*" * 4000, description="*" * 200)).message
    await club.click(club.admin, panel, "Model and tools")
    await pick(club, panel, ["tool_0", "tool_1"], "tools")
    await club.click(club.admin, panel, "Next")
    await pick(club, panel, ["tool_29"], "tools")
    await club.click(club.admin, panel, "Previous")
    await pick(club, panel, ["tool_1"], "tools")
    assert (await stored(club, "_" * 64)).tools == ("tool_1", "tool_29")

    for _copy in range(29):
        await club.slash(club.admin, "agents copy", club.general, agent="_" * 64)
    assert "can have 30 agents" in (await create(club)).text
    listing, seen = (await run(club, "agents list")).message, set()
    while seen.update(listing.options) or "Next" in listing.buttons:
        await club.click(club.admin, listing, "Next")
    assert len(seen) == 32
    assert len((await run(club, "agents show", typing_in="agent")).choices) == 25
    assert list((await run(club, "agents show", typing_in="agent", agent="OE")).choices) == ["poet"]


async def test_changes_are_logged_without_the_prompt(stage):
    log = stage.channel(stage.server, "log")
    club = await stage.open()
    await pick(club, await section(club, "Log channel"), log)
    await change(club, (await create(club, "@everyone")).message, "Edit", name="captain", prompt="Secret orders.")
    await until(lambda: len(log.messages) == 3)
    assert [message.text for message in log.messages.values()][1:] == [
        f"{club.admin.mention} · Created the agent `@everyone`.",
        f"{club.admin.mention} · Changed `@everyone`: Name → `captain`, Prompt.",
    ]
