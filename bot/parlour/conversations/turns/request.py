"""What the turn runner is asked to do, and the two ways to extend it: features and recorders."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from parlour.config import Agent
from parlour.conversations.turns.events import Outcome
from parlour.engine import NO_TRACE, Approve, Briefing, Trace, only_unguarded
from parlour.errors import ProviderError
from parlour.messages import Message, Origin
from parlour.policy.caller import Caller
from parlour.providers import Demand
from parlour.retrieval.citing import Address
from parlour.storage.conversations import Conversation
from parlour.tools import Tool, ToolContext
from parlour.usage import Meter, unmetered


class Recorder:
    """Stores a turn. This base class stores nothing."""

    async def conversation_key(self) -> str | None:
        """The id that tool handlers are told. It is asked for only if the turn has tools."""
        return None

    def revise_question(self, question: Message) -> None:
        """Takes the newest question again, now with the pages that it links to."""

    async def add(self, message: Message) -> None:
        """Takes a tool call or its result."""

    async def finish(self, outcome: Outcome) -> None:
        """Called once, however the turn ended. Nothing interrupts it."""


@dataclass(frozen=True, slots=True)
class Collection:
    """Documents that are searched together with the agent's own."""

    library: str
    address: Address


@dataclass(frozen=True, slots=True)
class TurnRequest:
    """One question to answer."""

    origin: Origin
    agent: Agent
    history: Sequence[Message]
    """It ends with the question."""
    tokens_before: int = 0
    """How much of the branch comes before `history`."""
    conversation: Conversation | None = None
    user_id: str | None = None
    caller: Caller | None = None
    """Who asks on Discord, and where."""
    user_data: object = None
    """From a program. A plain dict adds to the agent's userData. Any other object takes its place, as it is."""
    tools: Sequence[Tool] = ()
    """A program's additions to the agent's tools."""
    collections: Sequence[Collection] = ()
    fetches_talk: bool = False
    """Whether the agent's `channelMessages` also reach back past a restart, and past one day."""
    posted_links: frozenset[str] = frozenset()
    """The addresses that members wrote in talk that comes with the question. The model may open these."""
    approve: Approve = only_unguarded
    guards_tools: bool = False
    """Whether every tool with effects needs approval."""
    replaces_answer: bool = False
    """Whether this question was answered before, as with Retry, an edit or another agent."""
    summarizes: bool = False
    """Whether a program wants summaries. Discord has them in any case."""
    meter: Meter = unmetered
    recorder: Recorder = field(default_factory=Recorder)
    trace: Trace = NO_TRACE
    demand: Demand | None = None

    @property
    def is_private(self) -> bool:
        """Whether a member asks on Discord and nobody else sees the answer: it is a DM, or ephemeral."""
        if not self.caller:
            return False
        return self.caller.is_dm or (self.conversation is not None and self.conversation.home is None)

    @property
    def is_shared(self) -> bool:
        """Whether everyone in a thread takes part in the conversation. An aside in such a thread is not shared."""
        return self.conversation is not None and self.conversation.is_shared


@dataclass(frozen=True, slots=True)
class Contribution:
    """What a feature adds to one turn."""

    briefing: Briefing = field(default_factory=Briefing)
    tools: Sequence[Tool] = ()
    notices: Sequence[str] = ()
    history: Sequence[Message] | None = None
    """Takes the place of the request's history, for the model and for the features that follow."""


class Feature:
    """Something that joins the turns that need it, such as searching documents. Override what it needs."""

    async def prepare(self, request: TurnRequest, ctx: ToolContext) -> Contribution | None:
        """Runs before the model is called, so the first word waits for it."""
        return None

    def recover(self, request: TurnRequest, error: ProviderError) -> Contribution | None:
        """Runs if the provider rejects the question. The history of what it returns is tried once instead."""
        return None

    async def failed(self, request: TurnRequest, error: Exception) -> None:
        """Runs before the turn is stored and its error is shown."""

    def finished(self, request: TurnRequest, outcome: Outcome) -> None:
        """Runs once the turn is stored. Slow work belongs in the background."""
