"""Finds again the receipts of a turn that a kill cut off. Its notes and reminders were stored, but not its receipts."""

from parlour.clock.reminder_tool import reminder_receipt
from parlour.conversations.turns.recovery import DeadTurn
from parlour.discord.client import Client
from parlour.memory.note_tools import note_receipt
from parlour.storage.memory import member_notes
from parlour.tools.context import Receipt


async def saved_receipts(client: Client, dead: DeadTurn) -> list[Receipt]:
    question = dead.past.question
    if dead.is_dropped or not question.author:
        return []
    notes = await client.app.database.read(member_notes.of_member, question.author)
    saved = [note for note in notes if note.source.asked_by == question.asked_by]
    receipts = [note_receipt(note, question.author, number) for number, note in enumerate(saved, 1)]
    reminders = await client.app.reminders.of_question(int(question.author), question.asked_by)
    return [*receipts, *map(reminder_receipt, reminders)]
