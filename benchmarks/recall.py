"""How much `recall` finds, and how fast.

    python -m benchmarks.recall FILE [--only JOB] [--embeddings MODEL] [--database URL]

FILE is cut from LoCoMo (https://github.com/snap-research/locomo). It is a list of dialogues. Each has "sessions", with
a "date" and "turns" ("id", "speaker", "text"), and "questions", with a "question" and the ids of its "evidence".
MODEL is a local embedding model. The default database is a temporary SQLite file. One that URL names is filled at the
first run and used again by later ones, which saves embedding the messages each time.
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
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

from benchmarks.retrieval import converse, spread
from parlour.config import Config
from parlour.config.schema import ConfigFile
from parlour.memory.meaning import MessageMeanings
from parlour.memory.recall import Recall
from parlour.messages import Message, estimate_tokens
from parlour.providers import Providers
from parlour.retrieval import Libraries
from parlour.storage import Database, conversations, messages
from parlour.storage.search.message_blocks import MAX_LOOSE

VOCABULARY = 200_000
CONVERSATION_TURNS = 10
QUESTION_WORDS = 15
ANSWER_WORDS = 120


def turns_of(dialogue):
    return [turn for session in dialogue["sessions"] for turn in session["turns"]]


def store_dialogue(connection, owner, dialogue):
    """Each session is a conversation. One speaker is the member and the other is the agent. No names are added."""
    member = turns_of(dialogue)[0]["speaker"]
    for session in dialogue["sessions"]:
        at = datetime.strptime(session["date"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).timestamp()
        said = [
            Message("user" if turn["speaker"] == member else "assistant", turn["text"]) for turn in session["turns"]
        ]
        messages.append(connection, conversations.create(connection, owner, ""), None, said, at=at)


async def share_found(recall, owner, dialogue):
    """For each question, the share of its evidence that is quoted whole; and the tokens of the longest result."""
    texts = {turn["id"]: " ".join(turn["text"].split()) for turn in turns_of(dialogue)}
    found = []
    most_tokens = 0
    for question in dialogue["questions"]:
        result = (await recall.search(owner, question["question"])).text
        found.append([texts[key] in result for key in question["evidence"]])
        most_tokens = max(most_tokens, estimate_tokens(result))
    return found, most_tokens


def report(name, found, most_tokens):
    by_question = statistics.mean(map(statistics.mean, found))
    by_turn = sum(map(sum, found)) / sum(map(len, found))
    print(f"{name}: {len(found)} questions, at most {most_tokens} tokens")
    print(f"  evidence found: {by_question:.1%} as a mean over questions, {by_turn:.1%} of all evidence turns")


async def quality(database, meanings, dialogues):
    recall = Recall(database, meanings)
    found = []
    most_tokens = 0
    for number, dialogue in enumerate(dialogues):
        owner = conversations.user(f"locomo{number}")
        if not await database.read(conversations.count, owner):
            await database.write(store_dialogue, owner, dialogue)
        while await recall.prepare_some(owner):
            pass
        of_dialogue, tokens = await share_found(recall, owner, dialogue)
        found += of_dialogue
        most_tokens = max(most_tokens, tokens)
    report("LoCoMo", found, most_tokens)


def filler(dialogues, count):
    """Conversations that draw on LoCoMo's words and made-up ones, by Zipf's law."""
    chance = random.Random(1)
    text = " ".join(turn["text"] for dialogue in dialogues for turn in turns_of(dialogue))
    words = [word for word, _count in Counter(re.findall("[a-z]+", text.lower())).most_common()]
    while len(words) < VOCABULARY:
        words.append("".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 10))))
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    lengths = (QUESTION_WORDS, ANSWER_WORDS) * CONVERSATION_TURNS
    for key in range(count // len(lengths)):
        yield f"filler{key}", [" ".join(chance.choices(words, cum_weights=weights, k=length)) for length in lengths]


def store_filler(connection, owner, chats):
    for key, texts in chats:
        converse(connection, owner, key, texts)


async def fill_history(database, owner, dialogues, count):
    """The oldest messages are a real dialogue. As many as can be are left out of blocks, which is the slowest case."""
    chats = list(filler(dialogues, count))
    loose = (MAX_LOOSE - 1) // (2 * CONVERSATION_TURNS)
    await database.write(store_dialogue, owner, dialogues[0])
    await database.write(store_filler, owner, chats[:-loose])
    began = time.perf_counter()
    while await Recall(database, None).prepare_some(owner):
        pass
    print(f"Made the blocks in {time.perf_counter() - began:.1f} s")
    await database.write(store_filler, owner, chats[-loose:])


async def speed(database, meanings, dialogues, count):
    owner = conversations.user(f"busy{count}")
    if not await database.read(conversations.count, owner):
        await fill_history(database, owner, dialogues, count)
    recall = Recall(database, meanings)
    while await recall.prepare_some(owner):
        pass
    seconds = []
    cpu_seconds = []
    for question in dialogues[0]["questions"]:
        began = time.perf_counter()
        began_cpu = time.process_time()
        await recall.search(owner, question["question"])
        seconds.append(time.perf_counter() - began)
        cpu_seconds.append(time.process_time() - began_cpu)
    report(f"One dialogue behind {count:,} newer messages", *await share_found(recall, owner, dialogues[0]))
    print(f"  time: {spread(seconds)}; CPU time of this process: {spread(cpu_seconds)}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", choices=["quality", "speed"])
    parser.add_argument("--embeddings")
    parser.add_argument("--database")
    parser.add_argument("--messages", type=int, default=100_000)
    options = parser.parse_args()
    dialogues = json.loads(options.file.read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        embeddings = options.embeddings and {"provider": "local", "model": options.embeddings}
        config = Config(Path(scratch, "config.json"), ConfigFile(embeddings=embeddings))
        database = Database(options.database or f"sqlite:///{scratch}/parlour.db")
        embedder = Libraries(config, database, Providers(config)).embedder
        meanings = embedder and MessageMeanings(embedder, database)
        if options.only != "speed":
            await quality(database, meanings, dialogues)
        if options.only != "quality":
            await speed(database, meanings, dialogues, options.messages)
        database.close()


if __name__ == "__main__":
    asyncio.run(main())
