"""Reads a turn's questions and stores them, after which it can be answered."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from parlour.config import Agent
from parlour.conversations.attachments.intake import Intake, Prepared, Readers
from parlour.conversations.question import Question
from parlour.conversations.turns.heading import heading, is_scenario, now_for
from parlour.conversations.turns.past import PastTurn
from parlour.conversations.turns.plan import Plan, is_trial
from parlour.errors import InputError, RefusedError
from parlour.i18n import _
from parlour.messages import Origin, estimate_tokens
from parlour.policy.caller import Caller
from parlour.storage import Connection, Database, conversations, files, messages, places, turns, waiting
from parlour.storage.characters import guests
from parlour.storage.conversations import Conversation
from parlour.storage.messages import Stored
from parlour.usage import Meter

AddLinked = Callable[[Question, Plan], Awaitable[Question]]
"""Adds the Discord messages that a question links to."""
AddFirstFiles = Callable[[Sequence[Question], Plan], Awaitable[Sequence[Question]]]
"""Adds the files of the message that the thread began with."""


@dataclass(frozen=True, slots=True)
class Opening:
    """Where a turn begins, once its question is stored."""

    caller: Caller
    origin: Origin
    agent: Agent
    conversation: Conversation
    question_ids: list[int]
    history: list[Stored]
    notices: Sequence[str]
    replaces: Sequence[PastTurn]
    continues: Sequence[PastTurn]
    is_retry: bool
    guards_tools: bool
    thread_title: str
    """What a shared thread is to be called, at its first question."""
    is_guest: bool = False
    """Whether the agent is another than the one that the member has here."""
    has_other_agents: bool = False
    """Whether the member could put the question to another agent."""

    @property
    def question_id(self) -> int:
        return self.question_ids[-1]

    @property
    def posts(self) -> list[int]:
        """The Discord messages of the answer that this one replaces."""
        return _posts_of(self.replaces)


def dropped() -> RefusedError:
    return RefusedError(_("I dropped that question, because you asked me to delete your data."))


class Opener:
    """Turns a plan and its questions into an Opening."""

    def __init__(
        self, database: Database, readers: Readers, add_linked: AddLinked, add_first_files: AddFirstFiles
    ) -> None:
        self._add_linked = add_linked
        self._add_first_files = add_first_files
        self._database = database
        self._readers = readers

    async def open(
        self, plan: Plan, questions: Sequence[Question], meter: Meter, waiting_ids: Sequence[int]
    ) -> Opening:
        """With no questions, the plan's parent is the question, and is answered again."""
        conversation_id = plan.conversation.id if plan.conversation else None
        edited_id = plan.replaces[0].question.id if plan.replaces else None
        intake = Intake(self._readers, plan.agent, str(plan.caller.id), meter, conversation_id, edited_id)
        with closing(intake):
            return await self._open(plan, questions, intake, waiting_ids)

    async def _open(
        self, plan: Plan, questions: Sequence[Question], intake: Intake, waiting_ids: Sequence[int]
    ) -> Opening:
        has_headings = not is_scenario(plan.agent, self._readers.providers)
        if has_headings:
            questions = await self._add_first_files(questions, plan)
        if has_headings and any(question.takes_reading for question in questions):
            questions = [await self._add_linked(question, plan) for question in questions]
        prepared = await _read(plan, questions, intake, has_headings)
        left_out = [_("Left out: {reason}", reason=reason) for question in prepared for reason in question.left_out]
        prepared = [question for question in prepared if not question.is_empty]
        if questions and not prepared:
            raise InputError("\n".join(left_out) or _("Ask me something, or see /help for what I can do."))
        plan = replace(plan, notices=(*plan.notices, *left_out, *_change_of_agent(plan)))
        origin = questions[-1].origin if questions else Origin.COMMAND
        opening = await self._database.write(_store, plan, prepared, origin, waiting_ids, has_headings)
        if not opening:
            raise dropped()
        for question_id, question in zip(opening.question_ids, prepared, strict=False):
            for file in question.files:
                await files.save_new(self._database, question_id, str(plan.caller.id), file)
        return opening


async def _read(plan: Plan, questions: Sequence[Question], intake: Intake, has_headings: bool) -> list[Prepared]:
    prepared = []
    for question in questions:
        replied_to = question.quote and plan.context.own_answers.get(question.quote.post_id)
        is_in_history = bool(replied_to and replied_to.holds(plan.parent_id))
        said = await intake.prepare(question, with_quote=not is_in_history)
        if plan.context.place.is_shared and not (has_headings or said.is_empty):
            said.context.append(f"{plan.caller.name} says:")
        prepared.append(said)
    return prepared


