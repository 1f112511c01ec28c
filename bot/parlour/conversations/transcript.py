"""A conversation as its owner reads it: in /history, in a download and in an export."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from parlour.continuation import join_parts, standing_alone
from parlour.fences import close_fences
from parlour.i18n import _
from parlour.storage import Connection, messages, summaries
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Status, Stored
from parlour.storage.privacy import holdings


@dataclass(slots=True)
class Entry:
    """A question, or an answer with whatever Continue added to it."""

    parts: list[Stored]
    file_names: list[str] = field(default_factory=list)
    earlier: str = ""
    """The text that it continues, if that is shown somewhere else."""
    summary: str = ""
    """What the agent gets in place of the conversation up to here, once that has left its window."""

    @property
    def is_question(self) -> bool:
        return self.parts[0].role == "user"

    @property
    def is_cut(self) -> bool:
        return self.parts[-1].status == Status.CUT

    @property
    def text(self) -> str:
        return close_fences(standing_alone(self.earlier, join_parts(part.text for part in self.parts)))

    @property
    def remarks(self) -> list[str]:
        """What the text alone does not tell, as plain text."""
        remarks = []
        if self.file_names:
            remarks.append(_("Files: {names}", names=", ".join(self.file_names)))
        if self.is_cut:
            remarks.append(_("This answer was stopped or cut short."))
        if self.parts[-1].status == Status.DELETED and self.is_question:
            remarks.append(_("This question was deleted in Discord. The agent no longer sees this turn."))
        return remarks


def of_branch(connection: Connection, conversation_id: int, tip_id: int | None) -> list[Entry]:
    branch = messages.branch(connection, tip_id)
    entries = _entries(branch, branch, holdings.file_names(connection, conversation_id))
    _add_summaries(connection, entries, branch)
    return entries


def _add_summaries(connection: Connection, entries: Sequence[Entry], branch: Sequence[Stored]) -> None:
    """Each goes with the last entry that it covers."""
    if not entries:
        return
    for summary in summaries.of_branch(connection, branch):
        after = bisect_right(entries, summary.message_id, key=lambda entry: entry.parts[0].id)
        entries[max(after - 1, 0)].summary = close_fences(summary.text)


def _entries(shown: Sequence[Stored], known: Sequence[Stored], file_names: Mapping[int, list[str]]) -> list[Entry]:
    """`known` also has the messages that those in `shown` may continue."""
    by_id = {message.id: message for message in known}
    entries: list[Entry] = []
    for message in shown:
        names = list(file_names.get(message.id, ()))
        if message.is_continuation and entries:
            entries[-1].file_names += names
        elif message.is_visible or names:
            continued = _continued_by(message, by_id)
            if continued and entries and entries[-1].parts[-1] is continued:
                entries[-1].parts.append(message)
                entries[-1].file_names += names
            else:
                entries.append(Entry([message], names, continued.text if continued else ""))
    return entries


def _continued_by(message: Stored, by_id: Mapping[int, Stored]) -> Stored | None:
    """The answer that this message continues, if it is the first text after a press of Continue."""
    was_pressed = False
    earlier = by_id.get(message.parent_id or 0)
    while earlier and not earlier.is_visible:
        if earlier.role == "user":
            was_pressed = earlier.is_continuation
        earlier = by_id.get(earlier.parent_id or 0)
    if was_pressed and earlier and earlier.role == message.role == "assistant":
        return earlier
    return None


def as_markdown(connection: Connection, conversation: Conversation, author: str | None = None) -> str:
    """The current branch, then every earlier version and other branch. With `author`, only that member's turns."""
    known = [each for each in messages.everything(connection, conversation.id) if author in (None, each.author)]
    on_branch = {message.id for message in messages.branch(connection, conversation.head)}
    file_names = holdings.file_names(connection, conversation.id)
    current = _entries([each for each in known if each.id in on_branch], known, file_names)
    others = _entries([each for each in known if each.id not in on_branch], known, file_names)

    started = datetime.fromtimestamp(conversation.created_at, UTC)
    sections = [f"# {conversation.title or 'Shared thread'}", f"{started:%Y-%m-%d %H:%M} UTC"]
    sections += [_section(conversation, entry) for entry in current]
    if others:
        sections.append("## Earlier versions and other branches")
        sections += [_section(conversation, entry) for entry in others]
    return "\n\n".join(sections) + "\n"


def _section(conversation: Conversation, entry: Entry) -> str:
    speaker = "You"
    if not entry.is_question:
        speaker = entry.parts[0].agent or conversation.agent or "Agent"
    remarks = [f"> {' '.join(remark.split())}" for remark in entry.remarks]
    return "\n\n".join(filter(None, [f"### {speaker}", entry.text, *remarks]))
