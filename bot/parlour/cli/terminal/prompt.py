"""The line editor, and its completion of commands, agents and conversations."""

from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from parlour.api.manager import ConversationManager
from parlour.cli.terminal.common import printable

COMMANDS = {
    "/agent": ("[name]", "List the agents, or switch to one"),
    "/new": ("[agent]", "Start a fresh conversation"),
    "/resume": ("[id]", "Pick an earlier conversation and continue it"),
    "/history": ("[id | words]", "List your conversations, read one, or search them"),
    "/memory": ("[change]", "Show or change your instructions, time zone and notes"),
    "/attach": ("[path]", "Send a file with your next question"),
    "/detach": ("", "Take the attached files back"),
    "/userdata": ("[key=value]", "Show or add to the userData that tools get"),
    "/trace": ("", "Show what is sent and what tools do, or stop showing it"),
    "/help": ("", "Show commands and keys"),
    "/quit": ("", "Leave"),
}


class _Completer(Completer):
    def __init__(self, manager: ConversationManager) -> None:
        self._manager = manager

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        command, space, typed = document.text_before_cursor.partition(" ")
        if command.startswith("/") and not space:
            return _matching(
                command, [(name, text) for name, (_, text) in COMMANDS.items() if name.startswith(command)]
            )
        if command == "/attach":
            return PathCompleter(expanduser=True).get_completions(Document(typed), complete_event)
        if command in ("/agent", "/new"):
            agents = self._manager.resources.config.agents.values()
            return _matching(typed, [(agent.id, agent.description) for agent in agents])
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        command, space, typed = document.text_before_cursor.partition(" ")
        if command == "/resume" and space:
            found = _matching(typed, [(each.id, each.name) for each in await self._manager.list_conversations()])
        else:
            found = self.get_completions(document, complete_event)
        for completion in found:
            yield completion


def _matching(typed: str, choices: list[tuple[str, str]]) -> Iterable[Completion]:
    words = typed.casefold().split()
    for value, description in choices:
        if all(word in f"{value} {description}".casefold() for word in words):
            yield Completion(value, -len(typed), display_meta=printable(description))


def line_editor(manager: ConversationManager) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return PromptSession(
        completer=_Completer(manager), key_bindings=keys, enable_open_in_editor=True, reserve_space_for_menu=7
    )
