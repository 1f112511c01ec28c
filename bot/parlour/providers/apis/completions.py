"""Completions: the conversation as a script of `name:text` lines, which a base model continues."""

from collections.abc import Sequence

from parlour.messages import Json, Message, ToolCall
from parlour.providers.apis.chat import Choices


class Completions(Choices):
    path = "/completions"
    _space = ""
    """White space that is shown only if more text follows it."""

    def fields(self, messages: Sequence[Message]) -> Json:
        agent = self.request.agent
        user_label, agent_label = f"{agent.username or 'customer'}:", f"{agent.agentname or 'agent'}:"
        lines = [self.request.instructions] if self.request.instructions else []
        for message in messages:
            if message.role == "user":
                lines.append(user_label + message.content)
            elif message.role == "assistant" and message.content:
                lines.append(agent_label + message.content.strip())
        return {
            "prompt": "\n".join([*lines, agent_label]),
            "stop": [user_label, agent_label],
            "max_tokens": self.output_tokens,
            "stream_options": {"include_usage": True},
        }

    def read(self, event: Json) -> str:
        text = self._space + (self.choice(event).get("text") or "")
        words = text.rstrip()
        self._space = text[len(words) :]
        return self.say(words if self.pieces else words.lstrip())

    def calls(self) -> tuple[ToolCall, ...]:
        return ()
