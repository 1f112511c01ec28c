"""Hides the <think>…</think> with which some models open an answer, however the stream is cut."""

OPEN, CLOSE = "<think>", "</think>"


class ThinkingFilter:
    def __init__(self) -> None:
        self.seen = False
        self.passed = False
        """The answer proper has begun, so the rest needs no filtering."""
        self._inside = False
        self._held = ""

    def feed(self, text: str) -> str:
        self._held += text
        start = self._held.lstrip()
        if not self.seen and start.startswith(OPEN):
            self.seen = self._inside = True
        if self._inside:
            _thought, closed, rest = self._held.partition(CLOSE)
            self._inside, self._held = not closed, rest if closed else self._held[-len(CLOSE) :]
        if self._inside or (not self.seen and OPEN.startswith(start)):
            return ""
        text = self.flush()
        self.passed = bool(text)
        return text

    def flush(self) -> str:
        held, self._held = self._held, ""
        if self._inside:
            return ""
        return held.lstrip() if self.seen else held
