"""Times big attachments from the message to the finished answer, and reads the bot's peak memory.

Run it from the project's root: python -m benchmarks.big_files
To compare with another checkout, add the path of its `bot` folder.
"""

import asyncio
import random
import sys
import time
from functools import partial

from PIL import Image

from tests.operations.conftest import Host
from tests.retrieval.samples import image
from tests.rig.waiting import until

SECRET = "保险箱的密码是七二九一。"


def photo() -> bytes:
    """About 4 MB, like a phone's."""
    bands = [Image.effect_noise((1008, 756), 50).resize((4032, 3024), Image.Resampling.BICUBIC) for _ in "RGB"]
    return image(Image.merge("RGB", bands), "JPEG", quality=85).data


def chinese_text() -> bytes:
    characters = random.Random(1).choices([chr(0x4E00 + number) for number in range(3000)] + ["。\n"] * 60, k=1_000_000)
    return SECRET.join(["".join(characters)] * 2).encode()


def english_text() -> bytes:
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlu", k=6)) for _ in range(20_000)]
    return " ".join(generator.choices(words, k=1_500_000)).encode()[: 10 << 20]


async def measure(title: str, name: str, data: bytes, members: int, each: int, question: str) -> None:
    async with Host() as host:
        if len(sys.argv) > 1:
            host.env["PYTHONPATH"] = f"{host.environment()['PYTHONPATH']}:{sys.argv[1]}"
        askers = [host.user(f"member{number}") for number in range(members)]
        await host.start()
        await host.ask(host.ann, "hello")
        figures = []
        for count in (each, 0):
            start = time.monotonic()
            asked = [
                await host.say(asker, question, attachments=[host.file(name, data) for _ in range(count)])
                for asker in askers
            ]
            await until(partial(are_answered, host, asked), 300)
            figures.append(f"{time.monotonic() - start:.2f} s, peak {host.peak_megabytes:.0f} MB")
        assert sum(not call.asks_for_summary for call in host.model.calls) == 1 + 2 * members
        print(f"{title}: {figures[0]}; the next question: {figures[1]}")


def are_answered(host: Host, questions) -> bool:
    return all(any("Retry" in answer.buttons for answer in host.answers(question)) for question in questions)


async def main() -> None:
    await measure("Ten 12-megapixel photos", "photo.jpg", photo(), 1, 10, "What is in these?")
    await measure("2 million Chinese characters", "book.txt", chinese_text(), 1, 1, "保险箱的密码是什么？")
    await measure("Ten members' 10 MB texts", "book.txt", english_text(), 10, 1, "Summarize this")
    await measure("Ten 10 MB texts at once", "book.txt", english_text(), 1, 10, "Summarize this")


if __name__ == "__main__":
    asyncio.run(main())
