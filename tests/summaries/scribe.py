"""A scripted model whose summary repeats every marked word that it was shown, wherever in the request."""

import re
from collections.abc import Callable

from tests.rig.model_server import Call, ModelServer, Reply

FILLER = "and so on " * 70


def facts(text: str) -> set[str]:
    return set(re.findall(r"fact-\w+", text))


def summary_in(call: Call) -> str:
    found = re.search(r"<summary>\n(.*)\n</summary>", call.whole_turns[0][1], re.DOTALL)
    return found[1] if found else ""


def everything_shown(call: Call) -> Reply:
    return Reply(["Summed up: " + " ".join(sorted(facts(call.prompt)))])


class Scribe:
    """Scripts the model. Each answer takes about 180 tokens."""

    def __init__(self, model: ModelServer) -> None:
        self._model = model
        self.summarize: Callable[[Call], Reply] = everything_shown
        self.answer: Callable[[Call], Reply] = lambda call: Reply([FILLER])
        model.script = lambda call: self.summarize(call) if call.asks_for_summary else self.answer(call)

    @property
    def summaries(self) -> list[Call]:
        return [call for call in self._model.calls if call.asks_for_summary]

    @property
    def answers(self) -> list[Call]:
        return [call for call in self._model.calls if not call.asks_for_summary]

    @property
    def known(self) -> set[str]:
        """The marked words in the latest question's request."""
        return facts(self.answers[-1].prompt)
