"""Stands in for a summary that is not ready. One large turn can push messages out of the window before it is."""

from collections.abc import Sequence

from parlour.engine import window
from parlour.messages import BYTES_PER_TOKEN, Message, paragraphs

LEAD_IN = "Not summed up yet are these messages from the user, which may be cut short:"
FEWEST_BYTES = 60  # less of a message would say nothing
LINE_BYTES = len("\n- …".encode())


def just_dropped(history: Sequence[Message], start: int, room: int, before: int) -> range:
    """The indexes of the messages that the previous request held and that this one lacks.

    Older ones are left out, since they would change with every turn and lose the provider's cache each time.
    """
    earlier = history[: window.newest_turn(history)]
    asked_then = earlier[: window.newest_turn(earlier) + 1]
    return range(window.start(asked_then, room, before=before), start)


def with_quotes(summary: str, dropped: Sequence[Message], tokens: int) -> str:
    """Fills what the summary leaves of `tokens` with the questions among the dropped messages, or their beginnings."""
    room = tokens * BYTES_PER_TOKEN - len(f"{summary}\n\n{LEAD_IN}".encode(errors="replace"))
    questions = [message.text for message in dropped if message.role == "user" and message.text]
    questions = questions[: max(room, 0) // FEWEST_BYTES]
    lines = []
    for index, question in enumerate(questions):
        size = room // (len(questions) - index) - LINE_BYTES
        data = " ".join(question.split()).encode(errors="replace")
        line = f"\n- {data[:size].decode(errors='ignore')}"
        if len(data) > size:
            line += "…"
        lines.append(line)
        room -= len(line.encode())
    if not lines:
        return summary
    return paragraphs(summary, "".join([LEAD_IN, *lines]))
