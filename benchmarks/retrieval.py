"""How well and how fast documents and past messages are searched.

    python -m benchmarks.retrieval FOLDER [--database URL] [--only JOB] [--embeddings MODEL] [--docs DOCS]

FOLDER holds xquad.<language>.json files from https://github.com/google-deepmind/xquad, English among them.
It may hold mtrag.json, cut from https://github.com/IBM/mt-rag-benchmark: "passages" is a list of texts, and each of
"questions" has "turns" (the exchange before it, then the question) and "relevant" (indexes of passages).
DOCS is the `docs` folder of https://github.com/Rapptz/discord.py. MODEL is a local embedding model.
URL names an empty database; the default is a temporary SQLite file.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import string
import tempfile
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path

from benchmarks.docs_questions import ANSWERABLE, UNRELATED
from parlour.config import Config
from parlour.config.schema import ConfigFile
from parlour.documents import Page
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.retrieval.query import Query
from parlour.storage import Database
from parlour.storage.search import message_index
from parlour.storage.tables import conversations, messages

VOCABULARY = 200_000
PASSAGE_WORDS = 150
PASSAGES_A_DOCUMENT = 2_000


class Language:
    """Draws words by Zipf's law: XQuAD's English words in their order of frequency, then made-up ones."""

    def __init__(self, articles):
        self.random = random.Random(1)
        text = " ".join(paragraph["context"] for article in articles for paragraph in article["paragraphs"])
        self.words = [word for word, _count in Counter(re.findall("[a-z]+", text.lower())).most_common()]
        while len(self.words) < VOCABULARY:
            self.words.append("".join(self.random.choices(string.ascii_lowercase, k=self.random.randint(5, 10))))
        self.weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def say(self, count):
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=count))


def load(path):
    return json.loads(path.read_bytes())["data"]


def spread(seconds):
    cuts = statistics.quantiles(seconds, n=100)
    return f"p50 {cuts[49] * 1000:.2f} ms, p95 {cuts[94] * 1000:.2f} ms"


async def add_articles(library, key, articles):
    """Each article is one document, cut by Parlour. Returns each question with the passage where its answer starts."""
    questions = []
    for article in articles:
        text, starts = "", []
        for paragraph in article["paragraphs"]:
            starts += [(qa["question"], len(text) + qa["answers"][0]["answer_start"]) for qa in paragraph["qas"]]
            text += paragraph["context"] + "\n\n"
        await library.add_pages(key, article["title"], [Page(None, text)])
        questions += [(question, text, start) for question, start in starts]
    return questions


async def ask(library, key, questions):
    hits, seconds = 0, []
    for question, text, start in questions:
        began = time.perf_counter()
        found = await library.search([key], question)
        seconds.append(time.perf_counter() - began)
        hits += any(0 <= (place := text.find(each.text)) <= start < place + len(each.text) for each in found)
    return f"hit@5 {hits / len(questions):.1%}, {spread(seconds)}"


async def quality(library, folder):
    for path in sorted(folder.glob("xquad.*.json")):
        key = f"config:{path.stem}"
        print(f"{path.stem}: {await ask(library, key, await add_articles(library, key, load(path)))}")


async def follow_ups(library, mtrag, scratch):
    """Each of MTRAG's passages is one file, cut by Parlour. Questions are asked as `"retrieval": "always"` does."""
    folder = scratch / "mtrag"
    folder.mkdir()
    for number, text in enumerate(mtrag["passages"]):
        (folder / f"{number}.txt").write_text(text, encoding="utf-8")
    began = time.perf_counter()
    report = await library.sync_folder("config:mtrag", folder)
    print(f"{report} It took {time.perf_counter() - began:.0f} s.")
    hits = 0
    seconds = []
    for question in mtrag["questions"]:
        *earlier, asked = question["turns"]
        began = time.perf_counter()
        found = await library.search(["config:mtrag"], Query(asked, *earlier))
        seconds.append(time.perf_counter() - began)
        hits += any(int(Path(passage.file).stem) in question["relevant"] for passage in found)
    print(f"mtrag: hit@5 {hits / len(seconds):.1%}, {spread(seconds)}")


async def docs_site(library, folder):
    await library.sync_folder("config:docs", folder)
    hits = 0
    for question, answer in ANSWERABLE.items():
        if any(re.search(answer, passage.text) for passage in await library.search(["config:docs"], question)):
            hits += 1
        else:
            print(f"  missed: {question}")
    empty = [question for question in UNRELATED if not await library.search(["config:docs"], question)]
    print(
        f"docs: {hits} of {len(ANSWERABLE)} answered; {len(empty)} of {len(UNRELATED)} unrelated questions got nothing"
    )


