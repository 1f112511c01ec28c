"""What an answer looks like at any moment: the Discord messages that it should be."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import discord

from parlour.conversations.turns.turn import Approval, Turn
from parlour.discord.markdown import clip, split
from parlour.discord.ui.actions import button, custom_id
from parlour.discord.ui.responder import MAX_REQUEST_BYTES, Item, plain
from parlour.i18n import _
from parlour.messages import File
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored

MESSAGE_LENGTH = 2000
MAX_PARTS = 5
MAX_FILES = 10


class Control(NamedTuple):
    label: str
    target: tuple[object, ...]
    style: discord.ButtonStyle = discord.ButtonStyle.secondary


@dataclass(frozen=True, slots=True)
class Part:
    content: str
    controls: tuple[Control, ...] = ()
    files: tuple[File, ...] = ()

    @property
    def items(self) -> list[Item]:
        return buttons(self.controls)


def buttons(controls: Sequence[Control]) -> list[Item]:
    return [button(control.label, *control.target, style=control.style) for control in controls]


def after_answer(question_id: int, *, is_cut: bool = False) -> tuple[Control, ...]:
    retry = Control(_("Retry"), ("retry", question_id))
    return (
        (Control(_("Continue"), ("continue", question_id), discord.ButtonStyle.primary), retry) if is_cut else (retry,)
    )


def has_button(message: discord.Message, *target: Any) -> bool:
    children = (child for row in message.components for child in getattr(row, "children", ()))
    return any(child.custom_id == custom_id(*target) for child in children)


def quotation(question: str) -> str:
    """A command's answer begins with its question, since there is no message to reply to."""
    return f"> {plain(clip(question, 200))}"


def heading_of(conversation: Conversation, question: Stored) -> str:
    return quotation(question.text) if conversation.home and question.text and not question.event_id else ""


def small(text: str) -> str:
    return f"-# {clip(text, 500)}"


def of_turn(turn: Turn, heading: str, file_bytes: int) -> list[Part]:
    """`file_bytes` is the largest file that may be attached here."""
    top = "".join(f"{line}\n" for line in [heading, *map(small, turn.opening.notices)] if line)
    if turn.is_over:
        controls = () if turn.is_rejected else after_answer(turn.id, is_cut=turn.is_cut)
        return finished(top, turn.text, _ending(turn), controls, turn.files, file_bytes)

    texts = split(top + turn.text, final=False)
    controls, foot = (Control(_("Stop"), ("stop", turn.id)),), []
    if len(texts) > MAX_PARTS:
        texts, foot = texts[: MAX_PARTS - 1], [small(_("Still writing. The whole answer will come as a file."))]
    if turn.approval:
        foot += split(_request(turn.approval))
        decide = ("decide", turn.id, turn.approval.number)
        confirm = Control(_("Confirm"), (*decide, 1), discord.ButtonStyle.success)
        controls = (confirm, Control(_("Cancel"), (*decide, 0)), *controls)
    elif turn.working:
        foot.append(small(_("Using {tool}…", tool=plain(turn.working))))
    return _assemble(texts, foot, controls)


def finished(
    top: str, text: str, foot: list[str], controls: tuple[Control, ...], files: Sequence[File], file_bytes: int
) -> list[Part]:
    texts, room, attached = split(top + text), MAX_REQUEST_BYTES, list[File]()
    if len(texts) > MAX_PARTS:
        texts, files = (
            texts[: MAX_PARTS - 1],
            [File("answer.md", "text/markdown", text.encode(errors="replace")), *files],
        )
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


def _ending(turn: Turn) -> list[str]:
    lines = [small(_("Sources: {sources}", sources=plain(" · ".join(turn.sources))))] if turn.sources else []
    has_text = bool(turn.text.strip())
    if turn.error:
        return [*lines, f"⚠️ {clip(str(turn.error), 1000)}"]
    if turn.finish == "stopped":
        return [*lines, small(_("Stopped."))]
    if turn.finish == "content_filter":
        return [*lines, "⚠️ " + _("The provider's content filter ended this answer.")]
    if turn.finish == "length" and has_text:
        return [*lines, small(_("Cut short at this agent's length limit."))]
    if turn.finish == "length":
        return [_("The model reached its length limit before it wrote anything. Retry, or ask for something smaller.")]
    return lines if has_text or turn.files else [_("The model gave an empty answer. Retry, or put it another way.")]


def _request(approval: Approval) -> str:
    """Every argument is shown, with no backtick that could end the code block early."""
    try:
        arguments = json.dumps(json.loads(approval.call.arguments or "{}"), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        arguments = approval.call.arguments
    shown = arguments.replace("`", "\\u0060")
    return _("May I run **{tool}** with these arguments?", tool=plain(approval.call.name)) + f"\n```json\n{shown}\n```"