def _change_of_agent(plan: Plan) -> list[str]:
    if plan.context.place.is_shared or not plan.conversation or plan.conversation.agent in ("", plan.agent.id):
        return []
    if plan.usual_agent:
        return []
    earlier = plan.conversation.agent
    if earlier in plan.admission.agents:
        return [_("{new} answers here now.", new=plan.agent.id)]
    return [_("{old} is no longer available here, so {new} answers.", old=earlier, new=plan.agent.id)]


def _posts_of(past_turns: Sequence[PastTurn]) -> list[int]:
    return [post_id for past in past_turns for post_id in past.posts]


def _conversation(connection: Connection, plan: Plan, prepared: list[Prepared]) -> Conversation:
    """The planned conversation, created or made active as need be."""
    place = plan.context.place
    conversation = plan.conversation
    if conversation is None:
        # A shared thread keeps no title, which would outlive its author's deletion.
        title = "" if place.is_shared else conversations.title_from(prepared[0].subject)
        home = None if plan.is_aside else plan.caller.channel_id
        conversation = conversations.create(
            connection, place.owner, title, plan.kept_agent.id, home=home, guild_id=plan.caller.guild_id
        )
    if conversation.home and not plan.context.is_active(conversation):
        places.put(connection, place.owner, conversation.home, conversation_id=conversation.id)
    changes: dict[str, Any] = {}
    if prepared and not (conversation.title or place.is_shared):  # the question that gave it one was deleted
        changes["title"] = conversations.title_from(prepared[0].subject)
    if not conversation.has_documents and any(question.has_documents for question in prepared):
        changes["has_documents"] = True
    if conversation.agent != plan.agent.id and not (place.is_shared or plan.usual_agent):
        changes["agent"] = plan.agent.id
    if plan.chosen_agent and plan.chosen_agent != conversation.chosen_agent:
        changes["chosen_agent"] = plan.chosen_agent
    if not changes:
        return conversation
    conversations.update(connection, conversation.id, **changes)
    return replace(conversation, **changes)


def _heading(connection: Connection, plan: Plan) -> str:
    """A shared conversation holds nothing of a member's settings, so its times are in UTC."""
    if plan.context.place.is_shared:
        return heading(plan.caller.name, datetime.now(UTC))
    return heading(plan.caller.name, now_for(connection, plan.caller.id))


def _as_row(question: Prepared, heading_line: str) -> Stored:
    message = question.message()
    tokens = message.tokens + estimate_tokens(heading_line)
    return Stored(
        "user",
        message.text,
        message.context,
        message.images,
        from_web=message.from_web,
        tokens=tokens,
        heading=heading_line,
        chain_id=question.chain_id,
        upload_count=question.upload_count,
    )


def _store(
    connection: Connection,
    plan: Plan,
    prepared: list[Prepared],
    origin: Origin,
    waiting_ids: Sequence[int],
    has_headings: bool,
) -> Opening | None:
    """None if another process has deleted the member's data while the questions waited."""
    if waiting_ids and waiting.remove(connection, waiting_ids) < len(waiting_ids):
        return None
    conversation = _conversation(connection, plan, prepared)
    ids: list[int] = []
    parent_id = plan.parent_id
    heading_line = _heading(connection, plan) if has_headings else ""
    for question in prepared:
        [parent_id] = messages.append(
            connection,
            conversation,
            parent_id,
            [_as_row(question, heading_line)],
            author=str(plan.caller.id),
            event_id=question.event_id,
        )
        ids.append(parent_id)
    assert parent_id, "a turn with no new question answers a stored one"
    turns.begin(connection, parent_id)
    if plan.usual_agent:
        guests.put(connection, parent_id, plan.agent.id)
    turns.add_posts(connection, parent_id, _posts_of(plan.replaces))
    is_first_in_thread = plan.context.place.is_shared and conversation.head is None
    return Opening(
        plan.caller,
        origin,
        plan.agent,
        conversation,
        question_ids=ids or [parent_id],
        history=messages.window(connection, parent_id, plan.agent.conversation_max_tokens),
        notices=plan.notices,
        replaces=plan.replaces,
        continues=plan.continues,
        is_retry=not prepared,
        guards_tools=plan.guards_tools,
        thread_title=conversations.title_from(prepared[0].subject) if is_first_in_thread else "",
        is_guest=plan.agent.id != plan.kept_agent.id,
        has_other_agents=len(plan.admission.agents) > 1 and not is_trial(conversation),
    )
