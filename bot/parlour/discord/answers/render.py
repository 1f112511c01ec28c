"""What an answer looks like at any moment: the Discord messages that it should be."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import discord

from parlour.continuation import join_parts, with_lead
from parlour.conversations.turns.events import STOPPED, ApprovalNeeded, Ended, Outcome
from parlour.conversations.turns.opening import Opening
from parlour.conversations.turns.past import PastTurn
from parlour.discord.answers.sources import source_lines
from parlour.discord.authorship import custom_ids
from parlour.discord.markdown import clip, close_spoiler, reopen_spoiler, split
from parlour.discord.ui.actions import button, custom_id
from parlour.discord.ui.responder import MAX_REQUEST_BYTES, Item, in_words, plain
from parlour.i18n import _
from parlour.messages import File, Json, Origin
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored
from parlour.tools.context import Receipt

MESSAGE_LENGTH = 2000
ANSWER_ACTIONS = ("retry", "keep", "continue", "others", "desk.solved", "desk.human")
MAX_PARTS = 5
MAX_FILES = 10
ROW_LENGTH = 5
STATUS_AT_END = re.compile(r"^-# .*…\Z", re.MULTILINE)
REQUEST_AT_END = re.compile(r"^.*\n```json\n[^`]*```\Z", re.MULTILINE)


class Control(NamedTuple):
    """A button on an answer."""

    label: str
    target: tuple[Any, ...]
    style: discord.ButtonStyle = discord.ButtonStyle.secondary


@dataclass(frozen=True, slots=True)
class Part:
    """One Discord message of an answer."""

    content: str
    controls: tuple[Control, ...] = ()
    files: tuple[File, ...] = ()

    @property
    def items(self) -> list[Item]:
        return buttons(self.controls)

    @property
    def payload(self) -> Json:
        """For Discord's API. It pings nobody, and takes the place of any earlier files."""
        components = rows(self.controls)
        return {"content": self.content, "components": components, "attachments": [], "allowed_mentions": {"parse": []}}


@dataclass(slots=True)
class Progress:
    """What has happened in a turn so far."""

    opening: Opening
    heading: str
    notices: list[str]
    byline: str = ""
    pieces: list[str] = field(default_factory=list)
    working: str = ""
    approval: ApprovalNeeded | None = None
    is_silent: bool = False
    """Whether the model has been slow to say anything."""
    ended: Ended | None = None
    desk_buttons: tuple[Control, ...] = ()

    @property
    def offers_others(self) -> bool:
        """A help desk has its one agent."""
        return self.opening.has_other_agents and not self.desk_buttons

    @property
    def is_empty(self) -> bool:
        return not (self.ended or self.working or self.approval or any(piece.strip() for piece in self.pieces))


def buttons(controls: Sequence[Control]) -> list[Item]:
    return [button(control.label, *control.target, style=control.style) for control in controls]


@lru_cache(maxsize=256)
def rows(controls: tuple[Control, ...]) -> list[Json]:
    """The buttons as Discord's API takes them. A view costs more, and each edit of an answer repeats them."""
    items = [item.to_component_dict() for item in buttons(controls)]
    starts = range(0, len(items), ROW_LENGTH)
    return [
        {"type": discord.ComponentType.action_row.value, "components": items[at : at + ROW_LENGTH]} for at in starts
    ]


def buttons_of(answer: discord.Message) -> list[discord.ui.Button[Any]]:
    return [item for item in discord.ui.View.from_message(answer).children if isinstance(item, discord.ui.Button)]


def undo_controls(answer: discord.Message) -> tuple[Control, ...]:
    """Those of its receipts. They stay when the answer's own buttons change."""
    controls = [Control(item.label or "", tuple(str(item.custom_id).split(":"))) for item in buttons_of(answer)]
    return tuple(control for control in controls if control.target[0] not in ANSWER_ACTIONS)


def undo_buttons(receipts: Sequence[Receipt]) -> tuple[Control, ...]:
    return tuple(Control(receipt.undo.label, receipt.undo.action) for receipt in receipts if receipt.undo)


def while_answering(question_id: int) -> tuple[Control, ...]:
    return (Control(_("Stop"), ("stop", question_id)),)


def after_answer(question_id: int, *, is_cut: bool = False, has_other_agents: bool = False) -> tuple[Control, ...]:
    controls = [Control(_("Retry"), ("retry", question_id))]
    if is_cut:
        controls.insert(0, Control(_("Continue"), ("continue", question_id), discord.ButtonStyle.primary))
    if has_other_agents:
        controls.append(Control(_("Another agent"), ("others", question_id)))
    return tuple(controls)


def has_button(message: discord.Message, *target: Any) -> bool:
    return custom_id(*target) in custom_ids(message)


def quotation(question: str) -> str:
    """A command's answer begins with its question, since there is no message to reply to."""
    return f"> {plain(clip(question, 200))}"


def heading_of(conversation: Conversation, question: Stored) -> str:
    if conversation.home and question.text and question.origin is Origin.COMMAND:
        return quotation(question.text)
    return ""


def small(text: str) -> str:
    return f"-# {clip(text, 500)}"


def written_in(post: discord.Message) -> str:
    """An unfinished answer's text, without the last lines that say what it is waiting for."""
    if any(each.startswith("decide:") for each in custom_ids(post)):
        return REQUEST_AT_END.sub("", post.content)
    return STATUS_AT_END.sub("", post.content)


