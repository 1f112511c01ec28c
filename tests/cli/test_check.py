import re

from tests.cli.installed import CONFIG, FILES, finished, staged
from tests.rig.model_server import Reply
from tests.rig.stage import API_KEY
from tests.tools.test_mcp import STDIO


def verdicts(output):
    return {part: verdict for verdict, part in re.findall(r"^(ok|warning|fault) +(\w+)", output, re.MULTILINE)}


async def test_a_sound_set_up_passes_without_connecting_or_spending():
    async with staged() as stage:
        stage.discord.content_intent_granted = True
        status, output = await finished(stage, "check")

        assert status == 0
        parts = ["Config", "Prompts", "Tools", "Database", "Model", "Token", "Intents"]
        assert verdicts(output) == dict.fromkeys(parts, "ok")
        assert "Message Content is on" in output and f"client_id={stage.discord.bot.id}" in output
        assert stage.discord.token not in output and API_KEY not in output
        assert not stage.model.calls and not stage.discord.gateway.identifies


async def test_every_fault_is_reported_at_once_with_its_fix():
    config = CONFIG | {"toolModules": ["shop.py"], "mcpServers": {"files": {"command": "./no-such-program"}}}
    async with staged(FILES | {"config.json": config, "shop.py": "\n1 / 0"}) as stage:
        stage.model.errors["models"] = (401, {"message": "Incorrect API key", "code": "invalid_api_key"})
        status, output = await finished(stage, "check", DISCORD_TOKEN="wrong", DATABASE_URL="nonsense")

    assert status == 1 and "5 faults" in output and "Traceback" not in output
    assert [part for part, verdict in verdicts(output).items() if verdict == "fault"] == [
        *("Tools", "MCP", "Database", "Model", "Token")
    ]
    for fix in (
        "shop.py, line 2",
        'mcpServers.files: its "command" was not found',
        "sqlite:///",
        "Used by helper",
        "Reset Token",
    ):
        assert fix in output


async def test_a_misspelled_tool_of_an_mcp_server_is_a_fault():
    config = CONFIG | {"mcpServers": {"notes": STDIO}, "admins": {"tools": ["notes.ad", "notes.draw"]}}
    async with staged(FILES | {"config.json": config}) as stage:
        status, output = await finished(stage, "check")

    assert status == 1 and verdicts(output)["MCP"] == "fault"
    assert 'has no tool "ad". Did you mean "add"?' in output and '"draw"' not in output


async def test_a_broken_config_does_not_hide_the_token_and_leaves_no_database():
    async with staged({"config.json": "{"}) as stage:
        stage.discord.content_intent_granted = False
        status, output = await finished(stage, "check")

        assert status == 1 and verdicts(output) == {"Config": "fault", "Token": "ok", "Intents": "ok"}
        assert "switch on Bot > Message Content Intent" in output
        assert not (stage.folder / "storage").exists()


async def test_doubts_are_warnings_and_do_not_fail_it():
    files = {"config.json": CONFIG | {"defaults": {"model": "rig-modle"}}, "agents/helper.txt": "\n"}
    async with staged(files) as stage:
        status, output = await finished(stage, "check")

    assert status == 0 and verdicts(output)["Model"] == verdicts(output)["Prompts"] == "warning"
    assert 'Did you mean "rig-model"?' in output


async def test_ask_makes_one_call_for_each_agent_with_its_tools_and_shows_the_providers_words():
    agents = {
        "helper": {"agent_file": "agents/helper.txt", "tools": ["server_info"]},
        "broke": {"agent_file": "agents/helper.txt", "model": "dear", "fallbackModel": "rig-model"},
    }

    def script(call):
        if call.body["model"] == "dear":
            return Reply(error=(403, {"message": f"Your region is not supported for {API_KEY}."}))
        return Reply([], tool_calls=[("server_info", {})])

    async with staged(FILES | {"config.json": CONFIG | {"models": agents}}) as stage:
        stage.model.script = script
        status, output = await finished(stage, "check", "--ask")

    assert status == 1 and re.search(r"ok +Answer +helper", output) and re.search(r"fault +Answer +broke", output)
    assert "Your region is not supported" in output and API_KEY not in output
    assert [call.body["model"] for call in stage.model.calls] == ["rig-model", "dear"]
    assert "server_info" in stage.model.calls[0].prompt and "Be brief." in stage.model.calls[0].prompt


async def test_the_fallback_and_the_embeddings_are_checked_at_their_own_providers():
    defaults = {"model": "rig-model", "fallbackProvider": "ollama", "fallbackModel": "never-pulled"}
    config = CONFIG | {"defaults": defaults, "embeddings": {"provider": "mistral", "model": "mistral-embed"}}
    async with staged(FILES | {"config.json": config}) as stage:
        status, output = await finished(stage, "check", OLLAMA_HOST=stage.model_url)

    assert status == 1 and re.search(r"fault +Fallback .*ollama pull never-pulled", output)
    assert re.search(r"Set MISTRAL_API_KEY in .env.\s+Used by the search of documents", output)
