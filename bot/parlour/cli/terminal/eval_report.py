"""What `parlour eval` shows: progress on standard error, then the failures and a table on standard output."""

import io
import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from parlour.cli.terminal.common import plain_console, printable
from parlour.cli.terminal.trace import silence_tool_log
from parlour.cli.trial import described
from parlour.evals.cases import Case
from parlour.evals.evaluation import Evaluation, Result, TurnResult
from parlour.policy.budgets import NANOS
from parlour.providers.pricing.prices import line_to_add

SHOWN_CHARACTERS = 600  # of a failed answer
NAME_CHARACTERS = 60


async def run_and_report(evaluation: Evaluation, cases: Sequence[Case], jobs: int, shows_all: bool) -> None:
    """A run that ends early still reports the cases that it has paid for."""
    silence_tool_log()
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # Windows would give a pipe a code page
    status = plain_console(stderr=True)
    await evaluation.prepare(cases, lambda text: status.print(printable(text)))
    try:
        await _run_with_progress(evaluation, cases, jobs, status)
    finally:
        if evaluation.results:
            await _report(evaluation, cases, shows_all)


async def _run_with_progress(evaluation: Evaluation, cases: Sequence[Case], jobs: int, status: Console) -> None:
    total = len(cases) * len(evaluation.agents)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", "red"))
    with Progress(*columns, console=status, transient=True, disable=not status.is_interactive) as progress:
        bar = progress.add_task("", total=total)

        def show(result: Result) -> None:
            if failed := sum(not each.has_passed for each in evaluation.results):
                progress.update(bar, description=f"{failed} failed")
            progress.advance(bar)
            if not status.is_interactive:
                line = f"[{len(evaluation.results)}/{total}] {_verdict(result)} {_title(result)}"
                status.print(line, soft_wrap=True)

        await evaluation.run(cases, jobs, show)


async def _report(evaluation: Evaluation, cases: Sequence[Case], shows_all: bool) -> None:
    console = plain_console()
    agents = [agent.id for agent in evaluation.agents]
    results = sorted(evaluation.results, key=lambda result: (result.case.number, agents.index(result.agent)))
    for result in results:
        if shows_all or not result.has_passed:
            _print_details(console, result, shows_all)
    console.print(_table(cases, agents, results))
    console.print()
    for agent in evaluation.agents:
        own = [result for result in results if result.agent == agent.id]
        console.print(Text(printable(f"{agent.id} ({agent.model}): {_summary(own, len(cases))}")))
    if evaluation.overhead.tokens:
        cost = _dollars(await evaluation.overhead.nanos())
        console.print(f"Judging and indexing: {evaluation.overhead.tokens:,} tokens, {cost}")
    if assumed := evaluation.prices.assumed:
        warning = f"No price is known for {', '.join(assumed)}, so a high one is assumed. Correct it in config.json:"
        console.print(Text(printable(warning), "yellow"))
        console.print(printable(line_to_add(*assumed)), soft_wrap=True)


def _print_details(console: Console, result: Result, shows_all: bool) -> None:
    console.print(Text.assemble(_verdict(result), " ", (_title(result), "bold")))
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for turn in result.turns:
        for label, text, style in _lines(turn, shows_all):
            grid.add_row(label, Text(printable(text), style))
    console.print(Padding(grid, (0, 0, 1, 2), expand=False))


def _lines(turn: TurnResult, is_whole: bool) -> list[tuple[str, str, str]]:
    """Each has a label, a text and a style."""
    lines = [("Asked", _shortened(turn.question, SHOWN_CHARACTERS), "")]
    if answer := turn.answer.strip():
        lines.append(("Answer", answer if is_whole else _shortened(answer, SHOWN_CHARACTERS), ""))
    lines += [("Note", note, "yellow") for note in turn.notes]
    lines += [("Failed", problem, "red") for problem in turn.problems]
    if turn.error:
        lines.append(("Error", described(turn.error), "red"))
    return lines


def _table(cases: Sequence[Case], agents: Sequence[str], results: Sequence[Result]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("#", justify="right", no_wrap=True, style="dim")
    table.add_column("Case", overflow="fold")
    for agent in agents:
        table.add_column(Text(printable(agent)), no_wrap=True, max_width=12)
        table.add_column("Time", justify="right", no_wrap=True, style="dim")
        table.add_column("Cost", justify="right", no_wrap=True, style="dim")
    by_place = {(result.case.number, result.agent): result for result in results}
    for case in cases:
        cells = [cell for agent in agents for cell in _cells(by_place.get((case.number, agent)))]
        table.add_row(str(case.number), Text(_name(case)), *cells)
    return table


def _cells(result: Result | None) -> list[Text | str]:
    if result is None:
        return [Text("not run", "dim"), "", ""]
    return [_verdict(result), f"{result.seconds:.1f} s", _dollars(result.nanos)]


def _summary(results: Sequence[Result], cases: int) -> str:
    passed = sum(result.has_passed for result in results)
    tokens = sum(result.tokens for result in results)
    return f"{passed} of {cases} passed, {tokens:,} tokens, {_dollars(sum(result.nanos for result in results))}"


def _verdict(result: Result) -> Text:
    if result.has_passed:
        return Text("pass", "green")
    return Text("ERROR" if result.has_error else "FAIL", "bold red")


def _title(result: Result) -> str:
    return f"{result.case.number}. {_name(result.case)} ({printable(result.agent)})"


def _name(case: Case) -> str:
    return _shortened(" ".join(printable(case.name).split()), NAME_CHARACTERS)


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _dollars(nanos: int) -> str:
    """A short case with a cheap model costs a few thousandths of a cent."""
    return f"${nanos / NANOS:,.5f}"
