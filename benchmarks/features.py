"""Times each feature through Discord, the terminal and Python, at its usual size and at ten times that.

    python -m benchmarks.features [--only WORD]... [--embeddings MODEL] [--postgres URL]

The model and Discord answer at once, and a provider's embeddings take 0.2 s. The text is Python's language reference.
Rows for local embeddings need MODEL. Rows for two processes need the URL of an empty PostgreSQL database.

Wall is the time until the job is done, and To model the time until the model is first called. CPU includes worker
processes. Stall is the longest step of the event loop, by the clock and then in CPU time. The terminal and Python start
a process for each row, so compare their rows with their plain question. It needs Linux.
"""

import argparse
import asyncio
import ctypes
import html
import json
import os
import random
import subprocess
import sys
import textwrap
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.core import CONFIG
from benchmarks.retrieval import converse
from parlour.storage import Database
from tests.retrieval.samples import pdf
from tests.rig.model_server import ModelServer, Reply
from tests.rig.permissions import BITS
from tests.rig.stage import Stage
from tests.rig.waiting import until
from tests.web.site import Site, article

PARAGRAPHS = [" ".join(part.split()) for text in topics.values() for part in text.split("\n\n") if len(part) > 200]
QUESTION = "What happens when a generator raises an exception inside a finally clause?"
FORMULA = r"The root is \(x = \frac{-b \pm \sqrt{b^2 - 4ac_{NUMBER}}}{2a}\), as before. "
PATIENCE_SECONDS = 90
EMBEDDING_SECONDS = 0.2
PR_SET_CHILD_SUBREAPER = 36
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


async def plain(bench, times):
    if times == 1:
        await bench.newcomer("helper")
        await bench.ask()
        async with bench.timed("A plain question"):
            await bench.ask()


async def large_pdf(bench, times):
    await bench.newcomer("helper")
    data = manual(100 * times)
    async with bench.timed(f"A PDF of {100 * times:,} pages"):
        await bench.ask(data=data)
    assert bench.model.calls[0].input_tokens > 2000
    for label in ("second", "third") if bench.face == "Discord" else ():
        async with bench.timed(f"  the {label} question about it"):
            await bench.ask()


async def short_pdf(bench, times):
    if times == 1:
        await bench.newcomer("helper")
        data = manual(6)
        async with bench.timed("A PDF of 6 pages, sent whole"):
            await bench.ask(data=data)


async def link(bench, times):
    await bench.newcomer("reader")
    address = bench.site.put(f"/page{times}", page(40 * times))
    async with bench.timed(f"A link to {40 * times} paragraphs"):
        await bench.ask(f"{QUESTION} See {address}")
    assert bench.model.calls[0].input_tokens > 2000


async def recall(bench, times):
    def fill(connection):
        for key in range(50 * times):
            converse(connection, f"user:{bench.member.id}", f"old{key}", [prose(1) for _ in range(20)])

    await bench.newcomer("keeper")
    with closing(Database(f"sqlite:///{bench.folder}/storage/parlour.db")) as database:
        await database.write(fill)
    bench.tool_calls = [("recall", {"query": QUESTION})]
    async with bench.timed(f"recall in {1000 * times:,} messages"):
        await bench.ask()
    assert len(bench.model.calls) == 2


async def folder(bench, times, files=50):
    await bench.newcomer("librarian")
    for number in range(files * times):
        (bench.folder / "library" / f"{number}.md").write_text(f"# Part {number}\n{prose(8)}")
    async with bench.timed(f"A first question about {files * times} documents"):
        await bench.ask()
    assert bench.model.calls[0].input_tokens > 200


async def docs_site(bench, times, pages=30):
    await bench.newcomer("helper")
    name = f"guide{times}"
    links = [bench.site.put(f"/{name}/{number}", page(12)) for number in range(pages * times)]
    bench.site.put("/sitemap.xml", f"<urlset>{''.join(f'<url><loc>{to}</loc></url>' for to in links)}</urlset>")
    await bench.submit(await bench.slash(bench.admin, "agents create", bench.room), {"name": name, "prompt": "Help."})
    panel = (await bench.slash(bench.admin, "agents documents", bench.room, agent=name)).message
    form = await bench.press(bench.admin, panel, "Add a site")
    async with bench.timed(f"A docs site of {len(links)} pages"):
        await bench.submit(form, {"address": f"{bench.site.url}/{name}"})
        await until(lambda: f"Indexed {len(links)} pages" in panel.text, PATIENCE_SECONDS)
    await bench.slash(bench.member, "agent", bench.room, name=name)
    bench.tool_calls = [("search_documents", {"query": QUESTION})]
    async with bench.timed("  a search of it"):
        await bench.ask()


async def small_site(bench, times):
    await docs_site(bench, times, pages=3)


async def small_folder(bench, times):
    await folder(bench, times, files=15)


async def formulas(bench, times):
    await bench.newcomer("helper")
    bench.answer = "".join(FORMULA.replace("NUMBER", str(number)) for number in range(10 * times))
    async with bench.timed(f"An answer with {10 * times} formulas"):
        await bench.ask()


