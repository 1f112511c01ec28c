"""What Discord refuses, whom it pings and how it limits request rates."""

import re
import time
from dataclasses import dataclass

from .messages import components_in, embed_texts
from .world import Json

GLOBAL_PER_SECOND = 50  # documented; interaction routes are exempt
WRITES_PER_CHANNEL = (5, 5.0)  # (requests, seconds): widely observed, not documented
WRITES_PER_WEBHOOK = (5, 2.0)  # widely observed, not documented
OTHER_PER_ROUTE = (5, 1.0)
REQUEST_BYTES = 25 << 20
USER_INSTALL_FOLLOW_UPS = 5
TOKEN_SECONDS = 15 * 60
COMPONENTS_V2 = 1 << 15


class Refused(Exception):
    """The bot broke a rule that it could have known: a violation."""

    def __init__(self, status: int, code: int, reason: str) -> None:
        self.status, self.code, self.reason = status, code, reason


class Unavailable(Refused):
    """Something is gone, shut or forbidden, which is no fault of the bot's."""


def refusal(body: Json) -> str | None:
    """Why Discord would reject this message, modal or autocomplete answer, if it would."""
    components = components_in(body.get("components"))
    embeds = body.get("embeds") or []
    choices = body.get("choices", [])
    options = [option for c in components for option in c.get("options", [])]
    custom_ids = [c["custom_id"] for c in components if "custom_id" in c]
    labels = [c for c in components if c["type"] == 18]
    fields = [field for e in embeds for field in e.get("fields", [])]
    top_level = body.get("components") or []
    broken = {
        "over 5 rows": not (body.get("flags") or 0) & COMPONENTS_V2 and len(top_level) > 5,
        "modal without components": "title" in body and not top_level,
        "text input placeholder over 100": any(
            c["type"] == 4 and len(c.get("placeholder") or "") > 100 for c in components
        ),
        "select placeholder over 150": any(len(c.get("placeholder") or "") > 150 for c in components),
        "embed title over 256": any(len(e.get("title") or "") > 256 for e in embeds),
        "embed footer over 2048": any(len(e.get("footer", {}).get("text", "")) > 2048 for e in embeds),
        "over 25 embed fields": any(len(e.get("fields", [])) > 25 for e in embeds),
        "embed field over 256 or 1024": any(len(f["name"]) > 256 or len(f["value"]) > 1024 for f in fields),
        "over 10 embeds": len(embeds) > 10,
        "repeated custom_id": len(set(custom_ids)) < len(custom_ids),
        "button label over 80": any(c["type"] == 2 and len(c.get("label") or "") > 80 for c in components),
        "row of over 5": any(c["type"] == 1 and len(c["components"]) > 5 for c in components),
        "modal title over 45": len(body.get("title", "")) > 45,
        "modal label over 45": any(c["type"] in (4, 18) and len(c.get("label") or "") > 45 for c in components),
        "description over 100": any(len(c.get("description") or "") > 100 for c in labels + options),
        "value over 100": any(len(str(c["value"])) > 100 for c in options + choices),
        "content over 2000": len(body.get("content") or "") > 2000,
        "embed description over 4096": any(len(e.get("description") or "") > 4096 for e in embeds),
        "embeds over 6000": sum(len(text) for e in embeds for text in embed_texts(e)) > 6000,
        "text components over 4000": sum(len(c["content"]) for c in components if c["type"] == 10) > 4000,
        "over 40 components": len(components) > 40,
        "custom_id over 100": any(len(c.get("custom_id", "")) > 100 for c in components),
        "text input over 4000": any(len(c.get("value") or "") > 4000 for c in components),
        "select without 1-25 options": any(
            c["type"] == 3 and not 0 < len(c.get("options", [])) <= 25 for c in components
        ),
        "option label not 1-100": any(not 0 < len(o["label"]) <= 100 for o in options),
        "over 25 choices": len(choices) > 25,
        "choice name not 1-100": any(not 0 < len(c["name"]) <= 100 for c in choices),
    }
    return next((reason for reason, is_broken in broken.items() if is_broken), None)


def pings(body: Json) -> list[str]:
    """The mentions in this request that Discord would treat as live."""
    text = (body.get("content") or "") + "".join(c.get("content", "") for c in components_in(body.get("components")))
    allowed = body.get("allowed_mentions") or {"parse": ["everyone", "roles", "users"]}
    patterns = {"everyone": r"@everyone|@here", "roles": r"<@&\d+>", "users": r"<@!?\d+>"}
    listed = [f"<@{id_}>" for id_ in allowed.get("users", [])] + [f"<@&{id_}>" for id_ in allowed.get("roles", [])]
    parsed = [hit for kind in allowed.get("parse", []) for hit in re.findall(patterns[kind], text)]
    return parsed + [mention for mention in listed if mention in text]


@dataclass
class Bucket:
    limit: int
    seconds: float
    used: int = 0
    resets_at: float = 0.0

    def take(self) -> bool:
        if time.monotonic() >= self.resets_at:
            self.used, self.resets_at = 0, time.monotonic() + self.seconds
        self.used += 1
        return self.used <= self.limit

    @property
    def wait(self) -> float:
        return round(max(self.resets_at - time.monotonic(), 0.001), 3)

    def headers(self, name: str) -> dict[str, str]:
        return {
            "X-RateLimit-Bucket": name,
            "X-RateLimit-Limit": str(self.limit),
            "X-RateLimit-Remaining": str(max(self.limit - self.used, 0)),
            "X-RateLimit-Reset-After": str(self.wait),
            "X-RateLimit-Reset": str(time.time() + self.wait),
        }
