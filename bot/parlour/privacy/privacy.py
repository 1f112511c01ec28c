"""What a member may know about their data, and its deletion. None of it depends on their being admitted."""

import asyncio
from dataclasses import dataclass

from parlour.app.service import Service
from parlour.config import Config
from parlour.conversations.turns.queue import Asking
from parlour.i18n import _
from parlour.policy.caller import Caller
from parlour.providers.endpoints import resolve

SCRUB_SECONDS = 10  # how long the member is kept waiting for it


@dataclass(frozen=True, slots=True)
class Terms:
    providers: list[str]
    retention_days: int | None
    server_retention_days: int | None
    """Where the caller's server keeps conversations for less time than the operator does."""
    contact: str
    policy_url: str | None


async def terms(service: Service, caller: Caller) -> Terms:
    config, privacy = service.config, service.config.file.privacy
    users = [*config.agents.values(), config.file.defaults, config.file.embeddings]  # servers' agents use the defaults
    providers = dict.fromkeys(_recipient(config, user.provider) for user in users if user)
    here = (await service.servers.get(caller.guild_id)).settings.retention_days if caller.guild_id else None
    is_shorter = here and here < (privacy.retention_days or here + 1)
    contact = privacy.contact or f"<@{next(iter(service.platform.operator_ids))}>"
    return Terms(list(providers), privacy.retention_days, here if is_shorter else None, contact, privacy.policy_url)


def _recipient(config: Config, provider: str) -> str:
    """Goes by the address, since a provider called "openai" may be anyone's. A bare IP address stays private."""
    endpoint = resolve(config, {}, provider)
    if endpoint.is_local:
        return _("a model on the bot's own machine")
    if endpoint.is_official:
        return "OpenAI" if endpoint.on_openai else "Microsoft (Azure OpenAI)"
    domain, _dot, top_level = endpoint.host.rpartition(".")
    if domain and top_level.isalpha():
        return f"{provider} ({endpoint.host})"
    return _("{provider} (at an address that the operator has set)", provider=provider)


async def delete(service: Service, asking: Asking, user_id: int) -> bool:
    """Whether the files are clean of it too. If not, they will be soon."""
    async with asking.suspended(user_id):
        await service.eraser.delete_member(user_id, service.runtime.user_files)
    scrubbing = service.tasks.start(service.eraser.scrub(thorough=True))
    done, _pending = await asyncio.wait([scrubbing], timeout=SCRUB_SECONDS)
    return bool(done) and not scrubbing.exception()
