"""Works out why a call failed from whatever the server said, and puts that in words for a member.

A server's own message may quote the key or the conversation, so it is matched against and never passed on.
"""

import asyncio
import random
import re
from enum import Enum
from typing import Any

from parlour.config.agents import DEFAULT_MODEL
from parlour.errors import FailedCall, Fault, ProviderError
from parlour.i18n import N_, _

RETRY_SECONDS = (0.2, 1.0)
MAX_RETRY_AFTER = 10
MAX_ERROR_CHARACTERS = 2000
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)  # what reading JSON of the wrong shape raises
RETIRING = re.compile(r"gpt-(3|4|5(\.1)?($|-)|5\.4-nano)|o[134]($|-)|chatgpt-|(text-)?(davinci|curie|babbage|ada)")


class Cause(Enum):
    UNREACHABLE = Fault.DOWN, N_("I could not reach the model. Try again in a moment.")
    STALLED = Fault.DOWN, N_("The model stopped responding. Try again.")
    CUT = Fault.DOWN, N_("The model's answer was cut off. Try again.")
    BUSY = Fault.DOWN, N_("The model is busy or out of service. Try again in a moment.")
    GARBLED = Fault.DOWN, N_("The model sent something that I could not read. Try again.")
    OVERSIZED = Fault.OTHER, N_("The model's answer was too large. Ask for less.")
    EMPTY = Fault.OVERFLOW, N_("The model sent nothing. The conversation may be too long for it: try a new one.")
    OVERFLOW = Fault.OVERFLOW, N_("That is too long for this model. Shorten it, or start a new conversation.")
    FILTERED = Fault.REJECTED, N_("The provider's content filter refused that. Try other words.")
    BLIND = Fault.REJECTED, N_("This model cannot see images. Ask without the image, or choose another agent.")
    BAD_IMAGE = Fault.REJECTED, N_("The model could not read that image. Try another one.")
    BAD_TEXT = Fault.REJECTED, N_("That text holds a broken character. Type it again.")
    KEY = Fault.SETUP, N_('The provider "{provider}" refused the API key. The bot\'s operator needs to check it.')
    CREDIT = Fault.SETUP, N_('The provider "{provider}" is out of credit. The bot\'s operator needs to add some.')
    MODEL = (
        Fault.SETUP,
        N_('The provider "{provider}" has no model "{model}". The bot\'s operator needs to check the name.'),
    )
    RETIRED = (
        Fault.SETUP,
        N_('The model "{model}" is retired. The bot\'s operator needs to change it to its successor, "{successor}".'),
    )
    ADDRESS = (
        Fault.SETUP,
        N_('The provider "{provider}" does not offer this. The bot\'s operator needs to check its address and API.'),
    )
    TOOLS = (
        Fault.SETUP,
        N_('The model "{model}" cannot use tools here. The bot\'s operator needs to remove them or change the model.'),
    )
    CAP = (
        Fault.SETUP,
        N_('The model "{model}" cannot write that much. The bot\'s operator needs to lower responseTokens.'),
    )
    REFUSED = (
        Fault.OTHER,
        N_("The provider refused the request ({detail}). Try a new conversation, or tell the bot's operator."),
    )


PASSING = (Cause.UNREACHABLE, Cause.CUT, Cause.BUSY, Cause.GARBLED, Cause.EMPTY)

