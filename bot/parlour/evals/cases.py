"""The file of cases: what to ask, and what each answer must be like."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, RootModel, StringConstraints, ValidationError, model_validator

from parlour.api.questions import MAX_QUESTION_CHARACTERS, upload
from parlour.config import Strict, read_text
from parlour.config.loading import first_problem, parse
from parlour.errors import InputError, SetupError
from parlour.messages import Json

MAX_CASES = 1_000
MAX_TURNS = 50
EXAMPLE = '[{"ask": "Price?", "contains": ["ten"], "lacks": ["euro"]}]'

T = TypeVar("T")


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _no_decimal(value: object) -> object:
    if isinstance(value, float):
        raise ValueError("put a decimal number in quotes. JSON reads 1.50 as 1.5, which is another text.")
    return value


OneOrMore = Annotated[list[T], BeforeValidator(_as_list)]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUESTION_CHARACTERS),
    BeforeValidator(_no_decimal),
]


class _Part(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        """Letter case and spaces around a key do not matter, and null is the same as leaving it out."""
        if not isinstance(data, dict):
            return data
        spellings = {key.lower(): key for key in cls.json_keys()}
        tidy = {spellings.get(key.strip().lower(), key): value for key, value in data.items()}
        if len(tidy) < len(data):
            raise ValueError("a key appears twice, in two spellings. Remove one.")
        return {key: value for key, value in tidy.items() if value is not None}


class ExpectedCall(_Part):
    """A tool that the model must call, with at least these arguments."""

    tool: Text
    arguments: Json = {}


def _as_call(value: object) -> object:
    return {"tool": value} if isinstance(value, str) else value


class Checks(_Part):
    """What an answer must be like."""

    contains: OneOrMore[Text] = []
    lacks: OneOrMore[Text] = []
    calls: OneOrMore[Annotated[ExpectedCall, BeforeValidator(_as_call)]] = []
    cites: OneOrMore[Text] = []
    judge: OneOrMore[Text] = []


class Turn(Checks):
    """One question, and the checks of its answer."""

    ask: Text
    files: OneOrMore[Text] = []


def _as_turn(value: object) -> object:
    return value if isinstance(value, dict) else {"ask": value}


class _Entry(Checks):
    """A case as it is written. Its files go with the first question, and its checks are for the last answer."""

    ask: OneOrMore[Annotated[Turn, BeforeValidator(_as_turn)]] = Field(min_length=1, max_length=MAX_TURNS)
    name: str = ""
    user_data: Json = {}
    files: OneOrMore[Text] = []


class Case(Strict):
    """One conversation to try."""

    number: int
    name: str
    user_data: Json
    turns: list[Turn]


def load_cases(path: Path) -> list[Case]:
    """Raises SetupError, with the number of the case that is wrong."""
    entries = parse(RootModel[Any], read_text(path), str(path)).root
    if not (isinstance(entries, list) and entries):
        raise SetupError(f"{path} must hold a list of one or more cases, such as {EXAMPLE}")
    if len(entries) > MAX_CASES:
        raise SetupError(f"{path} has more than {MAX_CASES:,} cases. Split it.")
    cases = []
    for number, entry in enumerate(entries, 1):
        try:
            cases.append(_case(number, entry, path.parent))
        except ValidationError as error:
            raise SetupError(f"{path}: case {number}: {_problem(error)}") from None
        except InputError as error:
            raise SetupError(f"{path}: case {number}: {error}") from None
    return cases


def _case(number: int, written: object, folder: Path) -> Case:
    if not isinstance(written, dict):
        raise InputError('it must be an object, such as {"ask": "Price?", "contains": ["ten"]}.')
    entry = _Entry.model_validate(written)
    first = entry.ask[0]
    last = entry.ask[-1]
    first.files.extend(entry.files)
    for check in Checks.model_fields:
        getattr(last, check).extend(getattr(entry, check))
    for turn in entry.ask:
        turn.files[:] = [str(folder / name) for name in turn.files]
        for file in turn.files:
            upload(file)  # a missing file is found before any money is spent
    return Case(number=number, name=entry.name.strip() or last.ask, user_data=entry.user_data, turns=entry.ask)


def _problem(error: ValidationError) -> str:
    """A single question is read as a list of one turn, but its writer knows it as "ask"."""
    return first_problem(error).replace("ask.0.ask:", "ask:", 1)
