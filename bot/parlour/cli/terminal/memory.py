"""/memory in the terminal."""

from parlour.errors import InputError
from parlour.memory.notebook import Notebook

USAGE = "/memory add TEXT · edit ID TEXT · delete ID · everywhere ID · instructions [TEXT] · timezone [ZONE] · on · off"
MAX_ID_DIGITS = 18


async def change(notebook: Notebook, line: str) -> None:
    """Does what the words after /memory say."""
    verb, rest = _first_word(line)
    match verb.lower():
        case "add":
            await notebook.add(rest)
        case "edit":
            note_id, text = _first_word(rest)
            await notebook.edit(_number(note_id), text)
        case "delete":
            note = await notebook.note(_number(rest))
            await notebook.delete(note.id)
        case "everywhere":
            note = await notebook.note(_number(rest))
            await notebook.edit(note.id, everywhere=not note.is_for_everywhere)
        case "instructions":
            await notebook.set_instructions(rest)
        case "timezone":
            await notebook.set_time_zone(rest)
        case "on":
            await notebook.switch(on=True)
        case "off":
            await notebook.switch(on=False)
        case _:
            raise InputError(f"Use one of these: {USAGE}")


async def rows(notebook: Notebook) -> list[tuple[str, str, str, str]]:
    """For a table whose columns are a mark, a name, a text and a detail."""
    settings, notes = await notebook.read()
    found = [
        ("", "Memory", "off" if settings.is_off else "on", ""),
        ("", "Instructions", settings.instructions or "none", ""),
        ("", "Time zone", settings.time_zone or "none", ""),
    ]
    for note in notes:
        detail = "made on Discord" if note.source.channel_id else "made here"
        if note.is_for_everywhere:
            detail += ", used everywhere"
        found.append(("", str(note.id), note.text, detail))
    return found


def _first_word(text: str) -> tuple[str, str]:
    first, rest, *_padding = [*text.split(maxsplit=1), "", ""]
    return first, rest


def _number(text: str) -> int:
    if not text.isdecimal() or len(text) > MAX_ID_DIGITS:
        raise InputError("Give the id of a note, as /memory lists it.")
    return int(text)