# Servers agree on neither statuses nor codes, so the wording is tried first, in this order.
WORDINGS = {
    Cause.CREDIT: r"insufficient[_ ](quota|balance|credits)|credit.balance|(spend|usage)_limit_exceeded",
    Cause.OVERFLOW: r"context.(length|window|size)|prompt is too long|maximum (prompt length|number of tokens allowed)",
    Cause.FILTERED: r"content_filter|content_policy|invalid_prompt|moderation",
    Cause.BAD_IMAGE: r"(invalid|unsupported|process|decode|load).image\b|invalid_image|image_parse|image exceeds",
    Cause.BLIND: r"image.input|image_url|input_image|support (images?|vision)|multi-?modal|content must be a string",
    Cause.TOOLS: r"not support tools|support tool use|enable-auto-tool-choice",
    Cause.CAP: r"max_\w*tokens\W* (is too large|must be less)|above_max_value max_\w*tokens",
    Cause.GARBLED: r"tool_use_failed",
    Cause.KEY: r"invalid_api_key|valid api key|api key not valid",
    Cause.MODEL: r"model_(not_found|decommissioned)|deploymentnotfound|(invalid|unknown|valid) model\b"
    r"|\bmodel\W+\S+ (not found|does not exist|has been (deprecated|retired|shut down))",
}
STATUSES = {401: Cause.KEY, 402: Cause.CREDIT, 403: Cause.KEY, 413: Cause.OVERFLOW}
STATUSES |= dict.fromkeys((404, 405, 410, 501), Cause.ADDRESS) | dict.fromkeys((408, 409, 429), Cause.BUSY)


class Failure(Exception):
    """One attempt failed. This never leaves the package: `explain` makes the error that does."""

    def __init__(self, cause: Cause, *, words: str = "", detail: str = "", retry_after: float = 0) -> None:
        super().__init__(cause.name)
        self.cause, self.words, self.detail, self.retry_after = cause, words, detail, retry_after

    def explain(self, provider: str, model: str) -> ProviderError:
        cause = Cause.RETIRED if self.cause is Cause.MODEL and RETIRING.match(model) else self.cause
        fault, text = cause.value
        message = _(text, provider=provider, model=model, successor=DEFAULT_MODEL, detail=self.detail)
        return ProviderError(message, fault, FailedCall(provider, model, None, ""))


def diagnose(body: Any, status: int = 0, retry_after: str = "") -> Failure:
    """From an error's body. One that arrives inside a stream has no status, but may carry one as its code."""
    error = _unwrapped(body)
    code, param = error.get("code"), error.get("param")
    status = status or (code if isinstance(code, int) else 0)
    parts = (error.get("type"), code, param, _message(error))
    words = " ".join(str(part) for part in parts if part)[:MAX_ERROR_CHARACTERS].lower()
    names = [name for name in (code, param) if isinstance(name, str) and re.fullmatch(r"[a-z_.]{1,40}", name)]
    detail = ", ".join([f"HTTP {status or 200}", *names])
    seconds = float(retry_after) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after) else 0
    return Failure(_cause(status, words), words=words, detail=detail, retry_after=seconds)


def _unwrapped(body: Any) -> dict[str, Any]:
    body = body[0] if isinstance(body, list) and body else body  # Gemini sends an array
    body = body.get("error") or body if isinstance(body, dict) else body
    return body if isinstance(body, dict) else {"message": body}


def _message(error: dict[str, Any]) -> object:
    """Of a validation report, only the places and the complaints: the rest repeats the request."""
    message = error.get("message") or error.get("detail")
    message = message.get("detail") if isinstance(message, dict) else message
    if isinstance(message, list):
        return [(problem.get("loc"), problem.get("msg")) for problem in message if isinstance(problem, dict)]
    return message


def _cause(status: int, words: str) -> Cause:
    for cause, wording in WORDINGS.items():
        if re.search(wording, words):
            return cause
    if status in STATUSES:
        return STATUSES[status]
    return Cause.REFUSED if 300 <= status < 500 or (not status and "invalid_request" in words) else Cause.BUSY


class Retries:
    """Ours rather than the SDK's, which also repeats calls that cannot succeed, such as one with no credit."""

    def __init__(self) -> None:
        self._delays = iter(RETRY_SECONDS)

    async def wait(self, failure: Failure) -> bool:
        """Whether to try again, after the pause that is due."""
        if failure.cause not in PASSING or failure.retry_after > MAX_RETRY_AFTER:
            return False
        if (delay := next(self._delays, None)) is None:
            return False
        await asyncio.sleep(max(failure.retry_after, delay * random.uniform(0.5, 1)))
        return True
