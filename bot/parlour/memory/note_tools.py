"""The tools `remember` and `forget`."""

from collections.abc import Sequence

from parlour.errors import InputError, ToolError
from parlour.i18n import _
from parlour.memory.matching import matching
from parlour.memory.notebook import MAX_NOTE_CHARACTERS, Notebook
from parlour.messages import Json, ToolSpec
from parlour.storage.memory.member_notes import Note, Source
from parlour.tools import Tool, ToolContext
from parlour.tools.context import Receipt, Undo

UNDO_ACTION = "memory-undo"
MAX_NOTES_IN_A_TURN = 3  # each has a line and a button under the answer


def spec_with_text(name: str, description: str, parameter: str) -> ToolSpec:
    """For a tool that takes one text."""
    properties = {parameter: {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": [parameter], "additionalProperties": False}
    return ToolSpec(name, description, schema)


def text_argument(arguments: Json, name: str) -> str:
    text = arguments.get(name)
    if not isinstance(text, str):
        raise ToolError(f'Give "{name}", as a string.')
    return text


REMEMBER = spec_with_text(
    "remember",
    "Keep a note for later conversations. Use it only when the user's latest message asks you to remember something. "
    f"Never note anything unasked. Write one short sentence, at most {MAX_NOTE_CHARACTERS} characters.",
    "note",
)
FORGET = spec_with_text("forget", "Delete a note when the user asks you to, or corrects it. Give its text.", "note")


def note_receipt(note: Note, user_id: str, number: int) -> Receipt:
    """`number` counts the notes of one answer, from 1."""
    label = _("Undo") if number == 1 else _("Undo note {number}", number=number)
    return Receipt(_("Noted: {note}", note=note.text), Undo(label, (UNDO_ACTION, user_id, note.id)))


class NoteTools:
    """The two tools for one turn. They know only the notes that this turn's audience may see."""

    def __init__(self, notebook: Notebook, source: Source, visible: Sequence[Note], ctx: ToolContext) -> None:
        self._notebook = notebook
        self._source = source
        self._ctx = ctx
        self._calls = 0
        self._receipts: dict[int, Receipt] = {}
        self._drafts = [note for note in visible if self._is_from_earlier_attempt(note)]
        self.notes = [note for note in visible if note not in self._drafts]
        """Those that the model is told. A Retry or an edit starts from the same notes as the first attempt did."""
        for note in self._drafts:  # the answer that showed their receipts is being replaced
            self._show(note)

    def tools(self) -> list[Tool]:
        # What `forget` says may quote notes, which must be checked again before any later request.
        return [Tool(REMEMBER, self._remember), Tool(FORGET, self._forget, recorded_as="(The result is not kept.)")]

    def _is_from_earlier_attempt(self, note: Note) -> bool:
        asked_by = self._source.asked_by
        return asked_by is not None and note.source.asked_by == asked_by and not note.is_for_everywhere

    async def _remember(self, arguments: Json, ctx: ToolContext) -> str:
        text = text_argument(arguments, "note")
        if self._calls >= MAX_NOTES_IN_A_TURN:
            raise ToolError(f"Not saved: one answer can save {MAX_NOTES_IN_A_TURN} notes.")
        self._calls += 1
        replaced = [note.id for note in self._drafts]
        try:
            note = await self._notebook.add(text, self._source, replacing=replaced)
        except InputError as error:
            self._calls -= 1
            raise ToolError(f"Not saved. {error}") from None
        for note_id in replaced:
            self._hide(note_id)
        self._show(note)
        if note not in self.notes:
            self.notes.append(note)
        return "Saved."

    async def _forget(self, arguments: Json, ctx: ToolContext) -> str:
        found = matching(self.notes, text_argument(arguments, "note"))
        texts = list(dict.fromkeys(note.text for note in found))
        if not found:
            raise ToolError("No note that can be used here says that. The user can see all of theirs with /memory.")
        if len({text.casefold() for text in texts}) > 1:
            raise ToolError("Nothing was deleted, since several notes match. Give one in full:\n" + "\n".join(texts))
        self.notes = [note for note in self.notes if note not in found]
        await self._notebook.delete(*(note.id for note in found))
        for note in found:
            self._hide(note.id)
        ctx.receipts.append(Receipt(_("Note deleted: {note}", note=texts[0])))
        return "Deleted."

    def _show(self, note: Note) -> None:
        if note.id in self._receipts:
            return
        self._receipts[note.id] = note_receipt(note, self._notebook.user_id, len(self._receipts) + 1)
        self._ctx.receipts.append(self._receipts[note.id])

    def _hide(self, note_id: int) -> None:
        if receipt := self._receipts.pop(note_id, None):
            self._ctx.receipts.remove(receipt)
