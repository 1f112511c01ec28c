import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from parlour import worker_processes
from parlour.errors import InputError
from parlour.worker_processes import isolated
from tests.rig.waiting import until


async def test_a_worker_serves_one_job_after_another_and_then_ends(monkeypatch):
    monkeypatch.setattr(worker_processes, "IDLE_SECONDS", 0.5)
    worker = await isolated(os.getpid)
    await isolated(print, "A library's chatter", flush=True)
    assert await isolated(os.getpid) == worker
    with pytest.raises(ProcessLookupError):
        async with asyncio.timeout(20):
            while True:
                os.kill(worker, 0)
                await asyncio.sleep(0.05)


async def test_a_bug_in_a_reader_is_logged_without_its_text_and_not_blamed_on_the_file(caplog):
    with pytest.raises(InputError, match="error of mine"):
        await isolated(int, "private words")
    assert "ValueError" in caplog.text
    assert "private words" not in caplog.text


async def test_a_worker_that_dies_or_hangs_spoils_only_its_own_job(monkeypatch):
    with pytest.raises(InputError, match="crashed"):
        await isolated(os._exit, 1)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="took more than"):
        patch.setattr(worker_processes, "SECONDS", 0.2)
        await isolated(time.sleep, 60)
    assert await isolated(abs, -1) == 1


def test_parsers_stay_out_of_the_bot_and_run_on_a_host_that_allows_less_memory_than_the_limit():
    program = """
import asyncio, resource, sys
from parlour.documents import read_file
from parlour.messages import File
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
for file in File("a.html", "", b"<p>Hello"), File("a.txt", "", "world".encode("utf-16")):
    print(asyncio.run(read_file(file)).pages[0].text)
assert not {"lxml", "chardet", "PIL", "anydoc"} & set(sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Hello\nworld\n"


async def test_a_killed_worker_leaves_no_file_behind():
    job = """
import os
from parlour.worker_processes import scratch_folder
folder = scratch_folder()
open(folder.name + "/private.doc", "w").close()
os._exit(1)
"""
    worker = await isolated(os.getpid)
    with pytest.raises(InputError, match="crashed"):
        await isolated(exec, job)
    await until(lambda: not list(Path(tempfile.gettempdir()).glob(f"parlour-worker-{worker}-*")))
