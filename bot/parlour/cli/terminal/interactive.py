"""The conversation in the terminal, and its commands."""

import asyncio
import re
import signal
from collections.abc import Coroutine, Sequence
from contextlib import aclosing

from prompt_toolkit import PromptSession
from prompt_toolkit.formatted_text import FormattedText
from rich.console import Console
from rich.table import Table
from rich.text import Text

from parlour.api.manager import ConversationManager, Summary
from parlour.cli.explain import with_reference
from parlour.cli.terminal import memory
from parlour.cli.terminal.common import Options, footnotes, index_documents, open_conversation, printable
from parlour.cli.terminal.prompt import COMMANDS, line_editor
from parlour.cli.terminal.streaming import Streaming, print_blocks
from parlour.config.loading import suggestion
from parlour.engine import Working
from parlour.errors import InputError, NotFoundError, ParlourError
from parlour.messages import ToolCall
from parlour.tools import Tool

LISTED = 20
COMMAND = re.compile(r"(/[a-z]+)(?:\s+(.*))?", re.DOTALL)  # so that a question can begin with a path
KEYS = "Alt-Enter adds a line · Ctrl-C stops an answer · Ctrl-D leaves"


class Chat:
    """A chat at the prompt, with its slash commands."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._manager = ConversationManager(options.user, approve=self._approve)
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._view = Streaming(self._console)
        self._editor = line_editor(self._manager)
        self._begun = ""
        """What the next line starts with, its menu open."""

    async def run(self) -> None:
        await open_conversation(self._manager, self._options)
        (await self._manager.resources.runtime()).validate(self._manager.agent)
        saved = "" if self._options.user else " · nothing is saved"
        self._console.print(Text.assemble(("Parlour", "bold"), (f" · {self._speaker()}{saved} · /help\n", "dim")))
        if self._manager.conversation_id:
            self._show_last_exchange()
        while (line := await self._read()) not in ("/quit", "/exit"):
            if line:
                await self._interruptibly(self._handle(line))
        if key := self._manager.conversation_id:
            self._note(f"Saved as conversation {key}. `--resume {key}` picks it up.")

    async def _read(self) -> str:
        begun = self._begun
        self._begun = ""
        label = FormattedText([("ansicyan bold", f"{self._manager.agent.id} › ".lstrip())])
        open_menu = self._editor.default_buffer.start_completion if begun else None
        try:
            line = await self._editor.prompt_async(label, default=begun, pre_run=open_menu, handle_sigint=False)
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return "/quit"
        return line.strip()

    async def _interruptibly(self, work: Coroutine[None, None, None]) -> None:
        """Ctrl-C ends the work and not the chat. So does an error that can be explained."""
        task = asyncio.create_task(work)
        loop = asyncio.get_running_loop()
        previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            await asyncio.wait([task])
        finally:
            signal.signal(signal.SIGINT, previous)
        try:
            task.result()
        except asyncio.CancelledError:
            self._note("Stopped.")
        except ParlourError as error:
            self._note(with_reference(error), "red")

    async def _handle(self, line: str) -> None:
        self._console.print()
        if not (match := COMMAND.fullmatch(line)):
            return await self._ask(line)
        handlers = {
            "/agent": self._agent,
            "/new": self._new,
            "/resume": self._resume,
            "/history": self._history,
            "/memory": self._memory,
            "/help": self._help,
        }
        if match[1] not in handlers:
            raise InputError(f"There is no command {match[1]}.{suggestion(match[1], COMMANDS)}")
        return await handlers[match[1]](match[2] or "")

    async def _ask(self, text: str) -> None:
        manager = self._manager
        view = self._view
        manager.add_message(text)
        try:
            view.wait("Reading documents" if manager.agent.retrieval else "")
            await index_documents(manager, self._note)
            view.wait()
            async with aclosing(manager.events()) as events:
                async for event in events:
                    if isinstance(event, str):
                        view.add(event)
                    elif isinstance(event, Working) and event.tool:
                        view.wait()
                        self._note(f"● {event.tool}")
        finally:
            view.stop()
            await manager.discard_unanswered()
        assert manager.last_answer
        if notes := await footnotes(manager.last_answer, self._options.folder):
            self._note("\n".join(notes))

    async def _approve(self, tool: Tool, call: ToolCall) -> bool:
        if not tool.approval:
            return True
        self._view.stop()
        self._console.print(Text.assemble((tool.name, "bold yellow"), " ", printable(call.arguments)))
        try:
            reply = await PromptSession[str]().prompt_async("Run it? [y/N] ", handle_sigint=False)
        except (KeyboardInterrupt, EOFError):
            raise asyncio.CancelledError from None
        self._console.print()
        self._view.wait()
        return reply.strip().lower() in ("y", "yes")

    async def _agent(self, name: str) -> None:
        manager = self._manager
        if name:
            manager.set_system("config", model_id=name)
            self._note(f"Now talking to {self._speaker()}.")
        elif agents := manager.resources.config.agents.values():
            self._table([("●" * (each.id == manager.agent.id), each.id, each.description) for each in agents])
            self._begun = "/agent "
        else:
            self._note("There is no config.json, and so only one agent. `parlour init` writes one.")

    async def _new(self, agent: str) -> None:
        if agent:
            self._manager.set_system("config", model_id=agent)
        self._manager.start_new_conversation()
        self._note(f"A fresh conversation with {self._speaker()}.")

    async def _resume(self, key: str) -> None:
        if key:
            await self._manager.load_conversation_by_id(key)
            self._show_last_exchange()
        elif await self._manager.list_conversations(limit=1):
            self._note("Choose with ↓ and Enter, or type to narrow the list.")
            self._begun = "/resume "
        else:
            self._note("You have no saved conversations yet.")

    async def _history(self, wanted: str) -> None:
        if not wanted:
            return self._list(
                await self._manager.list_conversations(LISTED + 1), "You have no saved conversations yet."
            )
        reader = ConversationManager(self._options.user)
        try:
            await reader.load_conversation_by_id(wanted)
        except NotFoundError:
            return self._list(await self._manager.search(wanted, LISTED + 1), "No conversation matches that.")
        return self._show(reader.get_history(exclude_system=True))

    async def _memory(self, change: str) -> None:
        notebook = await self._manager.memory()
        if change:
            await memory.change(notebook, change)
        self._table(await memory.rows(notebook))
        self._note(memory.USAGE)

    async def _help(self, _: str) -> None:
        self._table([("", f"{name} {argument}", text) for name, (argument, text) in COMMANDS.items()])
        self._note(KEYS)

    def _speaker(self) -> str:
        agent = self._manager.agent
        return f"{agent.id} ({agent.model})" if agent.id else agent.model

    def _show_last_exchange(self) -> None:
        self._note(f"Conversation {self._manager.conversation_id}, with {self._speaker()}.")
        self._show(self._manager.get_history(exclude_system=True)[-2:])

    def _show(self, messages: Sequence[dict[str, str]]) -> None:
        for message in messages:
            if message["role"] == "user":
                self._console.print(Text.assemble(("› ", "bold cyan"), (printable(message["content"]), "bold"), "\n"))
            else:
                print_blocks(self._console, message["content"])

    def _list(self, found: Sequence[Summary], otherwise: str) -> None:
        if not found:
            return self._note(otherwise)
        rows = [
            ("●" * (each.id == self._manager.conversation_id), each.id, f"{each.name}\n{each.snippet}".strip(), when)
            for each in found[:LISTED]
            for when in [f"{each.updated.astimezone():%Y-%m-%d %H:%M}"]
        ]
        self._table(rows)
        more = " There are older ones: /resume lists them all." if len(found) > LISTED else ""
        return self._note(f"/history ID reads one, and /resume ID continues it.{more}")

    def _table(self, rows: Sequence[Sequence[str]]) -> None:
        table = Table.grid(padding=(0, 2))
        for style, is_fixed in (("cyan", True), ("bold", True), ("", False), ("dim", True)):
            table.add_column(style=style, no_wrap=is_fixed)
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._console.print(table)
        self._console.print()

    def _note(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(f"{printable(text)}\n", style))
