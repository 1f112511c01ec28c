import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from parlour.cli.required_extras import needs
from tests.cli.installed import finished, staged
from tests.rig.model_server import Reply
from tests.rig.waiting import until

ROOT = Path(__file__).parents[2]


async def answered(stage, member, channel, text):
    question = await stage.say(member, text, channel)
    await until(lambda: any("Retry" in answer.buttons for answer in stage.answers(question)), 30)
    return stage.answer_text(question)


async def test_the_command_answers_and_the_conversation_outlives_a_kill():
    async with staged() as stage:
        ann, general = stage.user("ann"), stage.channel(stage.guild("club"), "general")
        stage.model.script = lambda call: Reply(["Hello, ", "Ann."])
        await stage.start(["run"])
        assert await answered(stage, ann, general, "I am Ann") == "Hello, Ann."

        await stage.stop(signal.SIGKILL)
        await stage.start(["run"])
        await answered(stage, ann, general, "Who am I?")

        said = [text for _role, text in stage.model.calls[-1].turns[1:]]
        assert said == ["I am Ann", "Hello, Ann.", "Who am I?"]
        assert not stage.discord.violations


async def test_the_wheel_holds_all_that_init_and_run_need(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    (tmp_path / "site/parlour/starter/agents/assistant.txt").write_text("From the wheel.")
    async with staged({}) as stage:
        stage.env["PYTHONPATH"] = os.pathsep.join([stage.environment()["PYTHONPATH"], str(tmp_path / "site")])
        ann, general = stage.user("ann"), stage.channel(stage.guild("club"), "general")

        assert (await finished(stage, "init"))[0] == 0
        await stage.start(["run"])

        assert await answered(stage, ann, general, "hi") == "ok"
        assert stage.model.calls[0].turns[0][1].startswith("From the wheel.")


@pytest.mark.parametrize(
    ("env", "asked", "expected"),
    [
        ("DISCORD_TOKEN=", None, ["demo", "demo"]),
        ("\ufeffDISCORD_TOKEN=abc\r\n", None, ["run"]),
        ("DISCORD_TOKEN=abc", "demo", ["demo", "demo"]),
        ("DATABASE_URL=postgresql://localhost/parlour", "check", ["check", "postgres"]),
    ],
)
def test_start_runs_the_demo_unless_there_is_a_token_and_installs_only_what_is_used(env, asked, expected):
    Path(".env").write_text(env, encoding="utf-8")
    assert needs(asked) == expected


def test_start_leaves_a_broken_config_for_the_command_to_explain():
    Path("config.json").write_text("{")
    assert needs("check") == ["check"]


def test_start_says_when_python_is_too_old():
    as_3_10 = (
        f"import runpy, sys; sys.version_info = (3, 10); runpy.run_path({str(ROOT / 'start.py')!r}, None, '__main__')"
    )
    result = subprocess.run([sys.executable, "-c", as_3_10], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("Parlour needs Python 3.11 or newer")
