"""What the benchmarks beyond the four core scenarios share."""

import argparse
import asyncio
import random
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from benchmarks.core import CONFIG, FILES, Figures
from parlour.storage import Database
from tests.rig.stage import Stage

PARLOUR = [sys.executable, "-m", "parlour", "run"]


def files(**config: object) -> dict:
    return FILES | {"config.json": CONFIG | config}


@contextmanager
def database_of(stage: Stage) -> Iterator[Database]:
    database = Database(f"sqlite:///{stage.folder / 'storage' / 'parlour.db'}")
    try:
        yield database
    finally:
        database.close()


def main(*scenarios: Callable[[random.Random], Awaitable[Figures]]) -> None:
    named = {scenario.__name__: scenario for scenario in scenarios}
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", action="append", choices=named)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    for name in args.only or named:
        figures = asyncio.run(named[name](random.Random(args.seed)))
        print(f"\n{name}: {named[name].__doc__}")
        print("\n".join(f"{label:56}{value:10.1f}" for label, value in figures.items()), flush=True)
