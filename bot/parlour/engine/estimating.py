"""Estimates a text's tokens for the bill, which must not come out too low.

Four bytes make about one token of prose. Numbers, base64, code and East Asian text are much denser. Tokenizers split
where the kind of character changes, so this counts those places, with byte operations that are fast on long texts.
"""

import string

from parlour.messages import FRAMING_TOKENS, IMAGE_TOKENS, estimate_tokens
from parlour.providers import Request

LOWER, UPPER, DIGIT, SIGN, SPACE, OTHER = b"aA0. ?"
THREE_BYTES, FOUR_BYTES = b"34"


def _kind(byte: int) -> int:
    if byte >= 0xF0:
        return FOUR_BYTES  # the first byte of an emoji or a rare ideograph
    if byte >= 0xE0:
        return THREE_BYTES  # the first byte of most Asian characters
    if byte >= 0x80:
        return OTHER
    kinds = {string.ascii_lowercase: LOWER, string.ascii_uppercase: UPPER, string.digits: DIGIT, " ": SPACE}
    return next((kind for characters, kind in kinds.items() if chr(byte) in characters), SIGN)


KINDS = bytes(map(_kind, range(256)))
TOKENS_PER_PATTERN = {
    b"a": 0.22,
    b"A": 0.6,
    b"0": 1.0,  # many models give each digit a token
    b".": 0.9,
    b"?": 0.2,
    b"3": 0.8,
    b"4": 2.0,
    b"aA": 1.2,
    b"0a": 0.9,
    b" 0": 1.0,
}


def billable_tokens(text: str) -> int:
    """About what the less thrifty tokenizers make of the text."""
    kinds = text.encode(errors="replace").translate(KINDS)
    counted = sum(kinds.count(pattern) * tokens for pattern, tokens in TOKENS_PER_PATTERN.items())
    return max(round(counted), estimate_tokens(text))


def tokens_of_request(request: Request, window_estimate: int) -> int:
    """The input of a request. It is never below the window's estimate, which earlier replies have corrected."""
    texts = [request.instructions]
    tools = window_estimate - estimate_tokens(request.instructions)  # what remains once the messages are taken off
    fixed = 0
    for message in request.messages:
        texts.append(message.content)
        texts += [call.arguments for call in message.calls]
        tools -= message.tokens
        fixed += FRAMING_TOKENS + IMAGE_TOKENS * len(message.images)
    return max(window_estimate, billable_tokens("".join(texts)) + fixed + max(tools, 0))
