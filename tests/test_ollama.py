"""The whole bot against a real Ollama with a context of 2,048 tokens. `.ci/run` starts one."""

import hashlib
import os
import re
from pathlib import Path

import httpx2
import pytest

from tests.cli.installed import finished, staged
from tests.local_model import gguf  # noqa: F401
from tests.rig.stage import until

pytestmark = pytest.mark.ollama

ANSWER_SECONDS = 120
THREADS = {"num_thread": 1}  # Ollama counts the cores of the host, even where a container may use few of them
# Ollama takes a model to have tools when its template has a place for them.
TOOL_TEMPLATE = (
    "{{ if .Tools }}<|im_start|>system\nTools: {{ .Tools }}<|im_end|>\n{{ end }}"
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}"
    '{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
    "</tool_call>{{ end }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
FILLER = "The old harbour town has narrow streets, a stone bridge and a busy fish market. "


@pytest.fixture(scope="module")
def ollama_host(gguf):  # noqa: F811
    """The server's address, once it has the models "tiny" and "tiny-tools"."""
    host = os.environ["TEST_OLLAMA_HOST"]
    weights = gguf.read_bytes()
    digest = f"sha256:{hashlib.sha256(weights).hexdigest()}"
    with httpx2.Client(base_url=f"http://{host}", timeout=120, trust_env=False) as client:
        client.post(f"/api/blobs/{digest}", content=weights).raise_for_status()
        for name, extra in {"tiny": {}, "tiny-tools": {"template": TOOL_TEMPLATE}}.items():
            model = {"model": name, "files": {"tiny.gguf": digest}, "stream": False, "parameters": THREADS, **extra}
            client.post("/api/create", json=model).raise_for_status()
    return host


def on_ollama(host, **agents):
    defaults = {"provider": "ollama", "model": "tiny", "temperature": 0, "responseTokens": 24}
    models = {name: {"agent_file": "prompt.txt", **settings} for name, settings in agents.items()}
    stage = staged({"config.json": {"defaults": defaults, "models": models}, "prompt.txt": "Answer briefly."})
    stage.env["OLLAMA_HOST"] = host
    return stage


async def started(stage):
    """Starts the bot, and returns a function that asks it a question and gives the finished answer."""
    ann = stage.user("ann")
    general = stage.channel(stage.guild("club"), "general")
    await stage.start(["run"])

    async def ask(text):
        question = await stage.say(ann, text, general)

        def is_finished():
            answers = stage.answers(question)
            return answers and "Stop" not in answers[-1].buttons

        await until(is_finished, ANSWER_SECONDS)
        return stage.answer_text(question)

    return ask


async def test_a_model_without_tools_answers_an_agent_that_has_some_and_the_operator_is_told_once(ollama_host):
    async with on_ollama(ollama_host, helper={"tools": ["server_info"]}) as stage:
        ask = await started(stage)
        assert "Paris" in await ask("What is the capital of France?")
        assert "Rome" in await ask("What is the capital of Italy?")
        assert stage.output.count("cannot use tools") == 1
        assert not stage.discord.violations


async def test_a_conversation_that_outgrows_the_context_is_never_cut_by_the_server(ollama_host):
    log = Path(os.environ["TEST_OLLAMA_LOG"])
    cuts_before = log.read_text().count("truncating input")
    async with on_ollama(ollama_host, helper={}) as stage:
        ask = await started(stage)
        for number in range(3):
            assert "too long" not in await ask(f"{FILLER * 40}\nThat was part {number}. Say OK.")
        assert "context of only 2048" in stage.output
        assert "too long" in await ask(FILLER * 200)
        assert "Paris" in await ask("What is the capital of France?")
    assert log.read_text().count("truncating input") == cuts_before


async def test_explain_gives_ollamas_own_words_for_the_reference_that_the_member_saw(ollama_host):
    async with on_ollama(ollama_host, helper={"model": "never-pulled"}) as stage:
        ask = await started(stage)
        answer = await ask("Hello")
        status, output = await finished(stage, "explain", re.search(r"\b[A-Z0-9]{8}\b", answer)[0])

        words = "model 'never-pulled' not found"
        assert status == 0 and words in output and "HTTP 404" in output
        assert words not in answer and words not in stage.output


async def test_check_tells_which_models_can_run_their_agents(ollama_host):
    tools = {"tools": ["server_info"]}
    agents = {"able": tools | {"model": "tiny-tools"}, "unable": tools, "absent": {"model": "never-pulled"}}
    async with on_ollama(ollama_host, **agents) as stage:
        status, output = await finished(stage, "check", "--ask")

    assert status == 1 and "ollama pull never-pulled" in output and "context of 2,048 tokens" in output
    assert '"tiny" cannot use tools' in output and '"tiny-tools" cannot use tools' not in output
    assert re.search(r"ok +Answer +able", output) and re.search(r"fault +Answer +absent", output)
