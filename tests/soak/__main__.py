"""The long soak. A tenth of it: python -m tests.soak --turns 1000 --members 20 --kills 10"""

import argparse
import asyncio
import sys

from tests.soak.run import Soak

parser = argparse.ArgumentParser(description=__doc__)
for name, default in {"turns": 10_000, "members": 200, "kills": 100, "seed": 1}.items():
    parser.add_argument(f"--{name}", type=int, default=default)
faults, facts = asyncio.run(Soak(**vars(parser.parse_args())).run())
for name, value in facts.items():
    print(f"{name:48}{value:8}")
for name, examples in faults.items():
    print(f"{name:48}{len(examples):8}", *examples[:3], sep="\n    ")
sys.exit(any(faults.values()))
