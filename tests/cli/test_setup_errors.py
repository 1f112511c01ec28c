import asyncio
import os
import stat

import pytest
from dotenv import dotenv_values

from tests.cli.installed import CONFIG, FILES, PARLOUR, finished, staged
from tests.rig.stage import API_KEY, until

MISTAKES = {
    "no token": (FILES, {"DISCORD_TOKEN": ""}, ["DISCORD_TOKEN is not set", "Reset Token", ".env"]),
    "wrong token": (FILES, {"DISCORD_TOKEN": "wrong"}, ["DISCORD_TOKEN", "Reset"]),
    "mangled token": (FILES, {"DISCORD_TOKEN": "“abc”"}, ["DISCORD_TOKEN holds a character", "Copy it"]),
    "no key": (FILES, {"OPENAI_API_KEY": ""}, ["Set OPENAI_API_KEY in .env"]),
    "misspelt key": (
        FILES | {"config.json": CONFIG | {"defaults": {"temprature": 1}}},
        {},
        ['config.json: defaults: unknown key "temprature"', 'Did you mean "temperature"?'],
    ),
    "unheard-of key": (
        FILES | {"config.json": CONFIG | {"defaults": {"seed": 1}}},
        {},
        ['unknown key "seed". The keys here are description, '],
    ),
    "no prompt file": ({"config.json": CONFIG}, {}, ["models.helper.agent_file", "helper.txt", "Create it"]),
    "broken JSON": ({"config.json": '{\n"models": {}\n"defaults": {}}'}, {}, ["config.json", "line 3", "commas"]),
    "no config": ({}, {}, ["config.json does not exist", "parlour init"]),
}


@pytest.mark.parametrize(("files", "environment", "expected"), MISTAKES.values(), ids=MISTAKES)
async def test_a_mistake_gives_one_message_that_names_the_fix(files, environment, expected):
    async with staged(files) as stage:
        status, output = await finished(stage, "run", **environment)

    assert status == 1 and len(output.splitlines()) == 1, output
    for words in expected:
        assert words in output


async def test_a_refused_command_sync_gives_discords_reason_and_does_not_blame_the_network():
    async with staged() as stage:
        stage.discord.fail("PUT /applications", 400, code=50240)
        status, output = await finished(stage, "run")

    assert status == 1 and "refused to register the slash commands (status 400, code 50240)" in output
    assert "Activities" in output and "network" not in output


async def test_on_a_terminal_it_asks_unseen_for_what_is_missing_and_keeps_it_private():
    before = "\ufeffDISCORD_TOKEN=\r\n# Café\r\nOTHER=kept"
    async with staged(FILES | {".env": before}) as stage:
        keyboard, terminal = os.openpty()
        screen = bytearray()
        asyncio.get_running_loop().add_reader(keyboard, lambda: screen.extend(os.read(keyboard, 4096)))
        environment = {k: v for k, v in stage.environment().items() if k not in ("DISCORD_TOKEN", "OPENAI_API_KEY")}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        process = await asyncio.create_subprocess_exec(
            PARLOUR, "run", cwd=stage.folder, env=environment, start_new_session=True, **streams
        )
        try:
            for variable, secret in (("DISCORD_TOKEN", stage.discord.token), ("OPENAI_API_KEY", API_KEY)):
                await until(lambda asked=f"Paste {variable}": asked in screen.decode(), 40)
                os.write(keyboard, f" {secret} \n".encode())
            await until(stage.discord.gateway.live, 40)
        finally:
            process.kill()
            await process.wait()
            asyncio.get_running_loop().remove_reader(keyboard)
            os.close(keyboard)
            os.close(terminal)

        saved = stage.folder / ".env"
        assert dotenv_values(saved) == {
            "DISCORD_TOKEN": stage.discord.token,
            "OTHER": "kept",
            "OPENAI_API_KEY": API_KEY,
        }
        assert "# Café" in saved.read_text() and stat.S_IMODE(saved.stat().st_mode) == 0o600
        assert stage.discord.token not in screen.decode() and API_KEY not in screen.decode()
