"""Works out why a call failed from whatever the server said, and puts that in words for a member.

A server's own words may quote the key or the conversation. So they never reach a member or the log.
"""

import re
from enum import Enum
from typing import Any

from parlour.config.agents import DEFAULT_MODEL
from parlour.errors import FailedCall, Fault, ProviderError
from parlour.i18n import N_, _
from parlour.providers.faults.error_report import read_error, without_keys

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)  # what reading JSON of the wrong shape raises
RETIRING = re.compile(r"gpt-(3|4|5(\.1)?($|-)|5\.4-nano)|o[134]($|-)|chatgpt-|(text-)?(davinci|curie|babbage|ada)")


class Cause(Enum):
    """Why an attempt failed: what can be done about it, and what the member is told."""

    UNREACHABLE = Fault.DOWN, N_("I could not reach the model. Try again in a moment.")
    STALLED = Fault.DOWN, N_("The model stopped responding. Try again.")
    CUT = Fault.DOWN, N_("The model's answer was cut off. Try again.")
    BUSY = Fault.DOWN, N_("The model is busy or out of service. Try again in a moment.")
    GARBLED = Fault.DOWN, N_("The model sent something that I could not read. Try again.")
    DAILY_QUOTA = Fault.DOWN, N_('The bot has used its daily quota at the provider "{provider}". Try again tomorrow.')
    MEMORY = (
        Fault.DOWN,
        N_('The server of "{model}" is out of memory. The bot\'s operator needs to free some or use a smaller model.'),
    )
    OVERSIZED = Fault.OTHER, N_("The model's answer was too large. Ask for less.")
    EMPTY = Fault.OVERFLOW, N_("The model sent nothing. The conversation may be too long for it: try a new one.")
    OVERFLOW = Fault.OVERFLOW, N_("That is too long for this model. Shorten it, or start a new conversation.")
    FILTERED = Fault.REJECTED, N_("The provider's content filter refused that. Try other words.")
    BLIND = Fault.REJECTED, N_("This model cannot see images. Ask without the image, or choose another agent.")
    BAD_IMAGE = Fault.REJECTED, N_("The model could not read that image. Try another one.")
    MANY_IMAGES = Fault.REJECTED, N_("That is too many images for this model. Send fewer.")
    BAD_TEXT = Fault.REJECTED, N_("That text holds a broken character. Type it again.")
    KEY = Fault.SETUP, N_('The provider "{provider}" refused the API key. The bot\'s operator needs to check it.')
    CREDIT = Fault.SETUP, N_('The provider "{provider}" is out of credit. The bot\'s operator needs to add some.')
    REGION = (
        Fault.SETUP,
        N_('The provider "{provider}" does not serve the region where the bot runs. Tell the bot\'s operator.'),
    )
    MODEL = (
        Fault.SETUP,
        N_('The provider "{provider}" has no model "{model}". The bot\'s operator needs to check the name.'),
    )
    NOT_PULLED = (
        Fault.SETUP,
        N_('Ollama has no model "{model}". The bot\'s operator needs to check the name, or run `ollama pull {model}`.'),
    )
    RETIRED = (
        Fault.SETUP,
        N_('The model "{model}" is retired. The bot\'s operator needs to change it to its successor, "{successor}".'),
    )
    ADDRESS = (
        Fault.SETUP,
        N_('The provider "{provider}" does not offer this. The bot\'s operator needs to check its address and API.'),
    )
    STORE = (
        Fault.SETUP,
        N_(
            'The provider "{provider}" refuses the field "store". The bot\'s operator needs to give this server a '
            'name of its own under "providers".'
        ),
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
        N_(
            'The provider "{provider}" refused the request ({detail}). Another agent may work. The bot\'s operator '
            "can see the provider's reason with `parlour explain`."
        ),
    )

    @property
    def fault(self) -> Fault:
        fault: Fault = self.value[0]
        return fault