async def indexing(library, data, scratch):
    """Many small files, and one long Chinese text."""
    texts = json.loads((data / "mtrag.json").read_bytes())["passages"] * 3
    for number, text in enumerate(texts):
        path = scratch / "small" / str(number // 100) / f"note{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# Note {number}\n\n{text}", encoding="utf-8")
    began = time.perf_counter()
    await library.sync_folder("config:small", scratch / "small")
    print(f"{len(texts):,} small files: {time.perf_counter() - began:.1f} s")

    chinese = [paragraph["context"] for article in load(data / "xquad.zh.json") for paragraph in article["paragraphs"]]
    text = "\n\n".join(random.Random(1).choices(chinese, k=10_000))[:2_000_000]
    began = time.perf_counter()
    await library.add_pages("config:chinese", "long.txt", [Page(None, text)])
    print(f"{len(text):,} Chinese characters: {time.perf_counter() - began:.1f} s")


async def speed(library, articles, count):
    key, language, began = "config:large", Language(articles), time.perf_counter()
    for number in range(count // PASSAGES_A_DOCUMENT):
        pages = [Page(page, language.say(PASSAGE_WORDS)) for page in range(PASSAGES_A_DOCUMENT)]
        await library.add_pages(key, f"filler {number}", pages)
    questions = await add_articles(library, key, articles)
    total = sum(document.passages for document in await library.documents(key))
    print(f"{total:,} passages, made and indexed in {time.perf_counter() - began:.0f} s")
    print(f"  XQuAD's questions: {await ask(library, key, questions)}")
    drawn = []
    for _ in range(500):
        text = language.say(PASSAGE_WORDS)
        drawn.append((" ".join(language.random.sample(text.split(), 8)), text, 0))
    await library.add_pages(key, "sought", [Page(page, text) for page, (_, text, _) in enumerate(drawn)])
    print(f"  eight words of a passage: {await ask(library, key, drawn)}")


def converse(connection, owner, key, texts):
    """Stores one conversation, and returns how long indexing took."""
    times = {"created_at": 0, "updated_at": 0}
    new = conversations.insert().values(owner=owner, key=str(key), title="", folded_title="", agent="", **times)
    fixed = {"conversation_id": connection.scalar(new.returning(conversations.c.id)), "role": "user", "created_at": 0}
    rows = [{"text": text, "tokens": 0, "position": 0, **fixed} for text in texts]
    entries = connection.execute(messages.insert().returning(messages.c.id, messages.c.text), rows).all()
    began = time.perf_counter()
    message_index.add(connection, owner, entries)
    return time.perf_counter() - began


async def history(database, articles, count):
    language = Language(articles)

    def fill(connection, owners, turns):
        for owner, key in owners:
            converse(connection, owner, key, [language.say(words) for _ in range(turns) for words in (15, 120)])

    async def timed(owner):
        for name, query in (("common", "the of"), ("middling", "research"), ("absent", "zzyzx")):
            seconds = []
            for _ in range(40):
                began = time.perf_counter()
                await database.read(message_index.find, owner, query, 10)
                seconds.append(time.perf_counter() - began)
            print(f"  {name} words: {spread(seconds)}")

    print("history, one member alone")
    await database.write(fill, [("user:0", 0)], 10)
    await timed("user:0")
    for start in range(1, count // 20, 500):
        await database.write(fill, [(f"user:{number}", 0) for number in range(start, start + 500)], 10)
    print(f"history, the same member among {count:,} messages")
    await timed("user:0")
    for turns in (1, 5):
        await database.write(fill, [(f"user:busy{turns}", key) for key in range(10_000)], turns)
        print(f"history, a member with 10,000 conversations of {2 * turns} messages")
        await timed(f"user:busy{turns}")
    seconds = [await database.write(converse, "user:0", key, [language.say(300)[:1500]]) for key in range(1, 300)]
    print(f"indexing an answer of 1,500 characters: {spread(seconds)}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--only", choices=["quality", "mtrag", "docs", "indexing", "speed", "history"])
    parser.add_argument("--embeddings")
    parser.add_argument("--docs", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--messages", type=int, default=1_000_000)
    options = parser.parse_args()
    english = load(options.folder / "xquad.en.json")
    with tempfile.TemporaryDirectory() as scratch:
        embeddings = options.embeddings and {"provider": "local", "model": options.embeddings}
        config = Config(Path(scratch, "config.json"), ConfigFile(embeddings=embeddings))
        database = Database(options.database or f"sqlite:///{scratch}/parlour.db")
        library = Libraries(config, database, Providers(config))
        if options.only in (None, "quality"):
            await quality(library, options.folder)
        mtrag = options.folder / "mtrag.json"
        if options.only in (None, "mtrag") and mtrag.exists():
            await follow_ups(library, json.loads(mtrag.read_bytes()), Path(scratch))
        if options.only in (None, "docs") and options.docs:
            await docs_site(library, options.docs)
        if options.only in (None, "indexing") and mtrag.exists():
            await indexing(library, options.folder, Path(scratch))
        if options.only in (None, "speed"):
            await speed(library, english, options.passages)
        if options.only in (None, "history"):
            await history(database, english, options.messages)
        await library.close()
        database.close()


if __name__ == "__main__":
    asyncio.run(main())