def continued(earlier: Sequence[PastTurn], text: str) -> str:
    """What Continue added, as a text that can stand in a message of its own."""
    if not earlier:
        return text
    cut = join_parts(past.answer.text for past in earlier if past.answer)
    return reopen_spoiler(cut, *with_lead(cut, text))


def answer(progress: Progress, file_bytes: int) -> list[Part]:
    """`file_bytes` is the largest file that may be attached here."""
    question_id = progress.opening.question_id
    top = "".join(f"{line}\n" for line in [progress.byline, progress.heading, *map(small, progress.notices)] if line)
    text = continued(progress.opening.continues, "".join(progress.pieces))
    if ended := progress.ended:
        outcome = ended.outcome
        controls: tuple[Control, ...] = ()
        if ended.can_retry:
            is_still_cut = bool(progress.opening.continues) and not outcome.text.strip()
            is_cut = outcome.is_cut or is_still_cut
            controls = after_answer(question_id, is_cut=is_cut, has_other_agents=progress.offers_others)
        controls = (*progress.desk_buttons, *controls, *undo_buttons(outcome.receipts))
        if outcome.is_cut or outcome.finish == "content_filter":
            text = close_spoiler(text)
        return finished(top, text, footing(outcome), controls, outcome.files, file_bytes)
    texts = split(top + text, final=False)
    controls = while_answering(question_id)
    foot = []
    if len(texts) > MAX_PARTS:
        texts = texts[: MAX_PARTS - 1]
        foot.append(small(_("Still writing. The whole answer will come as a file.")))
    if progress.approval:
        foot += split(_request(progress.approval))
        decide = ("decide", question_id, progress.approval.number)
        confirm = Control(_("Confirm"), (*decide, 1), discord.ButtonStyle.success)
        controls = (confirm, Control(_("Cancel"), (*decide, 0)), *controls)
    elif progress.working:
        foot.append(small(_("Using {tool}…", tool=plain(progress.working))))
    elif not text.strip():
        foot.append(small(_("Thinking…")))
    return _assemble(texts, foot, controls)


def footing(outcome: Outcome) -> list[str]:
    """The lines under a finished answer."""
    receipts = [small(receipt.text) for receipt in outcome.receipts]
    sources = source_lines(outcome.sources) if outcome.sources else []
    return [*sources, *receipts, *_ending(outcome)]


def finished(
    top: str, text: str, foot: list[str], controls: tuple[Control, ...], files: Sequence[File], file_bytes: int
) -> list[Part]:
    texts = split(top + text)
    room = MAX_REQUEST_BYTES
    attached: list[File] = []
    if len(texts) > MAX_PARTS:
        texts = texts[: MAX_PARTS - 1]
        files = [File("answer.md", "text/markdown", text.encode(errors="replace")), *files]
        where = _("The whole answer is attached.") if file_bytes else _("The whole answer is in /history.")
        foot = [small(where), *foot]
    for file in files:
        if len(file.data) <= min(file_bytes, room) and len(attached) < MAX_FILES and file_bytes:
            attached.append(file)
            room -= len(file.data)
        elif file_bytes:
            foot = [*foot, small(_("{name} is too large to attach, or one file too many.", name=plain(file.name)))]
        else:
            foot = [*foot, small(_("I need the permission Attach Files to send {name}.", name=plain(file.name)))]
    *earlier, last = _assemble(texts, foot, controls) or [Part("", controls)]
    return [*earlier, replace(last, files=tuple(attached))]


def _assemble(texts: list[str], foot: list[str], controls: tuple[Control, ...]) -> list[Part]:
    for line in foot:
        if texts and len(f"{texts[-1]}\n{line}".encode("utf-16-le", "replace")) <= 2 * MESSAGE_LENGTH:
            texts = [*texts[:-1], f"{texts[-1].rstrip()}\n{line}"]
        else:
            texts = [*texts, line]
    return [Part(text, controls if number == len(texts) else ()) for number, text in enumerate(texts, 1)]


def _ending(outcome: Outcome) -> list[str]:
    """Why the answer is not whole, if it is not."""
    has_text = bool(outcome.text.strip())
    if outcome.error:
        return [f"⚠️ {in_words(outcome.error)}"]
    if outcome.finish == STOPPED:
        return [small(_("Stopped."))]
    if outcome.finish == "content_filter":
        return ["⚠️ " + _("The provider's content filter ended this answer.")]
    if outcome.finish == "length" and outcome.was_shortened:
        return [small(_("Cut short to fit what is left of today's budget."))]
    if outcome.finish == "length" and has_text:
        return [small(_("Cut short at this agent's length limit."))]
    if outcome.finish == "length":
        return [_("The model reached its length limit before it wrote anything. Retry, or ask for something smaller.")]
    if has_text or outcome.files or outcome.receipts:
        return []
    return [_("The model gave an empty answer. Retry, or put it another way.")]


def _request(approval: ApprovalNeeded) -> str:
    """Every argument is shown, with no backtick that could end the code block early."""
    try:
        arguments = json.dumps(json.loads(approval.call.arguments or "{}"), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        arguments = approval.call.arguments
    shown = arguments.replace("`", "\\u0060")
    return _("May I run **{tool}** with these arguments?", tool=plain(approval.call.name)) + f"\n```json\n{shown}\n```"
