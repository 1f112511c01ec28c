"""Decides which conversation, branch and agent a turn belongs to, then stores its question and runs it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from parlour.app.service import Service
from parlour.config import Agent
from parlour.conversations.turns import context
from parlour.conversations.turns.attachments import Intake, Prepared
from parlour.conversations.turns.context import PastTurn, TurnContext
from parlour.conversations.turns.turn import Opening, Show, Turn
from parlour.errors import InputError
from parlour.i18n import _
from parlour.policy.access import Admission
from parlour.policy.budgets import Payer
from parlour.policy.caller import Caller, Question
from parlour.storage import Connection, conversations, files, places
from parlour.storage.conversations import Conversation
from parlour.storage.places import Place
from parlour.tools import ToolContext
from parlour.usage import Meter


def agent_in(place: Place, admission: Admission) -> Agent:
    """The agent that would answer a member here."""
    if place.is_shared:
        return admission.agent(place.choice, place.shared_agent)
    return admission.agent((place.conversation and place.conversation.agent) or place.choice)


@dataclass
class Plan:
    service: Service
    caller: Caller
    situation: TurnContext
    admission: Admission
    agent: Agent
    conversation: Conversation | None = None
    parent_id: int | None = None
    is_aside: bool = False
    notices: list[str] = field(default_factory=list)
    posts: Sequence[int] = ()
    guards_tools: bool = False

    @classmethod
    async def next(cls, service: Service, caller: Caller, situation: TurnContext, question: Question) -> Self:
        """For a new message: the active conversation, unless it replies to an answer or comes after a long pause."""
        if question.quote and (past := situation.own_answers.get(question.quote.post_id)):
            plan = await cls.within(
                service, caller, situation, past, past.conversation.head if past.is_latest else past.end
            )
            if not past.is_latest:
                plan.notices.append(_("Branched from this earlier answer. Reply to a later one to go back."))
            return plan

        place, admission = situation.place, await service.access.admit(caller, situation.member)
        agent, active = agent_in(place, admission), place.conversation
        can_lapse = caller.guild_id and agent.idle_hours and not place.is_shared
        if active and can_lapse and time.time() - active.updated_at > (agent.idle_hours or 0) * 3600:
            hint = _("It has been a while, so this is a new conversation. /resume brings back the last one.")
            return cls(service, caller, situation, admission, admission.agent(place.choice), notices=[hint])
        return cls(service, caller, situation, admission, agent, active, active.head if active else None)

    @classmethod
    async def within(
        cls, service: Service, caller: Caller, situation: TurnContext, past: PastTurn, parent_id: int | None
    ) -> Self:
        """For a turn that goes back to an earlier one."""
        admission = await service.access.admit(caller, situation.member)
        agent = agent_in(replace(situation.place, conversation=past.conversation), admission)
        return cls(service, caller, situation, admission, agent, past.conversation, parent_id)

    @classmethod
    async def aside(cls, service: Service, caller: Caller, situation: TurnContext, trying: str | None) -> Self:
        admission = await service.access.admit(caller, situation.member, as_admin=trying is not None)
        agent = admission.agent(trying) if trying else agent_in(situation.place, admission)
        alone = replace(situation, place=Place(conversations.user(caller.id)))
        return cls(service, caller, alone, admission, agent, is_aside=True)

    async def effects(self, past: PastTurn) -> list[str]:
        """The tools that an earlier turn ran, and that could do harm if run twice."""
        tools = (
            await self.service.runtime.tools(self.agent, ToolContext({}, self.caller.channel)) if past.called else []
        )
        return [tool.name for tool in tools if tool.name in past.called and not tool.repeatable]

    async def answer(self, questions: Sequence[Question], show: Show) -> None:
        """With no questions, answers `parent_id` again."""
        service, database = self.service, self.service.database
        meter = service.budgets.meter(Payer.of(self.caller.id, self.admission, self.agent.id, self.caller.name))
        prepared = await self._prepare(questions, meter)
        if any(question.long_documents for question in prepared):
            self.conversation = await database.write(self._conversation, prepared, has_documents=True)
            await self._index(prepared, conversations.library(self.conversation.id), meter)

        opening = await database.write(self._open, prepared)
        opening.notices, opening.guards_tools = self.notices, self.guards_tools
        for question_id, question in zip(opening.question_ids, prepared, strict=False):
            for file in question.files:
                await files.save(database, question_id, str(self.caller.id), file)
        del prepared  # the files need not stay in memory while the answer streams
        await service.run(
            Turn(service.runtime, service.tasks, self.caller, self.admission, self.agent, meter, opening), show
        )

    async def _prepare(self, questions: Sequence[Question], meter: Meter) -> list[Prepared]:
        intake, prepared = Intake(self.service.runtime, self.agent, self.caller.id, meter), []
        for question in questions:
            replied_to = question.quote and self.situation.own_answers.get(question.quote.post_id)
            is_known = bool(replied_to and replied_to.holds(self.parent_id))
            prepared.append(await intake.prepare(question, with_quote=not is_known))
        self.notices += [
            _("Left out: {reason}", reason=reason) for question in prepared for reason in question.left_out
        ]

        prepared = [question for question in prepared if not question.is_empty]
        if questions and not prepared:
            raise InputError("\n".join(self.notices) or _("Ask me something, or see /help for what I can do."))
        if self.situation.place.is_shared:
            for said in prepared:
                said.context.append(f"{self.caller.name} says:")
        elif self.conversation and self.conversation.agent not in ("", self.agent.id):
            gone = _(
                "{old} is no longer available here, so {new} answers.", old=self.conversation.agent, new=self.agent.id
            )
            self.notices.append(gone)
        return prepared

    async def _index(self, prepared: list[Prepared], library: str, meter: Meter) -> None:
        """The best passages go with the question, so that a model without tools can answer too."""
        sender = conversations.user(self.caller.id)
        for question in prepared:
            for name, pages in question.long_documents.items():
                await self.service.runtime.library.add_pages(library, name, pages, meter, stamp=sender)
            if question.long_documents and question.text:
                found = await self.service.runtime.library.search([library], question.text, meter)
                question.context += [f"[From {passage.source}]\n{passage.text}" for passage in found]

    def _conversation(self, connection: Connection, /, prepared: list[Prepared], **changes: Any) -> Conversation:
        """The planned conversation, created or made active as need be."""
        place, conversation = self.situation.place, self.conversation
        if conversation is None:
            # A shared thread keeps no title: it would outlive its author's deletion.
            title = "" if place.is_shared else conversations.title_from(prepared[0].subject)
            home = None if self.is_aside else self.caller.channel_id
            conversation = conversations.create(
                connection, place.owner, title, self.agent.id, home=home, guild_id=self.caller.guild_id
            )
        if conversation.home and not (place.conversation and place.conversation.id == conversation.id):
            places.put(connection, place.owner, conversation.home, conversation_id=conversation.id)
        if conversation.agent != self.agent.id and not place.is_shared:
            changes["agent"] = self.agent.id
        if changes:
            conversations.update(connection, conversation.id, **changes)
        return replace(conversation, **changes)

    def _open(self, connection: Connection, prepared: list[Prepared]) -> Opening:
        conversation, tokens = self._conversation(connection, prepared), self.agent.conversation_max_tokens
        opening = context.open_turn(connection, self.caller, conversation, self.parent_id, prepared, tokens, self.posts)
        if self.situation.place.is_shared and conversation.head is None:
            opening.names_thread = conversations.title_from(prepared[0].subject)
        return opening
