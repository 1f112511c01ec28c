"""The stream that Chat Completions and Completions share."""

from parlour.messages import Json
from parlour.providers.apis.adapter import Adapter
from parlour.providers.apis.usage_fields import read_usage, shows_reasoning
from parlour.providers.faults.failures import Cause, Failure

FAILED = ("error", "insufficient_system_resource")
CUT_SHORT = ("length", "model_length", "max_tokens")
FILTERED = ("content_filter", "safety", "sensitive", "prohibited_content", "refusal")  # Gemini adds ": REASON"


class ChoicesAdapter(Adapter):
    """An adapter whose events each hold at most one choice."""

    def read_choice(self, event: Json) -> Json:
        """The event's choice, which may be empty, after noting what surrounds it."""
        self.model_name = event.get("model") or self.model_name
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._read_usage(usage)
            if event.get("system_fingerprint") == "fp_ollama":
                self.quirks.memory.is_on_ollama = True
        if not (choices := event.get("choices")):
            return {}
        choice: Json = choices[0]
        if reason := choice.get("finish_reason"):
            self._read_finish(reason.lower(), choice)
        return choice

    def _read_usage(self, reported: Json) -> None:
        self.usage = read_usage(reported, "prompt_tokens", "completion_tokens") or self.usage
        self.progress.usage = self.usage
        if shows_reasoning(reported, "prompt_tokens", "completion_tokens"):
            self.note_reasoning()

    def _read_finish(self, reason: str, choice: Json) -> None:
        if reason in FAILED:
            raise Failure(Cause.BUSY, words=f"finish_reason: {reason} {choice.get('error', '')}".strip())
        if reason.startswith(FILTERED):
            self.finish = "content_filter"
        elif reason in CUT_SHORT and self.finish != "content_filter":
            self.finish = "length"
        elif not self.finish:
            self.finish = "stop"
