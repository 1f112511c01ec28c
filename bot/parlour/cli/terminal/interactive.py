"""The conversation at the prompt: reads a line, and answers it or runs its command."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import aclosing

from prompt_toolkit import PromptSession
from prompt_toolkit.formatted_text import FormattedText
from rich.text import Text

from parlour.api.manager import ConversationManager
from parlour.cli.explain import with_reference
from parlour.cli.terminal.commands import COMMAND, Commands
from parlour.cli.terminal.common import Options, footnotes, index_documents, open_conversation, printable
from parlour.cli.terminal.prompt import line_editor
from parlour.cli.terminal.screen import Screen
from parlour.cli.terminal.trace import PrintedTrace
from parlour.engine import NO_TRACE, Working
from parlour.errors import ParlourError, ProviderError
from parlour.messages import ToolCall
from parlour.tools import Tool


class Chat:
    """A chat at the prompt."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._screen = Screen()
        self._manager = ConversationManager(options.user, approve=self._approve, summarize=True)
        if options.is_traced:
            self._manager.trace = PrintedTrace(self._screen.trace)
        self._commands = Commands(self._manager, self._screen, options.attached, options.user_data)
        self._editor = line_editor(self._manager)

    async def run(self) -> None:
        await open_conversation(self._manager, self._options)
        (await self._manager.resources.runtime(self._manager.agent)).validate(self._manager.agent)
        self._greet()
        while (line := await self._read()).lower() not in ("/quit", "/exit"):
            if line:
                await self._interruptibly(self._handle(line))
        if key := self._manager.conversation_id:
            self._screen.note(f"Saved as conversation {key}. `--resume {key}` picks it up.")
            await self._manager.wait_for_summary()

    def _greet(self) -> None:
        saved = "" if self._options.user else " · nothing is saved"
        facts = f" · {self._commands.speaker}{saved} · /help\n"
        self._screen.console.print(Text.assemble(("Parlour", "bold"), (facts, "dim")))
        if self._manager.conversation_id:
            self._commands.show_last_exchange()
        if self._commands.attached:
            self._commands.show_attached()

    async def _read(self) -> str:
        begun = self._commands.begun
        self._commands.begun = ""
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
            self._screen.note("Stopped.")
        except ParlourError as error:
            self._screen.note(with_reference(error), "red")
            if self._commands.attached:
                self._commands.show_attached()

    async def _handle(self, line: str) -> None:
        self._screen.console.print()
        if match := COMMAND.fullmatch(line):
            await self._commands.run(match[1], match[2] or "")
        else:
            await self._ask(line)

    async def _ask(self, text: str) -> None:
        manager = self._manager
        attached = self._commands.attached
        self._commands.attached = []
        manager.add_message(text, attached)
        try:
            await self._show_answer(has_files=bool(attached))
        except ParlourError as error:
            if isinstance(manager.trace, PrintedTrace):
                manager.trace.failed(error)
            if isinstance(error, ProviderError):  # the question is taken back, and will be asked again
                self._commands.attached = attached
            raise
        finally:
            self._screen.answer.stop()
            await manager.discard_unanswered()
        assert manager.last_answer
        if notes := await footnotes(manager.last_answer, self._options.folder):
            self._screen.note("\n".join(notes))

    async def _show_answer(self, has_files: bool) -> None:
        manager = self._manager
        view = self._screen.answer
        view.wait("Reading documents" if manager.agent.retrieval else "")
        await index_documents(manager, self._screen.note)
        view.wait("Reading your files" if has_files else "")
        async with aclosing(manager.events()) as events:
            async for event in events:
                if isinstance(event, str):
                    view.add(event)
                elif isinstance(event, Working) and event.tool and manager.trace is NO_TRACE:
                    view.wait()
                    self._screen.note(f"● {event.tool}")

    async def _approve(self, tool: Tool, call: ToolCall) -> bool:
        if not tool.approval:
            return True
        self._screen.answer.stop()
        self._screen.console.print(Text.assemble((tool.name, "bold yellow"), " ", printable(call.arguments)))
        try:
            reply = await PromptSession[str]().prompt_async("Run it? [y/N] ", handle_sigint=False)
        except (KeyboardInterrupt, EOFError):
            raise asyncio.CancelledError from None
        self._screen.console.print()
        self._screen.answer.wait()
        return reply.strip().lower() in ("y", "yes")
