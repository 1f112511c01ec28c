import json
from pathlib import Path

import pytest

from parlour import Answer, SetupError, ToolCall, Usage
from parlour.evals.cases import Checks, load_cases
from parlour.evals.checks import problems


def load(content, encoding="utf-8"):
    text = content if isinstance(content, str) else json.dumps(content)
    Path("cases.json").write_bytes(text.encode(encoding))
    return load_cases(Path("cases.json"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_write_it_means_the_same_as_a_clean_one(encoding):
    clean = load([{"ask": ["Café?"], "contains": ["10"], "userData": {"A": 1}}])
    assert load('[\r\n{" Ask": "Café? ", "CONTAINS": 10, "userdata": {"A": 1}, "lacks": null}]', encoding) == clean


def test_a_cases_checks_are_for_its_last_turn_and_its_files_for_the_first():
    Path("a.txt").touch()
    turns = ["One", {"ask": "Two", "lacks": "x"}, {"ask": "Three", "contains": "y"}]
    case, other = load([{"ask": turns, "contains": "z", "files": "a.txt"}, {"ask": "Four"}])
    found = [(turn.files, turn.contains, turn.lacks) for turn in case.turns + other.turns]
    assert found == [(["a.txt"], [], []), ([], [], ["x"]), ([], ["y", "z"], []), ([], [], [])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[{", "not valid JSON at line 1"),
        ("[" * 100_000, "nested too deeply"),
        ([], "one or more cases"),
        ({"ask": "a"}, "a list"),
        ([{"ask": "a"}, "b"], "case 2: it must be an object"),
        ([{"ask": "a", "contain": "b"}], 'case 1: unknown key "contain". Did you mean "contains"'),
        ([{"ask": "a", "Ask": "b"}], "twice"),
        ([{"contains": "b"}], "case 1: ask: "),
        ([{"ask": " "}], "case 1: ask: "),
        ([{"ask": "a", "lacks": [""]}], "case 1: lacks.0: "),
        ('[{"ask": "a", "contains": 1.50}]', "case 1: contains.0: put a decimal number in quotes"),
        ([{"ask": "a", "files": ["gone.pdf"]}], "case 1: gone.pdf cannot be read"),
        ([{"ask": ["a"] * 51}], "at most 50"),
        ([{"ask": "a"}] * 1001, "more than 1,000 cases"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_cause(content, cause):
    with pytest.raises(SetupError, match=cause):
        load(content)


@pytest.mark.parametrize(
    ("checks", "passes"),
    [
        ({"contains": ["TEN euros", "it's", "**ten**"]}, True),
        ({"contains": "nine"}, False),
        ({"lacks": "dollar"}, True),
        ({"lacks": "ten euro"}, False),
        ({"calls": ["refund", {"tool": "refund", "arguments": {"order": [7]}}]}, True),
        ({"calls": {"tool": "refund", "arguments": {"order": [8]}}}, False),
        ({"calls": {"tool": "broken", "arguments": {"order": 7}}}, False),
        ({"calls": "search_documents"}, False),
        ({"cites": "prices.md"}, True),
        ({"cites": "hours.md"}, False),
    ],
    ids=str,
)
def test_checks_read_an_answer_as_a_person_would(checks, passes):
    answer = Answer("It’s **ten**\n\xa0euros.", "model", "stop", Usage(), sources=("Prices.md, Tea",))
    calls = [ToolCall("1", "broken", "{"), ToolCall("2", "refund", '{"order": [7], "why": "late"}')]
    assert (not list(problems(Checks(**checks), answer, calls))) == passes


@pytest.mark.parametrize("text", ["_ten_ euros", "__ten__ euros", "ten **_euros_**", "||ten|| euros", "~~ten~~ euros"])
def test_no_kind_of_emphasis_hides_a_text_from_a_check(text):
    answer = Answer(f"It is {text}, in max_price.", "model", "stop", Usage())
    assert not list(problems(Checks(contains=["is ten euros,", "max_price"], lacks="maxprice"), answer, []))


@pytest.mark.parametrize(("text", "finish"), [(" ", "stop"), ("Some", "content_filter")])
def test_an_empty_or_filtered_answer_fails_though_it_lacks_everything(text, finish):
    assert list(problems(Checks(lacks="euro"), Answer(text, "model", finish, Usage()), []))
