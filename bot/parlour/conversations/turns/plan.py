"""Decides which conversation, branch and agent a turn belongs to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from parlour.config import Agent
from parlour.conversations.question import Question
from parlour.conversations.turns.past import PastTurn, past_turn
from parlour.i18n import _
from parlour.policy.access import Admission
from parlour.policy.caller import Caller
from parlour.storage import Connection, conversations, members, messages, places, turns
from parlour.storage.conversations import Conversation
from parlour.storage.members import Member
from parlour.storage.places import Place


@dataclass(frozen=True, slots=True)
class TurnContext:
    """How things stand for one member in one channel."""

    member: Member
    place: Place
    asked_before: set[int]
    """Events that Discord has delivered twice."""
    own_answers: dict[int, PastTurn]
    """Of the posts that are replied to, those that answer this member in this channel."""

    @property
    def joinable_ids(self) -> list[int]:
        """The conversations that the member's questions may join."""
        joinable = [self.place.conversation, *(past.conversation for past in self.own_answers.values())]
        return [conversation.id for conversation in joinable if conversation]

    def is_active(self, conversation: Conversation) -> bool:
        active = self.place.conversation
        return active is not None and active.id == conversation.id

    def is_current(self, past: PastTurn) -> bool:
        """Whether it is the latest turn of the active conversation, or of an aside."""
        return past.is_latest and (past.conversation.home is None or self.is_active(past.conversation))


def load_context(
    connection: Connection, caller: Caller, questions: Sequence[Question] = (), left_in: int | None = None
) -> TurnContext:
    """`left_in` is the conversation that was active when the questions were sent, if it no longer is."""
    place = places.get(connection, conversations.user(caller.id), caller.channel_id)
    if left_in and (left := conversations.get(connection, left_in)):
        place = replace(place, conversation=left, choice=left.agent or place.choice)
    asked_before = set()
    own_answers = {}
    for question in questions:
        if question.event_id and messages.was_asked(connection, question.event_id):
            asked_before.add(question.event_id)
        if question.quote and (past := past_turn(connection, turns.question_of(connection, question.quote.post_id))):
            is_own = past.conversation.owner == place.owner and past.conversation.home == caller.channel_id
            if is_own and (past.is_latest or not place.is_shared):  # nobody rewinds a shared thread for the others
                own_answers[question.quote.post_id] = past
    return TurnContext(members.get(connection, caller.id), place, asked_before, own_answers)


@dataclass(frozen=True, slots=True)
class Plan:
    """Where a turn goes, before anything of it is stored."""

    caller: Caller
    context: TurnContext
    admission: Admission
    agent: Agent
    conversation: Conversation | None = None
    """None for a new one."""
    parent_id: int | None = None
    is_aside: bool = False
    """Whether only its asker sees it."""
    chosen_agent: str | None = None
    """An agent that the conversation is to keep, whatever the channel's default."""
    notices: tuple[str, ...] = ()
    replaces: Sequence[PastTurn] = ()
    """The turns whose answer this one takes the place of."""
    continues: Sequence[PastTurn] = ()
    """The turns whose answer this one goes on with."""
    guards_tools: bool = False
    usual_agent: Agent | None = None
    """Set when `agent` is a guest, which answers this one question. The conversation keeps the usual one."""

    @property
    def kept_agent(self) -> Agent:
        return self.usual_agent or self.agent

    def put_to(self, agent_id: str | None) -> "Plan":
        """The same turn, answered by that agent if the member may use it."""
        guest = self.admission.agents.get(agent_id or "")
        if guest is None:
            return self
        return replace(self, agent=guest, usual_agent=self.kept_agent)


def agent_in(place: Place, admission: Admission) -> Agent:
    """The agent that would answer a member here. The admins' default replaces one that they never chose."""
    if place.is_shared:
        return admission.agent(place.choice, place.shared_agent)
    if place.conversation:
        return admission.agent(place.conversation.chosen_agent, place.choice)
    return admission.agent(place.choice)


def agent_to_keep(conversation: Conversation, place: Place, admission: Admission) -> str | None:
    """Going back to a conversation is also a choice of its agent, where another one would answer."""
    if conversation.chosen_agent or conversation.agent == admission.agent(place.choice).id:
        return conversation.chosen_agent
    return conversation.agent or None


def plan_next(caller: Caller, context: TurnContext, admission: Admission, question: Question) -> Plan:
    """For a new message: the active conversation, unless it replies to an answer or comes after a long pause."""
    if question.quote and (past := context.own_answers.get(question.quote.post_id)):
        return _plan_reply(caller, context, admission, past)
    place = context.place
    agent = agent_in(place, admission)
    active = place.conversation
    if not active:
        return Plan(caller, context, admission, agent)
    can_lapse = caller.guild_id and not place.is_shared
    if can_lapse and agent.idle_hours and time.time() - active.updated_at > agent.idle_hours * 3600:
        notice = _("It has been a while, so this is a new conversation. /resume brings back the last one.")
        return Plan(caller, context, admission, admission.agent(place.choice), notices=(notice,))
    return Plan(caller, context, admission, agent, active, active.head)


def _plan_reply(caller: Caller, context: TurnContext, admission: Admission, past: PastTurn) -> Plan:
    """A reply to a character is for that character, whichever agent the member has here."""
    if past.is_latest:
        plan = plan_within(caller, context, admission, past.conversation, past.head)
    else:
        notice = _("Branched from this earlier answer. Reply to a later one to go back.")
        plan = replace(plan_within(caller, context, admission, past.conversation, past.end), notices=(notice,))
    speaker = admission.agents.get(past.answer.agent) if past.answer else None
    if speaker and speaker.is_character:
        return plan.put_to(speaker.id)
    return plan


def plan_within(
    caller: Caller, context: TurnContext, admission: Admission, conversation: Conversation, parent_id: int | None
) -> Plan:
    """For a turn that goes back to an earlier one."""
    chosen = conversation.chosen_agent
    if not (context.is_active(conversation) or context.place.is_shared):
        chosen = agent_to_keep(conversation, context.place, admission)
    if conversation.home is None:
        context = _alone(caller, context)
        agent = admission.agent(chosen, conversation.agent)
        return Plan(caller, context, admission, agent, conversation, parent_id, is_aside=True)
    place = replace(context.place, conversation=replace(conversation, chosen_agent=chosen))
    return Plan(caller, context, admission, agent_in(place, admission), conversation, parent_id, chosen_agent=chosen)


def plan_aside(caller: Caller, context: TurnContext, admission: Admission, trying: str | None) -> Plan:
    """For a turn in a conversation of its own. `trying` names the agent that an admin tests."""
    agent = admission.agent(trying) if trying else agent_in(context.place, admission)
    return Plan(caller, _alone(caller, context), admission, agent, is_aside=True, chosen_agent=trying)


def is_trial(conversation: Conversation) -> bool:
    """Whether an admin began it to test an agent."""
    return conversation.home is None and conversation.chosen_agent is not None


def _alone(caller: Caller, context: TurnContext) -> TurnContext:
    return replace(context, place=Place(conversations.user(caller.id)))
