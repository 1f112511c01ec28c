"""`parlour eval`."""

from pathlib import Path

import click

from parlour.cli.chat import INTERRUPTED
from parlour.errors import ParlourError

MAX_AGENTS = 2


class _CannotRunError(click.ClickException):
    """Its status tells a script that the cases were not tried, as opposed to failed."""

    exit_code = 2


@click.command("eval")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "-a",
    "--agent",
    "agent_ids",
    multiple=True,
    help="An agent in config.json. Give two to compare them. The default is the default agent.",
)
@click.option("--judge", metavar="AGENT", help='The agent whose model decides on "judge". The default is the first.')
@click.option("--answers", "shows_all", is_flag=True, help="Show the answers of the cases that pass, too.")
@click.option(
    "-j", "--jobs", default=4, show_default=True, type=click.IntRange(1, 32), help="How many cases run at once."
)
def eval_command(file: Path, agent_ids: tuple[str, ...], judge: str | None, shows_all: bool, jobs: int) -> None:
    """Test an agent with a FILE of cases.

    \b
    The file is a JSON list, such as:
      [{"ask": "Price?", "contains": ["ten"], "lacks": ["euro"]}]

    A case can also have name, userData, files, calls, cites and judge, and "ask" can be a list of turns. The model is
    really called, and tools run unless they need approval. No conversation is stored.

    It exits with 1 if a case fails, and with 2 if the cases cannot be run.
    """
    import asyncio

    from parlour.api.resources import Resources
    from parlour.cli.terminal.eval_report import run_and_report
    from parlour.cli.trial import described
    from parlour.config import load_config
    from parlour.evals.cases import load_cases
    from parlour.evals.evaluation import Evaluation

    if len(set(agent_ids)) > MAX_AGENTS:
        raise click.UsageError("Give --agent once, or twice to compare two agents.")
    try:
        cases = load_cases(file)
        config = load_config()
        agents = [config.agent(name) for name in dict.fromkeys(agent_ids)] or [config.default_agent]
        evaluation = Evaluation(Resources(config, stores=False), agents, config.agent(judge or agents[0].id))
        asyncio.run(run_and_report(evaluation, cases, jobs, shows_all))
    except ParlourError as error:
        raise _CannotRunError(described(error)) from None
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None
    if not all(result.has_passed for result in evaluation.results):
        raise click.exceptions.Exit(1)
