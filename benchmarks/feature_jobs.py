"""The jobs that `features` times. Each takes the bench, and how many times the usual size to use."""

import asyncio
import json
from contextlib import closing

from benchmarks.feature_bench import PARLOUR, PATIENCE_SECONDS, QUESTION, manual, page, prose
from benchmarks.retrieval import converse
from parlour.storage import Database
from tests.rig.waiting import until

FORMULA = r"The root is \(x = \frac{-b \pm \sqrt{b^2 - 4ac_{NUMBER}}}{2a}\), as before. "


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
