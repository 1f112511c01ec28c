import asyncio
import io
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from rich.console import Console

from parlour import ConversationManager
from parlour.cli.terminal.streaming import Streaming
from tests.api.home import REFUSED, calling, echo, home, python, said, with_handbook, with_tools  # noqa: F401
from tests.rig.model_server import Reply
from tests.rig.waiting import until

pytestmark = pytest.mark.usefixtures("home")
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def chat(*arguments, stdin=b""):
    return python("-m", "parlour", "chat", *arguments, stdin=stdin)


async def saved():
    manager = ConversationManager("terminal")
    await manager.load_latest_conversation()
    return manager.get_history(exclude_system=True)


class Terminal:
    """`parlour chat` on a pseudo-terminal."""

    async def __aenter__(self):
        self.fd, device = os.openpty()
        self.output = b""
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "COLUMNS": "100", "LINES": "30"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        self.process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "parlour", "chat", env=environment, **streams
        )
        self.device = device
        asyncio.get_running_loop().add_reader(self.fd, self._receive)
        return self

    async def __aexit__(self, *_):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()
        asyncio.get_running_loop().remove_reader(self.fd)
        os.close(self.fd)
        os.close(self.device)

    def _receive(self):
        self.output += os.read(self.fd, 65536)

    async def shows(self, text):
        def screen():
            return ESCAPES.sub("", self.output.decode(errors="replace"))

        await until(lambda: text in screen(), 30), screen()

    async def types(self, keys, then):
        # The editor turns bracketed paste on when it starts to read, and off when it stops.
        await until(lambda: self.output.rfind(b"\x1b[?2004h") > self.output.rfind(b"\x1b[?2004l"), 30)
        self.output = b"\x1b[?2004h"
        os.write(self.fd, keys.encode())
        await self.shows(then)


async def test_a_question_and_a_pipe_get_the_plain_answer_and_can_be_continued(model):
    done = await chat("-a", "poet", "Sum", "up:", stdin="**naïve**\n".encode())
    assert (done.status, done.out, done.err) == (0, "re: Sum up:\n\n**naïve**\n", "")
    await chat("--continue", stdin=b"more")
    assert (model.calls[1].turns[0], len(await saved())) == (("system", "You rhyme."), 4)


async def test_it_answers_with_standard_input_closed(model):
    command = ("sh", "-c", '"$0" -m parlour chat hi <&-', sys.executable)
    process = await asyncio.create_subprocess_exec(*command)
    assert await process.wait() == 0
    assert model.calls[-1].last_user_text.endswith("hi")


@pytest.mark.parametrize(
    ("arguments", "reply", "status", "cause"),
    [
        (["hi"], REFUSED, 1, "key"),
        (["hi"], Reply([]), 1, "empty"),
        (["hi"], Reply(["a"], finish_reason="length"), 0, "length limit"),
        ([], None, 2, "no question"),
    ],
)
async def test_the_status_and_standard_error_say_what_happened(model, arguments, reply, status, cause):
    model.script = lambda _: reply
    done = await chat("--no-save", *arguments)
    assert (done.status, cause in done.err, "Traceback" in done.err) == (status, True, False)
    assert not Path("storage").exists()


async def test_what_a_tool_prints_stays_out_of_a_scripts_answer(model):
    with_tools()
    with Path("tools.py").open("a") as module:
        module.write("print('loading')")
    done = await chat("--no-save", "hi")
    assert (done.out, done.err) == ("re: hi\n", "loading\n")


async def test_documents_are_indexed_and_cited(model):
    with_handbook()
    model.script = calling("search_documents", query="opens")
    done = await chat("-a", "support", "When?")
    assert "opens at nine" in done.out
    assert "Sources: [1] hours.md" in done.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