async def character(bench, times):
    await bench.newcomer("mira")
    bench.answer = prose(3 * times)
    async with bench.timed(f"A character says {3 * times} paragraphs"):
        await bench.ask()


async def channel(bench, times):
    await bench.newcomer("listener")
    for _ in range(100 * times):
        await bench.say(bench.admin, prose(1)[:200], bench.room, mention=False)
    await bench.discord.gateway.delivered()
    bench.tool_calls = [("recent_messages", {"limit": 100 * times})]
    async with bench.timed(f"Catching up on {100 * times:,} messages"):
        await bench.ask()


async def summaries(bench, times):
    await bench.newcomer("brief")
    bench.answer = prose(4)
    async with bench.timed(f"{10 * times} turns, with summaries"):
        for _ in range(10 * times):
            await bench.ask()


async def help_desk(bench, times):
    await bench.newcomer("helper")
    forum = bench.channel(bench.server, f"help{times}", forum=True)
    await bench.announce(forum)
    await bench.slash(bench.admin, "helpdesk open", bench.room, channel=forum, agent="librarian")
    posters = [bench.user(f"poster{number}") for number in range(3 * times)]
    async with bench.timed(f"{len(posters)} help posts at once"):
        posts = [await bench.post(poster, forum, "Help", QUESTION, mention=False) for poster in posters]
        await until(lambda: all("Done." in bench.answer_text(post) for post in posts), PATIENCE_SECONDS)


async def reminders(bench, times):
    await bench.newcomer("helper")
    members = [bench.user(f"sleeper{number}") for number in range(2 * times)]
    async with bench.timed(f"{len(members)} times /remind at once"):
        await asyncio.gather(*(bench.slash(who, "remind", bench.room, when="in 3 days", what="tea") for who in members))


async def evals(bench, times):
    await bench.newcomer("helper")
    cases = [{"ask": prose(1), "contains": ["Done"]} for _ in range(20 * times)]
    (bench.folder / "cases.json").write_text(json.dumps(cases))
    async with bench.timed(f"parlour eval with {len(cases)} cases"):
        await bench.run(*PARLOUR, "eval", "cases.json", "--agent", "helper")


async def far_dms(bench, times):
    members = [bench.user(f"far{number}") for number in range(15 * times)]
    async with bench.timed(f"{len(members)} first DMs, server on another process"):
        questions = [await bench.say(member, QUESTION) for member in members]
        await until(lambda: len(bench.model.calls) == len(members), PATIENCE_SECONDS)
    await bench.answered(questions)


async def two_processes(site, url):
    async with Bench(site, access={"public": False}) as bench:
        bench.env["DATABASE_URL"] = url
        bench.discord.gateway.shards = 2
        bench.discord.rate_limits = True
        bench.discord.guilds.clear()
        bench.guild("far", shard=1)
        for shard in "10":
            await bench.spawn(["--shards", shard, "--shard-count", "2"])
        for times in (1, 10):
            await far_dms(bench, times)


async def run_jobs(site, face, jobs, **config):
    if not jobs:
        return
    async with Bench(site, **config) as bench:
        bench.face = face
        if face == "Discord":
            await bench.start()
            await bench.newcomer("helper")
            await bench.ask()
        for job in jobs:
            for times in (1, 10):
                await job(bench, times)


JOBS = {
    "Discord": [
        plain,
        formulas,
        large_pdf,
        link,
        docs_site,
        recall,
        channel,
        summaries,
        character,
        help_desk,
        reminders,
    ],
    "terminal": [plain, large_pdf, link, recall, folder, evals],
    "Python": [plain, large_pdf, link, recall, folder],
}
LOCAL_JOBS = {"Discord": [short_pdf, small_site], "terminal": [small_folder], "Python": [small_folder]}


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", help="Discord, terminal, Python, or a job's function")
    parser.add_argument("--embeddings")
    parser.add_argument("--postgres")
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that a worker which outlives its parent is counted

    def chosen(face, jobs):
        return [job for job in jobs if not options.only or {face, job.__name__} & set(options.only)]

    print(f"| {'Job':44} | Through  | Wall, s | To model, s | CPU, s |   Stall, ms |\n|---|---|--:|--:|--:|--:|")
    async with Site() as site:
        for face, jobs in JOBS.items():
            await run_jobs(site, face, chosen(face, jobs))
        if options.postgres and chosen("Discord", [far_dms]):
            await two_processes(site, options.postgres)
        print("| With a provider's embeddings: | | | | | |")
        hosted = {"provider": "openai", "model": "rig-model"}
        await run_jobs(site, "Discord", chosen("Discord", [short_pdf, large_pdf]), embeddings=hosted)
        if options.embeddings:
            print(f"| With the embeddings of {options.embeddings}: | | | | | |")
            local = {"provider": "local", "model": options.embeddings}
            for face, jobs in LOCAL_JOBS.items():
                await run_jobs(site, face, chosen(face, jobs), embeddings=local)


if __name__ == "__main__":
    asyncio.run(main())
