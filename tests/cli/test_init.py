import stat
from pathlib import Path

from click.testing import CliRunner
from dotenv import dotenv_values

from parlour.cli import main
from parlour.config import load_config


def init():
    return CliRunner().invoke(main, ["init"], catch_exceptions=False)


def test_an_empty_folder_gets_a_config_that_loads_and_a_private_env():
    assert init().exit_code == 0
    assert list(load_config().agents) == ["assistant", "poet", "empathy_coach", "general_question_confirmer"]
    assert dotenv_values(".env") == {"DISCORD_TOKEN": "", "OPENAI_API_KEY": ""}
    assert stat.S_IMODE(Path(".env").stat().st_mode) == 0o600


def test_it_writes_what_is_missing_and_overwrites_nothing():
    Path("agents").mkdir()
    mine = [Path(".env"), Path("config.json"), Path("agents/poet.txt")]
    for path in mine:
        path.write_text("# mine")

    output = init().output

    assert [path.read_text() for path in mine] == ["# mine"] * 3
    assert "Kept  config.json" in output and "Wrote agents/assistant.txt" in output


def test_a_place_that_cannot_be_written_is_named():
    Path("agents").write_text("a file, where the folder belongs")
    result = init()
    assert result.exit_code == 1 and "assistant.txt cannot be written" in result.output
