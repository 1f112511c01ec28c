"""The stage on which `features` runs its jobs, with its texts and its timing."""

import asyncio
import html
import os
import random
import subprocess
import sys
import textwrap
import time
from contextlib import asynccontextmanager
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.core import CONFIG
from tests.retrieval.samples import pdf
from tests.rig.model_server import ModelServer, Reply
from tests.rig.permissions import BITS
from tests.rig.stage import Stage
from tests.rig.waiting import until
from tests.web.site import article

PARAGRAPHS = [" ".join(part.split()) for text in topics.values() for part in text.split("\n\n") if len(part) > 200]
QUESTION = "What happens when a generator raises an exception inside a finally clause?"
PATIENCE_SECONDS = 90
EMBEDDING_SECONDS = 0.2
AGENTS = {
    "helper": {},
    "reader": {"links": True},
    "keeper": {"memory": True},
    "listener": {"channelMessages": 15, "tools": ["recent_messages"]},
    "mira": {"displayName": "Mira"},
    "brief": {"conversationMaxTokens": 4000},
    "librarian": {"retrieval": "always", "documents": "library"},
}
# Each measured process begins with this. It notes every slow step of the event loop.
PROBE = """
import asyncio, time
def run(handle, run=asyncio.Handle._run, log=open("stalls.txt", "a", buffering=1)):
    began, cpu = time.monotonic(), time.thread_time()
    run(handle)
    if (wall := time.monotonic() - began) > 0.002:
        print(began, wall, time.thread_time() - cpu, file=log)
asyncio.Handle._run = run
"""
PARLOUR = [sys.executable, "-c", PROBE + "import runpy; runpy.run_module('parlour', run_name='__main__')"]
PROGRAM = """
import sys
from parlour import ConversationManager
async def main(user, agent, question, *files):
    manager = ConversationManager(user)
    manager.set_system("config", model_id=agent)
    manager.add_message(question, files=files)
    print(await manager.call_api())
asyncio.run(main(*sys.argv[1:]))
"""
chance = random.Random(1)


def prose(paragraphs):
    return "\n\n".join(chance.choices(PARAGRAPHS, k=paragraphs))


def page(paragraphs):
    parts = [f"<p>{html.escape(text)}</p>" for text in chance.sample(PARAGRAPHS, paragraphs)]
    return article("Reference", "".join(f"<h2>Part {number}</h2>{part}" for number, part in enumerate(parts)))


def manual(pages):
    def lines():
        text = prose(8).encode("ascii", "ignore").decode().translate(dict.fromkeys(b"()\\"))
        return ") Tj 0 -14 Td (".join(textwrap.wrap(text, 85)[:48])

    return pdf(*(lines() for _ in range(pages))).data


def cpu_of(pid):
    """Of a process, its children that have ended, and those that still run."""
    try:
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_of, children.split()))


class SlowEmbedder(ModelServer):
    """Takes as long over embeddings as a provider might, so that calls which wait for each other show."""

    async def _embeddings(self, request):
        await asyncio.sleep(EMBEDDING_SECONDS)
        return await super()._embeddings(request)


class Bench(Stage):
    """A server, a web site and a model, and the timing of what Parlour does with them."""

    def __init__(self, site, **config):
        agents = {name: {"agent_file": "prompt.txt"} | settings for name, settings in AGENTS.items()}
        prices = {"rig-model": {"input": 1, "output": 1}}
        config = CONFIG | {"models": agents, "web": {"allowHosts": [site.host]}, "prices": prices} | config
        files = {"config.json": config, "prompt.txt": "You help.", "library/first.md": prose(1), "stalls.txt": ""}
        super().__init__([*PARLOUR, "run"], files, quick=True, rate_limits=False)
        self.env = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
        self.env.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        self.site = site
        self.face = "Discord"
        self.admin = self.user("admin", admin=True)
        self.server = self.guild("club")
        self.server.everyone.permissions |= BITS["manage_webhooks"]
        self.model = SlowEmbedder()
        self.model.script = self._reply
        self.answer = "Done."
        self.tool_calls = []

    def _reply(self, call):
        if self.tool_calls:
            return Reply([], tool_calls=[self.tool_calls.pop()])
        return Reply([prose(3) if call.asks_for_summary else self.answer])

    @asynccontextmanager
    async def timed(self, job):
        self.model.calls.clear()
        cpu = cpu_of(os.getpid()) - time.process_time()
        began = time.monotonic()
        yield
        wall = time.monotonic() - began
        cpu = cpu_of(os.getpid()) - time.process_time() - cpu
        steps = [list(map(float, line.split())) for line in (self.folder / "stalls.txt").read_text().splitlines()]
        steps = [step for step in steps if step[0] >= began] or [[0, 0, 0]]
        stall = " / ".join(f"{max(step[column] for step in steps) * 1000:.0f}" for column in (1, 2))
        waits = [f"{call.arrived_at - began:.2f}" for call in self.model.calls if not call.asks_for_summary]
        to_model = "".join(waits[:1])
        print(f"| {job:44} | {self.face:8} | {wall:7.2f} | {to_model:>11} | {cpu:6.2f} | {stall:>11} |", flush=True)

    async def newcomer(self, agent):
        """Later questions are a new member's, to this agent, in a new channel."""
        self.member = self.user(f"member{chance.getrandbits(32)}")
        self.agent = agent
        self.answer = "Done."
        if self.face == "Discord":
            self.room = self.channel(self.server, self.member.name)
            await self.announce(self.room)
            await self.slash(self.member, "agent", self.room, name=agent)

    async def ask(self, question=QUESTION, data=None):
        if self.face == "Discord":
            files = [self.file("manual.pdf", data)] if data else []
            await self.answered([await self.say(self.member, question, self.room, attachments=files)])
            return
        files = ["manual.pdf"] if data else []
        (self.folder / "manual.pdf").write_bytes(data or b"")
        user = str(self.member.id)
        if self.face == "Python":
            await self.run(sys.executable, "-c", PROBE + PROGRAM, user, self.agent, question, *files)
        else:
            await self.run(*PARLOUR, "chat", "-u", user, "-a", self.agent, *(f"-f{name}" for name in files), question)

    async def answered(self, questions):
        def is_answered(question):
            return any("Retry" in answer.buttons for answer in self.answers(question))

        await until(lambda: all(map(is_answered, questions)), PATIENCE_SECONDS)

    async def run(self, *command):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        environment = self.environment() | {"RIG_DISCORD": ""}
        child = await asyncio.create_subprocess_exec(*command, cwd=self.folder, env=environment, **pipes)
        _output, errors = await child.communicate()
        assert child.returncode == 0, errors.decode()
