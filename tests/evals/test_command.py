import asyncio
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from parlour.api.resources import Resources
from parlour.cli import main
from parlour.config import load_config
from parlour.evals.judge import Judge
from parlour.testing import ScriptedModel
from parlour.usage import unmetered
from tests.api.home import REFUSED, calling, configure, echo, home, with_handbook, with_tools  # noqa: F401
from tests.rig.model_server import Reply

pytestmark = pytest.mark.usefixtures("home")
MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")


async def evaluate(cases, *arguments):
    Path("cases.json").write_text(json.dumps(cases))
    command = ["eval", "cases.json", *arguments]
    return await asyncio.to_thread(CliRunner().invoke, main, command, env={"COLUMNS": "80"}, catch_exceptions=False)


async def test_a_failure_is_explained_and_exits_with_1_and_nothing_is_stored():
    done = await evaluate([{"ask": "ten", "contains": ["ten"]}, {"ask": "[bold]euro\x1b[2J", "lacks": ["euro"]}])
    assert done.exit_code == 1
    assert "Answer re: [bold]euro[2J" in done.stdout
    assert 'It contains "euro"' in done.stdout
    assert "1 of 2 passed" in done.stdout
    assert "[2/2]" in done.stderr
    assert not Path("storage").exists()


async def test_two_agents_stand_side_by_side_with_the_cost_at_the_configs_prices(model):
    configure(prices={"gpt-6-luna": {"input": 1000, "output": 0}, "verse-model": {"input": 0, "output": 0}})
    model.script = lambda call: Reply([call.turns[0][1]])
    done = await evaluate([{"ask": ["One", "Two"], "contains": "help"}], "-a", "helper", "-a", "poet")
    dollars = sum(call.input_tokens for call in model.calls if call.body["model"] == "gpt-6-luna") / 1000
    assert re.search(rf"Two +pass .* \${dollars:.5f} +FAIL .* \$0\.00000", done.stdout)
    assert sorted(len(call.turns) for call in model.calls) == [2, 2, 4, 4]


async def test_tools_get_the_cases_user_data_and_one_that_needs_approval_counts_but_does_not_run(model):
    with_tools()
    model.script = lambda call: calling(call.last_user_text, **{"order": 7} if "re" in call.last_user_text else {})(
        call
    )
    cases = [
        {"ask": "whoami", "userData": {"shop": "south"}, "contains": '"shop":"south"', "calls": "whoami"},
        {"ask": "whoami", "contains": '"shop":"n"'},
        {"ask": "refund", "calls": {"tool": "refund", "arguments": {"order": 7}}, "lacks": "refunded"},
    ]
    done = await evaluate(cases, "-a", "clerk", "--answers")
    assert done.exit_code == 0
    assert "refund was not run" in done.stdout


async def test_documents_and_files_are_read_and_only_the_index_is_written(model):
    with_handbook()
    Path("note.txt").write_text("A walrus visits on Monday.")
    model.script = lambda call: calling("search_documents", query=call.last_user_text.split()[-1])(call)
    cases = [
        {"ask": "opens", "cites": "hours.md"},
        {"ask": [{"ask": "walrus", "cites": "note.txt"}, "opens"], "files": "note.txt", "cites": "hours.md"},
    ]
    assert (await evaluate(cases, "-a", "support")).exit_code == 0
    with closing(sqlite3.connect("storage/parlour.db")) as database:
        tables = ("conversations", "messages", "files", "documents")
        assert [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables] == [0, 0, 0, 1]


async def test_the_judge_has_another_agents_model_but_not_its_prompt(model):
    model.script = lambda call: Reply(["It is rude.\nFAIL"]) if call.body["model"] == "verse-model" else echo(call)
    done = await evaluate([{"ask": "Hi", "judge": "It is polite."}], "--judge", "poet")
    assert done.exit_code == 1
    assert 'The judge fails "It is polite.": It is rude.' in done.stdout
    assert "Judging and indexing" in done.stdout
    assert json.loads(model.calls[1].last_user_text)["final_answer"] == "re: Hi"
    assert "You rhyme" not in model.calls[1].prompt


@pytest.mark.parametrize(
    ("reply", "objection"),
    [
        ("PASS", ""),
        ("It does not FAIL to greet.\n\n**PASS**", ""),
        ("It greets. PASS.", ""),
        ("It greets.\nVerdict: pass", ""),
        ("FAIL: it would PASS with a greeting.", "fails"),
        ("It does not pass", "no clear verdict"),
        ("It does not PASS.", "no clear verdict"),
        ("PASS\nFAIL", "no clear verdict"),
        ("", "no clear verdict"),
    ],
)
async def test_only_a_clear_pass_passes(reply, objection):
    config = load_config()
    with ScriptedModel(reply):
        found = await Judge(Resources(config, stores=False), config.default_agent).objection("c", [], "a", unmetered)
    assert objection in found
    assert bool(found) == bool(objection)


async def test_a_refused_question_fails_its_own_case_only(model):
    refusal = Reply(error=(400, {"message": "Flagged words", "code": "content_filter"}))
    model.script = lambda call: refusal if call.last_user_text == "bad" else echo(call)
    done = await evaluate([{"ask": ["bad", "never asked"]}, {"ask": "good"}])
    assert (done.exit_code, len(model.calls)) == (1, 2)
    assert "Flagged words" in done.stdout
    assert "1 of 2 passed" in done.stdout


async def test_a_wrong_key_ends_the_run_with_2_and_keeps_the_results_so_far(model):
    model.script = lambda call: REFUSED if len(model.calls) > 1 else echo(call)
    done = await evaluate([{"ask": "Hi"}] * 5, "--jobs", "1")
    assert (done.exit_code, len(model.calls), done.stdout.count("not run")) == (2, 2, 4)
    assert "key" in done.stderr


@pytest.mark.parametrize(
    ("cases", "arguments", "cause"),
    [([{"ask": "Hi"}], ["-a", "poat"], 'Did you mean "poet"'), ([{"ask": "Hi"}, {}], [], "case 2")],
)
async def test_what_cannot_run_exits_with_2_before_any_call(model, cases, arguments, cause):
    done = await evaluate(cases, *arguments)
    assert (done.exit_code, cause in done.stderr, model.calls) == (2, True, [])


async def test_the_cases_of_the_manual_run():
    done = await evaluate(json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1]))
    assert "0 of 3 passed" in done.stdout
