"""Tells start.py which command to run and which extras to install first, one on each line."""

import os
import sys
from contextlib import suppress

from parlour.config import Config, load_config, load_environment
from parlour.errors import SetupError


def needs(command: str | None) -> list[str]:
    extras: list[str] = []
    with suppress(SetupError):  # the command will explain it
        load_environment()
        extras = _extras(load_config(required=False))
    if not command:
        command = "run" if os.environ.get("DISCORD_TOKEN", "").strip() else "demo"
    if command == "demo":
        extras.append("demo")
    return [command, *extras]


def _extras(config: Config) -> list[str]:
    embeddings = config.file.embeddings
    is_used = {
        "local": any("local" in (agent.provider, agent.fallback_provider) for agent in config.agents_that_must_run),
        "embeddings": embeddings and embeddings.provider == "local",
        "mcp": config.file.mcp_servers,
        "metrics": config.file.monitoring,
        "postgres": config.database_url.startswith("postgres"),
    }
    return [extra for extra, used in is_used.items() if used]


if __name__ == "__main__":
    print(*needs(next(iter(sys.argv[1:]), None)), sep="\n")