async def test_a_whole_chat_survives_ctrl_c_and_errors_and_asks_before_a_guarded_tool(model):
    with_tools()
    async with Terminal() as terminal:
        await terminal.types("about tea\r", then="re: about tea")
        model.script = lambda _: Reply(["Once upon \x1b]0;a time"], stall=True)
        await terminal.types("a story\r", then="Once upon ]0;a time")
        terminal.process.send_signal(signal.SIGINT)
        await terminal.shows("Stopped.")
        model.script = lambda _: REFUSED
        await terminal.types("/attach tools.py\r", then="With your next question")
        await terminal.types("lost\r", then="key")
        await terminal.shows("With your next question: tools.py")
        await terminal.types("/detach\r", then="No file")
        assert await saved() == said("about tea", "re: about tea", "a story", "Once upon \x1b]0;a time")

        await terminal.types("/new clerk\r", then="A fresh conversation with clerk")
        model.script = calling("refund", order=7)
        await terminal.types("refund it\r", then="Run it?")
        await terminal.types("n\r", then="did not approve")
        await terminal.types("please\r", then="Run it?")
        await terminal.types("y\r", then="Saved parlour-files/receipt.txt")
        assert Path("parlour-files/receipt.txt").read_text() == "order 7"

        await terminal.types("/history\r", then="refund it")
        await terminal.types("/history upon\r", then="about tea")
        await terminal.types("/history 1\r", then="re: about tea")
        await terminal.types("/agnet\r", then='Did you mean "/agent"?')
        await terminal.types("/resume\r", then="about tea")
        await terminal.types("1\r", then="Once upon")
        await terminal.types("/agent poet\r", then="Now talking to poet")
        model.script = echo
        await terminal.types("go on\r", then="re: go on")
        assert [text for _, text in model.calls[-1].turns[:2]] == ["You rhyme.", "about tea"]
        await terminal.types("\x04", then="Saved as conversation 1. `--resume 1`")
        assert await terminal.process.wait() == 0


async def test_a_pipe_gets_utf_8_whatever_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert (await chat(stdin="北京 🍵".encode())).out == "re: 北京 🍵\n"


async def test_a_pipe_is_read_in_the_encoding_that_powershell_writes():
    assert (await chat(stdin="Café at 5 €\r\n".encode("utf-16"))).out == "re: Café at 5 €\n"


@pytest.mark.parametrize("size", [1, 3, 17])
def test_markdown_looks_the_same_however_it_is_cut_into_pieces(size):
    text = "# Tea\n\nTwo\nlines.\n\n1. one\n\n2. two\n   - in\n\n```py\na = 1\n\nb = 2\n```\n"
    text += "| a | b |\n|---|---|\n| 1 | 2 |\n\n> end"

    def shown(pieces):
        view = Streaming(Console(file=(screen := io.StringIO()), width=40))
        for piece in pieces:
            view.add(piece)
        view.stop()
        return [line.rstrip() for line in screen.getvalue().splitlines() if line.strip()]

    assert shown(text[start : start + size] for start in range(0, len(text), size)) == shown([text])


def test_a_readme_with_code_blocks_is_printed_as_one_block():
    view = Streaming(Console(file=(screen := io.StringIO()), width=40))
    for letter in "```md\n```sh\nls\n```\n\n## Use\n```\n\n**Done**":
        view.add(letter)
    view.stop()
    assert screen.getvalue().split() == ["```sh", "ls", "```", "##", "Use", "Done"]


def test_no_part_of_an_answer_is_dropped_in_a_narrow_window():
    view = Streaming(Console(file=(screen := io.StringIO()), width=20))
    view.add("Use Vec<T>\nnow.\n\n<div>\nhi\n</div>\n\n| n |\n|---|\n| 123456789012345678901234567890 |")
    view.stop()
    lines = [line.strip(" ─") for line in screen.getvalue().splitlines() if line.strip(" ─")]
    assert lines[:6] == ["Use Vec<T>", "now.", "<div>", "hi", "</div>", "n"]
    assert "".join(lines[6:]) == "1234567890" * 3
