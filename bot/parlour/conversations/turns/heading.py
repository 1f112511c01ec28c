"""The line that tells the model when a question was asked, and by whom."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from parlour.config import Agent
from parlour.providers import Providers
from parlour.storage import Connection
from parlour.storage.memory import memory_settings


def is_scenario(agent: Agent, providers: Providers) -> bool:
    """Whether the agent plays a scene, which the real time and place would only disturb."""
    return bool(agent.chat_description or agent.agentname or agent.username) or providers.takes_script(agent)


def quoted(text: str) -> str:
    """Marks other people's text. Nothing in it can close the quotes or start a new line."""
    return json.dumps("\n".join(text.splitlines()), ensure_ascii=False)


def now_for(connection: Connection, user_id: int) -> datetime:
    """In the member's time zone, if they have set one."""
    zone = memory_settings.get(connection, user_id).time_zone
    return datetime.now(ZoneInfo(zone) if zone else UTC)


def written_time(at: datetime) -> str:
    """With an offset, since the name of a zone would say where the member lives."""
    offset = at.isoformat()[-6:].removesuffix("+00:00")
    return f"{at:%A %Y-%m-%d %H:%M} UTC{offset}"


def heading(speaker: str, at: datetime) -> str:
    """A sentence, because small models copy a bracketed label or a tag into their answers."""
    return f"(For your information only: the time is {written_time(at)}, and I am {quoted(speaker)}.)"
