"""Keeps track of what the database knows about a conversation's agent."""

from dataclasses import dataclass

from parlour.config import Agent
from parlour.storage.conversations import Conversation, title_from
from parlour.storage.messages import Stored
from parlour.storage.whole_conversations import REPLACES


@dataclass
class StoredAgent:
    """Decides what the next write must add about the agent: its prompt, its id, and a title."""

    prompt: str | None = None
    is_current: bool = False
    """Whether the agent in use is the one that was last stored."""

    def system_messages(self, agent: Agent) -> list[Stored]:
        """The config holds its own agents' prompts. Any other is stored, as is one that replaces a stored one."""
        is_needed = not agent.id or self.prompt is not None
        if self.is_current or not is_needed or agent.prompt == self.prompt:
            return []
        return [Stored("system", agent.prompt, extra={REPLACES: True})]

    def columns(self, agent: Agent, conversation: Conversation | None, subject: str) -> dict[str, str]:
        """`subject` is the first of the new questions. A title comes from the prompt only until there is one."""
        columns = {}
        if not self.is_current:
            columns["agent"] = agent.id
        stand_in_titles = ("", title_from(agent.prompt), title_from(self.prompt or ""))
        if conversation is None or (subject and conversation.title in stand_in_titles):
            columns["title"] = title_from(subject or agent.prompt)
        return columns
