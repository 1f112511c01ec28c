"""The first `parlour run`, on a real terminal."""

import asyncio
import json
import os
import stat
from contextlib import asynccontextmanager
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from dotenv import dotenv_values

from parlour.cli import first_run, main
from parlour.cli.first_run import menus
from parlour.providers import catalogue
from tests.cli.installed import PARLOUR, staged
from tests.rig.model_server import Reply
from tests.rig.stage import API_KEY, until


class Terminal:
    def __init__(self, keyboard):
        self.keyboard = keyboard
        self.screen = ""
        self.read_up_to = 0

    def receive(self):
        self.screen += os.read(self.keyboard, 4096).decode(errors="replace")

    async def shows(self, text):
        try:
            await until(lambda: text in self.screen[self.read_up_to :], 60)
        except Exception:
            pytest.fail(f"{text!r} is not on the screen:\n{self.screen}")
        self.read_up_to = self.screen.index(text, self.read_up_to) + len(text)

    async def answer(self, question, typed):
        await self.shows(question)
        os.write(self.keyboard, f"{typed}\n".encode())


@asynccontextmanager
async def running(stage, **variables):
    """`parlour run`, with no token and no key."""
    keyboard, device = os.openpty()
    terminal = Terminal(keyboard)
    asyncio.get_running_loop().add_reader(keyboard, terminal.receive)
    environment = stage.environment() | {"DISCORD_TOKEN": "", "OPENAI_API_KEY": ""} | variables
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    process = await asyncio.create_subprocess_exec(
        PARLOUR, "run", cwd=stage.folder, env=environment, start_new_session=True, **streams
    )
    try:
        yield terminal
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        asyncio.get_running_loop().remove_reader(keyboard)
        os.close(keyboard)
        os.close(device)


async def test_an_empty_folder_gets_to_a_first_answer_on_discord_without_editing_a_file():
    async with staged({}) as stage:
        ann = stage.user("ann")
        general = stage.channel(stage.guild("club"), "general")
        stage.model.script = lambda call: Reply(["Hello there!"])
        async with running(stage, OLLAMA_HOST=stage.model_url.removesuffix("/v1")) as terminal:
            await terminal.answer("Number or name", "Ollama")
            await terminal.shows("1  rig-model")
            await terminal.answer("Number or name", "")
            await terminal.shows("Hello there!")
            assert len(stage.model.calls) == 1
            await terminal.answer("Paste DISCORD_TOKEN", stage.discord.token)
            await stage.connected()
            question = await stage.say(ann, "hi", general)
            await until(lambda: "Hello there!" in stage.answer_text(question), 20)

        defaults = json.loads((stage.folder / "config.json").read_text())["defaults"]
        assert (defaults["provider"], defaults["model"]) == ("ollama", "rig-model")


async def test_a_refused_key_or_model_is_explained_and_asked_again_and_only_what_works_is_saved():
    config = {"models": {"helper": {"chat_description": "A café."}}, "limits": {"totalDollarsPerDay": 2}}
    async with staged({"config.json": config}) as stage, running(stage) as terminal:
        stage.model.errors["models"] = (401, {"message": "Incorrect API key provided."})
        await terminal.answer("Number or name", "1")
        await terminal.answer("Paste OPENAI_API_KEY", "sk-wrong-key")
        await terminal.shows("Incorrect API key provided.")
        stage.model.errors.clear()
        stage.model.script = lambda call: Reply(error=(403, {"message": "Region is not supported."}))
        await terminal.answer("Number or name", "1")
        await terminal.answer("Paste OPENAI_API_KEY", API_KEY)
        await terminal.answer("Number or name", "far-away")
        await terminal.shows("Region is not supported.")
        assert not (stage.folder / ".env").exists()
        stage.model.script = lambda call: Reply(["Hello there!"])
        await terminal.answer("Number or name", "1")
        await terminal.answer("Number or name", "1")
        await terminal.shows("Paste DISCORD_TOKEN")

        saved = json.loads((stage.folder / "config.json").read_text())
        assert saved == config | {"defaults": {"provider": "openai", "model": "rig-model"}}
        assert dotenv_values(stage.folder / ".env") == {"OPENAI_API_KEY": API_KEY}
        assert stat.S_IMODE((stage.folder / ".env").stat().st_mode) == 0o600
        assert API_KEY not in terminal.screen and "sk-wrong-key" not in terminal.screen


async def test_a_key_in_the_environment_is_tried_first_and_the_operator_learns_that_it_hides_a_new_one():
    async with staged({}) as stage, running(stage, OPENAI_API_KEY="sk-stale-key") as terminal:
        stage.model.errors["models"] = (401, {"message": "Incorrect API key provided."})
        await terminal.answer("Number or name", "openai")
        await terminal.shows("Incorrect API key provided.")
        stage.model.errors.clear()
        await terminal.answer("Number or name", "")
        await terminal.answer("Paste OPENAI_API_KEY", API_KEY)
        await terminal.answer("Number or name", "")
        await terminal.shows("Your environment also sets OPENAI_API_KEY")


def test_the_questions_are_due_only_until_a_model_is_chosen_or_has_its_key(monkeypatch):
    assert first_run.is_due()
    CliRunner().invoke(main, ["init"])
    assert first_run.is_due()
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    assert not first_run.is_due()

    monkeypatch.delenv("OPENAI_API_KEY")
    Path("config.json").write_text(json.dumps({"models": {"a": {"chat_description": "A.", "model": "gpt-6-sol"}}}))
    assert not first_run.is_due()


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [
        ("\n", "openai/gpt-6-luna"),
        ("2\n", "maker/model-39"),
        ("99\n2\n", "maker/model-39"),
        ("CLAUDE\n1\n", "anthropic/claude"),
        (" maker/model-3 \n", "maker/model-3"),
        ("my-own\n", "my-own"),
    ],
)
def test_a_long_list_of_models_offers_a_cheap_one_and_can_be_searched(typed, chosen):
    names = ["anthropic/claude", "openai/gpt-6-luna", *(f"maker/model-{n}" for n in range(40)), "maker/embed"]
    models = catalogue.read(json.dumps([{"id": name, "created": n} for n, name in enumerate(names)]).encode())
    command = click.command()(lambda: click.echo(f"={menus.choose_model('openrouter', models)}"))

    output = CliRunner().invoke(command, input=typed).output

    assert output.endswith(f"={chosen}\n") and "embed" not in output


def test_xais_model_without_reasoning_is_offered_before_a_newer_one():
    names = ["grok-4.20-non-reasoning", "grok-4.7"]
    models = catalogue.read(json.dumps([{"id": name, "created": n} for n, name in enumerate(names)]).encode())
    command = click.command()(lambda: click.echo(f"={menus.choose_model('xai', models)}"))
    assert CliRunner().invoke(command, input="\n").output.endswith("=grok-4.20-non-reasoning\n")