# Servers agree on neither statuses nor codes, so the wording is tried first, in this order and in lower case.
WORDINGS = {
    Cause.CREDIT: (
        r"insufficient[_ ](quota|balance|credits|funds)|credit.balance|(spend|usage)_limit_exceeded|billing_error",
        r"more credits|any credits|all available credits|spending limit|api usage limits|key limit exceeded",
    ),
    Cause.DAILY_QUOTA: (r"(requests|tokens|models).?per.?day|daily (quota|limit|rate limit|usage limit)",),
    Cause.REGION: (
        r"unsupported.(country|region)|(location|region|territory) (is )?not supported",
        r"not (available|supported) in your (country|region|location)|forbidden request not allowed",
    ),
    Cause.MEMORY: (r"out of memory|more (system |gpu )?memory|(unable|failed) to allocate|insufficient.+resources",),
    Cause.OVERFLOW: (
        r"context.(length|window|size|limit)|(prompt|input) (is )?too (long|large)|too_many_prompt_tokens",
        r"maximum (prompt length|number of tokens allowed|model length)|model token limit|range of input length",
        r"reduce the length of the messages|request too large for|`inputs` tokens \+",
    ),
    Cause.FILTERED: (
        r"content.(filter|policy|management)|invalid_prompt|moderation|prohibited.content|data.?inspection.?failed",
        r"content exists risk|violates .{0,20}(guidelines|polic)|(inappropriate|sensitive) content|high risk",
        r"blocked .{0,20}safety|safety.check",
    ),
    Cause.MANY_IMAGES: (r"too many images|at most [1-9]\d* image|number of images|only supports one image",),
    Cause.BAD_IMAGE: (
        r"(invalid|unsupported|process|decode|load)( input)?.image\b|invalid_image|image_parse",
        r"image (exceeds|dimensions|is not valid|does not match|must have)",
    ),
    Cause.BLIND: (
        r"image.inputs? (is|are) not (supported|enabled)|(not|n't|that) support (image|vision|multi-?modal)",
        r"not a (multi-?modal|vision) model|image_url is only supported|unknown variant .image_url|at most 0 image",
        r"content must be a string|missing data required for image input",
    ),
    Cause.TOOLS: (
        r"(not|n't|that) support (tools\b|tool (use|call)|function call)|enable-auto-tool-choice|requires --jinja",
        r"(tool.use|(tool|function).calling|'tools'|`tools`)\W* (is|are) not (supported|enabled)",
        r"not support parameters: \[.{0,60}'tools'",
    ),
    Cause.CAP: (
        r"max_\w*tokens\W* (is too large|must be less)|above_max_value max_\w*tokens",
        r"maximum allowed number of output tokens|valid range of max_tokens",
    ),
    Cause.GARBLED: (r"tool_use_failed|output_parse_failed|error parsing tool call",),
    Cause.KEY: (
        r"invalid.api.key|(valid|incorrect|wrong) api key|api key (not valid|is invalid|expired)",
        r"authentication_error",
    ),
    Cause.MODEL: (
        r"model_(not_found|decommissioned)|deploymentnotfound|(invalid|unknown|valid).model\b|supported api model",
        r"\bmodels?(\W{1,4}\S{1,120})? (is )?(not found|(does )?not exist|no longer)",
        r"\bmodel\W{1,4}\S{1,120} has been (deprecated|retired|shut down)",
        r"not_found_error .{0,20}model:|no endpoints found for",
    ),
}
PATTERNS = {cause: re.compile("|".join(wordings)) for cause, wordings in WORDINGS.items()}
STATUSES = {
    401: Cause.KEY,
    402: Cause.CREDIT,
    403: Cause.KEY,
    404: Cause.ADDRESS,
    405: Cause.ADDRESS,
    408: Cause.BUSY,
    409: Cause.BUSY,
    410: Cause.ADDRESS,
    413: Cause.OVERFLOW,
    429: Cause.BUSY,
    451: Cause.REGION,
    498: Cause.BUSY,  # Groq has no spare capacity
    501: Cause.ADDRESS,
}


class Failure(Exception):
    """One attempt failed. This never leaves the package: `explain` makes the error that does."""

    def __init__(
        self, cause: Cause, *, words: str = "", status: int = 0, detail: str = "", retry_after: float = 0
    ) -> None:
        super().__init__(cause.name)
        self.cause = cause
        self.words = words
        self.status = status
        self.detail = detail
        self.retry_after = retry_after

    @property
    def evidence(self) -> str:
        """The part of the words that shows the cause, in lower case. Empty when only the status shows it."""
        pattern = PATTERNS.get(self.cause)
        found = pattern and pattern.search(self.words.lower())
        return found[0] if found else ""

    def explain(self, provider: str, model: str, key: str = "") -> ProviderError:
        cause = self.cause
        if cause is Cause.MODEL and provider == "ollama":
            cause = Cause.NOT_PULLED
        elif cause is Cause.MODEL and RETIRING.match(model):
            cause = Cause.RETIRED
        fault, text = cause.value
        message = _(text, provider=provider, model=model, successor=DEFAULT_MODEL, detail=self.detail)
        call = FailedCall(provider, model, self.status or None, without_keys(self.words, key))
        return ProviderError(message, fault, call)


def diagnose(body: Any, status: int = 0, retry_after: str = "") -> Failure:
    """From an error's body. An error that arrives inside a stream has no status."""
    report = read_error(body, status)
    cause = _cause(report.status, report.words.lower())
    detail = ", ".join([f"HTTP {report.status or 200}", *report.names])
    seconds = 0.0
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        seconds = float(retry_after)
    return Failure(cause, words=report.words, status=report.status, detail=detail, retry_after=seconds)


def _cause(status: int, words: str) -> Cause:
    for cause, pattern in PATTERNS.items():
        # A filter that is itself out of service has not judged the question.
        if pattern.search(words) and not (cause is Cause.FILTERED and status >= 500):
            return cause
    if status in STATUSES:
        return STATUSES[status]
    if 300 <= status < 500 or (not status and "invalid_request" in words):
        return Cause.REFUSED
    return Cause.BUSY
