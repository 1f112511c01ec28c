"""The slash commands of the interactive chat."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from parlour.api.manager import ConversationManager, Summary
from parlour.api.questions import upload
from parlour.cli.terminal import memory
from parlour.cli.terminal.prompt import COMMANDS
from parlour.cli.terminal.screen import Screen
from parlour.cli.terminal.trace import PrintedTrace
from parlour.cli.terminal.user_data import read_user_data
from parlour.config.loading import suggestion
from parlour.engine import NO_TRACE
from parlour.errors import InputError, NotFoundError
from parlour.messages import Json

LISTED = 20
COMMAND = re.compile(r"(/[A-Za-z]+)(?:\s+(.*))?", re.DOTALL)  # so that a question can begin with a path
KEYS = "Alt-Enter adds a line · Ctrl-C stops an answer · Ctrl-D leaves"
NONE_SAVED = "You have no saved conversations yet."


class Commands:
    """Runs the commands, and holds what they set for the next question."""

    def __init__(self, manager: ConversationManager, screen: Screen, attached: Sequence[Path], user_data: Json) -> None:
        self.attached = list(attached)
        self.begun = ""
        """What the next line starts with, its menu open."""
        self._manager = manager
        self._screen = screen
        self._user_data = dict(user_data)
        manager.user_data = self._user_data

    @property
    def speaker(self) -> str:
        agent = self._manager.agent
        return f"{agent.id} ({agent.model})" if agent.id else agent.model

    async def run(self, name: str, argument: str) -> None:
        handlers = {
            "/agent": self._agent,
            "/new": self._new,
            "/resume": self._resume,
            "/history": self._history,
            "/memory": self._memory,
            "/attach": self._attach,
            "/detach": self._detach,
            "/userdata": self._set_user_data,
            "/trace": self._trace,
            "/help": self._help,
        }
        if name.lower() not in handlers:
            raise InputError(f"There is no command {name}.{suggestion(name, COMMANDS)}")
        await handlers[name.lower()](argument)

    def show_last_exchange(self) -> None:
        self._screen.note(f"Conversation {self._manager.conversation_id}, with {self.speaker}.")
        self._screen.messages(self._manager.get_history(exclude_system=True)[-2:])

    def show_attached(self) -> None:
        names = ", ".join(path.name for path in self.attached)
        self._screen.note(f"With your next question: {names}. /detach takes that back.")

    async def _agent(self, name: str) -> None:
        manager = self._manager
        if name:
            manager.set_system("config", model_id=name)
            self._screen.note(f"Now talking to {self.speaker}.")
        elif agents := manager.resources.config.agents.values():
            self._screen.table([(_mark(each.id == manager.agent.id), each.id, each.description) for each in agents])
            self.begun = "/agent "
        else:
            self._screen.note("There is no config.json, and so only one agent. `parlour init` writes one.")

    async def _new(self, agent: str) -> None:
        if agent:
            self._manager.set_system("config", model_id=agent)
        self._manager.start_new_conversation()
        self._screen.note(f"A fresh conversation with {self.speaker}.")

    async def _resume(self, key: str) -> None:
        if key:
            await self._manager.load_conversation_by_id(key)
            self.show_last_exchange()
        elif await self._manager.list_conversations(limit=1):
            self._screen.note("Choose with ↓ and Enter, or type to narrow the list.")
            self.begun = "/resume "
        else:
            self._screen.note(NONE_SAVED)

    async def _history(self, wanted: str) -> None:
        if not wanted:
            self._list(await self._manager.list_conversations(LISTED + 1), NONE_SAVED)
            return
        reader = ConversationManager(self._manager.user_id)
        try:
            await reader.load_conversation_by_id(wanted)
        except NotFoundError:
            self._list(await self._manager.search(wanted, LISTED + 1), "No conversation matches that.")
        else:
            self._screen.messages(reader.get_history(exclude_system=True))

    async def _memory(self, change: str) -> None:
        notebook = await self._manager.memory()
        if change:
            await memory.change(notebook, change)
        self._screen.table(await memory.rows(notebook))
        self._screen.note(memory.USAGE)

    async def _attach(self, typed: str) -> None:
        paths = _paths(typed)
        for path in paths:
            upload(path)  # refuses it now, and not after the question has been typed
        self.attached += [path for path in paths if path not in self.attached]
        if self.attached:
            self.show_attached()
        else:
            self._screen.note("Type a path, or drag a file here.")
            self.begun = "/attach "

    async def _detach(self, _argument: str) -> None:
        self.attached = []
        self._screen.note("No file goes with your next question.")

    async def _set_user_data(self, typed: str) -> None:
        if typed.lower() == "clear":
            self._user_data.clear()
        elif typed:
            self._user_data.update(read_user_data(typed))
        shown = json.dumps(self._manager.agent.user_data | self._user_data, ensure_ascii=False)
        self._screen.note(
            f"userData: {shown}\n/userdata KEY=VALUE or a JSON object adds to it. /userdata clear resets it."
        )

    async def _trace(self, _argument: str) -> None:
        if self._manager.trace is NO_TRACE:
            self._manager.trace = PrintedTrace(self._screen.trace)
            self._screen.note("The trace is on.")
        else:
            self._manager.trace = NO_TRACE
            self._screen.note("The trace is off.")

    async def _help(self, _argument: str) -> None:
        self._screen.table([("", f"{name} {argument}", text) for name, (argument, text) in COMMANDS.items()])
        self._screen.note(KEYS)

    def _list(self, found: Sequence[Summary], otherwise: str) -> None:
        if not found:
            self._screen.note(otherwise)
            return
        self._screen.table([self._row(each) for each in found[:LISTED]])
        hint = "/history ID reads one, and /resume ID continues it."
        if len(found) > LISTED:
            hint += " There are older ones: /resume lists them all."
        self._screen.note(hint)

    def _row(self, summary: Summary) -> tuple[str, ...]:
        mark = _mark(summary.id == self._manager.conversation_id)
        text = f"{summary.name}\n{summary.snippet}".strip()
        return (mark, summary.id, text, f"{summary.updated.astimezone():%Y-%m-%d %H:%M}")


def _mark(is_current: bool) -> str:
    return "●" if is_current else ""


def _paths(typed: str) -> list[Path]:
    """One path as it is, spaces included, or several with a shell's quoting. A dragged file arrives quoted."""
    whole = os.path.expanduser(typed)  # noqa: PTH111 (Path's own raises for an unknown user)
    if typed and os.path.exists(whole):  # noqa: PTH110 (Path's own raises for a name that is too long)
        return [Path(whole)]
    try:
        words = shlex.split(typed, posix=os.name != "nt")
    except ValueError:
        return [Path(whole)]
    return [Path(os.path.expanduser(word.strip('"'))) for word in words]  # noqa: PTH111
