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

from benchmarks.feature_bench import Bench
from benchmarks.feature_jobs import (
    channel,
    character,
    docs_site,
    evals,
    far_dms,
    folder,
    formulas,
    help_desk,
    large_pdf,
    link,
    plain,
    recall,
    reminders,
    short_pdf,
    small_folder,
    small_site,
    summaries,
)
from tests.web.site import Site

PR_SET_CHILD_SUBREAPER = 36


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
