import json
import os
from pathlib import Path

import pytest

from parlour.config import load_config, load_environment
from parlour.config.loading import MAX_FILE_BYTES
from parlour.errors import SetupError

POET = {"agent_file": "agents/poet.txt"}


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content) if isinstance(content, dict) else content
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.fixture(autouse=True)
def prompt(clean_environment):
    write("agents/poet.txt", "Rhyme.\n")


def test_a_config_with_only_the_basic_keys_loads_and_agents_inherit(tmp_path):
    sizes = {"conversationMaxTokens": 2500, "responseTokens": 180}
    defaults = {"model": "small", **sizes, "temperature": 0.8, "logPath": "logs"}
    bard = POET | {"conversationMaxTokens": 400, "responseTokens": 60, "temperature": 0, "model": "large"}
    write(
        "config.json", {"defaults": defaults, "models": {"bard": bard, "echo": POET | {"id": "echo", "max_tokens": 9}}}
    )

    config = load_config()

    settings = [(a.model, a.conversation_max_tokens, a.response_tokens, a.temperature) for a in config.agents.values()]
    assert settings == [("large", 400, 60, 0), ("small", 2500, 9, 0.8)]
    assert (config.default_agent.id, config.default_agent.prompt) == ("bard", "Rhyme.")
    assert config.log_path == tmp_path / "logs"


def test_files_load_as_windows_editors_save_them():
    write("config.json", '\ufeff{\r\n\t"models": {"poet": {"agent_file": "agents\\\\poet.txt"}}\r\n}\r\n')
    write("agents/poet.txt", "\ufeffRhyme,\r\nnaïvely.\r\n")
    write(".env", '\ufeffDISCORD_TOKEN = abc \r\n\r\nOPENAI_API_KEY="a$b${c}"\r\n')

    load_environment()

    assert load_config().default_agent.prompt == "Rhyme,\nnaïvely."
    assert (os.environ["DISCORD_TOKEN"], os.environ["OPENAI_API_KEY"]) == ("abc", "a$b${c}")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["config.json", ".env", "agents/poet.txt"])
def test_another_encoding_is_read_like_utf_8(name, encoding):
    prompt = "Vous êtes un poète très apprécié. Répondez toujours en français, même à une question posée à côté."
    config = json.dumps({"models": {"poet": POET | {"description": prompt}}}, ensure_ascii=False)
    texts = {"config.json": config, POET["agent_file"]: prompt, ".env": f"PROMPT={prompt}"}
    for each, text in texts.items():
        write(each, text.encode(encoding if each == name else "utf-8"))

    load_environment()
    poet = load_config().default_agent

    assert poet.prompt == poet.description == os.environ["PROMPT"] == prompt


@pytest.mark.parametrize(
    "line",
    ["DATABASE_URL: secret", "KEY:secret", "sk-secret", 'DATABASE_URL="secret', "set KEY=secret", "'A=B'=secret"],
)
def test_a_faulty_line_of_env_is_named_and_not_shown(line):
    write(".env", f"# Keys\nDISCORD_TOKEN=abc\n\n{line}\n")
    with pytest.raises(SetupError, match=r"\.env: line 4 is not NAME=value") as caught:
        load_environment()
    assert "secret" not in str(caught.value)


def test_a_key_pasted_above_the_starters_blank_line_is_kept():
    write(".env", "OPENAI_API_KEY=pasted\n# The key\nOPENAI_API_KEY=\n")
    load_environment()
    assert os.environ["OPENAI_API_KEY"] == "pasted"


@pytest.mark.parametrize(("path", "cause"), [("/", "cannot be read"), ("~no-such-user/config.json", "does not exist")])
def test_a_config_path_that_is_no_file_is_explained(path, cause):
    write(".env", f"CONFIG_PATH={path}")
    with pytest.raises(SetupError, match=cause):
        load_environment()
        load_config()


def test_paths_and_env_are_found_beside_a_config_elsewhere(tmp_path):
    write(".env", "CONFIG_PATH=bot/config.json\nDISCORD_TOKEN=near")
    write("bot/.env", "DISCORD_TOKEN=far\nOPENAI_API_KEY=far\nOPENAI_BASE_URL=far")
    write("bot/config.json", {"models": {"poet": POET}})
    write("bot/agents/poet.txt", "Elsewhere.")

    load_environment()
    config = load_config()

    assert (os.environ["DISCORD_TOKEN"], os.environ["OPENAI_API_KEY"]) == ("near", "far")
    assert os.environ["OPENAI_BASE_URL"] != "far"
    assert config.default_agent.prompt == "Elsewhere."
    assert config.database_url == f"sqlite:///{tmp_path}/bot/storage/parlour.db"


MISTAKES = {
    "toolModules: Input should be a list": {"models": {"poet": POET}, "toolModules": "shop.py"},
    "twice, or use / in a path": '{"logPath": "C:\\Users"}',
    "models.poet.temperature: Input should be less than or equal to 2": {"models": {"poet": POET | {"temperature": 7}}},
    'models.poet.id: "bard" differs from the key': {"models": {"poet": POET | {"id": "bard"}}},
    'models.poet: "agent_file" is missing': {"models": {"poet": {}}},
    'Did you mean "openai"?': {"models": {"poet": POET | {"provider": "OPENAI"}}},
    'defaults.agent: no agent is called "pet"': {"defaults": {"agent": "pet"}, "models": {"poet": POET}},
    "books is not a folder": {"models": {"poet": POET | {"documents": "books"}}},
    "there is no agent": {},
    'the key "models" appears twice': '{"models": {}, "models": {}}',
    "nested too deeply": "[" * 100_000,
    "is larger than 4 MiB": " " * (MAX_FILE_BYTES + 1),
}


@pytest.mark.parametrize("expected", MISTAKES)
def test_a_mistake_is_named_with_its_file_and_key(expected):
    write("config.json", MISTAKES[expected])
    with pytest.raises(SetupError, match=r"config\.json") as caught:
        load_config()
    assert expected in str(caught.value)
