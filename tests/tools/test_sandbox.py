import asyncio
import os
import re
import signal
from pathlib import Path

import pytest

from parlour.tools import sandbox
from tests.tools.conftest import call


@pytest.fixture
async def run_python(set_up):
    toolbox, agent = set_up({"code": True})
    [run_python] = await toolbox.for_agent(agent, None)
    return run_python


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("17 * 23", "391"),
        ("print('é'); (1 +\n2)  # three", "é\n3"),
        ("x = 1", "The code ran and printed nothing."),
    ],
)
async def test_the_model_gets_what_is_printed_and_the_last_value(run_python, code, result):
    assert await call(run_python, code=code) == result


async def test_every_module_in_the_description_exists(run_python):
    modules = re.search(r"modules are: (.*?)\.", run_python.spec.description, re.DOTALL)[1].replace(",", "").split()
    assert await call(run_python, code="".join(f"import {name}\n" for name in modules) + "'all'") == "all"


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("print('so far')\n1 / 0", "(?s)line 2.*ZeroDivisionError.*so far"),
        ("def (", "SyntaxError"),
        ("while True: pass", "time limit"),
        ("import time\ntime.sleep(60)", "sleep limit"),
        ("'x' * 10 ** 10", "memory limit"),
        ("while True: print('spam')", "output passed its limit"),
        ("'x' * 10 ** 6", "output passed its limit"),
        pytest.param("#" * 20_001, "at most 20000 characters", id="long"),
    ],
)
async def test_a_fault_is_explained_and_the_next_call_works(run_python, monkeypatch, code, problem):
    monkeypatch.setattr(sandbox, "SECONDS", 1)
    assert re.search(problem, await call(run_python, code=code))
    assert await call(run_python, code="1 + 1") == "2"


async def test_the_hosts_files_and_environment_are_out_of_reach(run_python, tmp_path, monkeypatch):
    (canary := tmp_path / "file").write_text("tweet")
    monkeypatch.setenv("CANARY", "tweet")
    for code in (f"open({str(canary)!r}).read()", "import os\nos.environ['CANARY']", "import socket"):
        result = await call(run_python, code=code)
        assert result.startswith("Error") and "tweet" not in result


async def test_more_calls_than_workers_all_run_and_share_nothing(run_python):
    results = await asyncio.gather(*(call(run_python, code=f"kept = {n}\nkept") for n in range(10)))
    assert results == [str(n) for n in range(10)]
    assert "NameError" in await call(run_python, code="kept")


def workers():
    """The sandbox processes that this process has started."""
    children = [pid for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()]
    return {int(pid) for pid in children if "monty" in Path(f"/proc/{pid}/comm").read_text()}


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="finds the worker through Linux's /proc")
async def test_a_crashed_worker_is_reported_and_replaced(run_python):
    running = asyncio.create_task(call(run_python, code="while True: pass"))
    while not running.done():
        await asyncio.sleep(0.3)
        for pid in workers():
            os.kill(pid, signal.SIGKILL)
        await asyncio.wait([running], timeout=0.3)
    assert "sandbox crashed" in running.result()
    assert await call(run_python, code="1 + 1") == "2"
