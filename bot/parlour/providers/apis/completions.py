"""Completions: the conversation as a script of `name:text` lines, which a base model continues."""

from parlour.messages import Json, ToolCall
from parlour.providers.apis.choices import ChoicesAdapter


class Completions(ChoicesAdapter):
    """Speaks the Completions API."""

    path = "/completions"
    takes_images = False
    takes_tools = False
    _space = ""
    """White space that is shown only if more text follows it."""

    def fields(self) -> Json:
        agent = self.request.agent
        user_label = f"{agent.username or 'customer'}:"
        agent_label = f"{agent.agentname or 'agent'}:"
        lines = [self.request.instructions] if self.request.instructions else []
        for message in self.request.messages:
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

    def read(self, event: Json) -> None:
        text = self._space + (self.read_choice(event).get("text") or "")
        words = text.rstrip()
        self._space = text[len(words) :]
        if not self.has_text:
            words = words.lstrip()
        self.read_text(words)

    def calls(self) -> list[ToolCall]:
        return []
