"""Finds, in the words of a refusal, another way to say the same request."""

import re

from parlour.messages import Json
from parlour.providers.faults.failures import Cause, Failure
from parlour.providers.learning.quirks import EFFORTS, Lesson, Quirks, Topic, effort_subject
from parlour.providers.request import Request

CAP_NAMES = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
THOUGHT_FIELDS = ("reasoning_content", "reasoning_details", "reasoning")
# `store` and the limits are missing on purpose: no request goes without them.
OPTIONAL_FIELDS = ("stream_options", "safety_identifier", "tool_choice", "stop", "metadata")
SMALLEST_CAP = 256

# Parts of a request that are no single field.
IMAGES = "images"
TOOLS = "tools"
SYSTEM_ROLE = "the system role"
DEVELOPER_ROLE = "the developer role"
CACHE_POINTS = "cache points"
EARLIER_THOUGHTS = "the reasoning of earlier turns"
MOVED_THOUGHTS = "its earlier reasoning once the messages before it have changed"
ADAPTIVE_THINKING = "adaptive thinking"
ALL_THOUGHTS = "its own reasoning"

REFUSAL = re.compile(
    r"support|unknown|unrecogni|unexpected|extra|permitted|allowed|invalid[ :'\"]|deprecated|must be|range|cannot|only"
)
STALE_THOUGHT = re.compile(
    r"encrypted.content|type 'reasoning'|thinking\W.{0,30}(signature|block)|(invalid|corrupted) .{0,20}signature"
)
NO_SYSTEM_ROLE = re.compile(
    r"not support .?system|system (role|messages?|prompts?) (is |are )?not (support|allow)|instruction is not enabled"
)
MOST_OUTPUT = re.compile(r"(?:at most|less than or equal to|\d >|is \[1,|value <=) `?(\d{1,9})")
STORE_REFUSED = re.compile(
    r"""(unknown|unrecogni|unsupported).{0,40}[ '"`]store\b|['"`]store\W.{0,30}(extra|support)"""
)


def lessons_from(failure: Failure, request: Request, body: Json, quirks: Quirks) -> list[Lesson]:
    """What to try after `body` was refused. Empty when the words suggest nothing."""
    words = failure.words.lower()
    if failure.cause is Cause.TOOLS:
        return [Lesson(Topic.REFUSES, TOOLS)]
    if failure.cause is Cause.CAP:
        found = MOST_OUTPUT.search(words)
        if found and int(found[1]) >= SMALLEST_CAP:
            return [Lesson(Topic.MOST_OUTPUT, value=int(found[1]))]
    if failure.cause is not Cause.REFUSED:
        return []
    if lesson := _about_messages(words, quirks):
        return [lesson]
    if REFUSAL.search(words):
        return _about_fields(words, request, body, quirks)
    return []


def is_about_one_conversation(lesson: Lesson) -> bool:
    """A stale signature says nothing about the model, so no other call may act on it."""
    return lesson.subject in (EARLIER_THOUGHTS, ALL_THOUGHTS)


def refuses_store(failure: Failure, body: Json) -> bool:
    return failure.cause is Cause.REFUSED and "store" in body and bool(STORE_REFUSED.search(failure.words.lower()))


def _about_messages(words: str, quirks: Quirks) -> Lesson | None:
    if "thought_signature" in words and not quirks.demands("thought_signature"):
        return Lesson(Topic.DEMANDS, "thought_signature")
    if "reasoning_content" in words and re.search(r"passed back|missing", words):
        return Lesson(Topic.DEMANDS, "reasoning_content")
    if "bound to a different conversation" in words and not quirks.refuses(MOVED_THOUGHTS):
        return Lesson(Topic.REFUSES, MOVED_THOUGHTS)
    if re.search(r"adaptive thinking is not supported|tag 'adaptive'", words):
        return Lesson(Topic.REFUSES, ADAPTIVE_THINKING)
    if STALE_THOUGHT.search(words):
        if quirks.refuses(EARLIER_THOUGHTS):
            return Lesson(Topic.REFUSES, ALL_THOUGHTS)
        return Lesson(Topic.REFUSES, EARLIER_THOUGHTS)
    if "not support 'developer'" in words:
        return Lesson(Topic.REFUSES, DEVELOPER_ROLE)
    if NO_SYSTEM_ROLE.search(words):
        return Lesson(Topic.REFUSES, SYSTEM_ROLE)
    if "cache_control" in words:
        return Lesson(Topic.REFUSES, CACHE_POINTS)
    return None


def _about_fields(words: str, request: Request, body: Json, quirks: Quirks) -> list[Lesson]:
    named = set(re.findall(r"\w+", words))
    sent = named & body.keys()
    for name in ("top_p", "temperature"):  # where only one of the two is allowed, the temperature stays
        if name in sent:
            return [Lesson(Topic.REFUSES, quirks.sampling_subject(name, request))]
    for name, other_name in CAP_NAMES.items():
        if name in sent:
            return [Lesson(Topic.CAP_NAME, value=other_name)]
    if optional := sent.intersection(OPTIONAL_FIELDS):
        return [Lesson(Topic.REFUSES, name) for name in sorted(optional)]
    effort = quirks.effort(request)
    if re.search(r"effort|support thinking", words) or sent & {"reasoning", "thinking"} or f"'{effort}'" in words:
        return [Lesson(Topic.EFFORT, effort_subject(request), _other_effort(effort, words))]
    return [Lesson(Topic.REFUSES, name) for name in THOUGHT_FIELDS if name in named]


def _other_effort(refused: str | None, words: str) -> str | None:
    """The nearest of those that the refusal offers, or None to send no effort at all."""
    named = re.findall(r"['`\"](\w+)['`\"]", words) + re.findall(r"\w+", words.partition("supported levels")[2])
    offered = [effort for effort in EFFORTS if effort != refused and effort in named]
    rank = EFFORTS.index(refused) if refused in EFFORTS else 0
    return min(offered, key=lambda effort: abs(EFFORTS.index(effort) - rank), default=None)
