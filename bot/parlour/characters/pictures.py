"""Agents' pictures. The operator's is a file or an address. An admin's is kept in the database."""

import asyncio
import base64
import binascii
import hashlib
import io
from pathlib import Path

import aiohttp
from cachetools import TTLCache

from parlour.config import Agent, Config
from parlour.config.agents import STORED_PICTURE, is_web_address
from parlour.documents.limits import check_size, in_process
from parlour.errors import InputError
from parlour.i18n import _
from parlour.storage import Database
from parlour.storage.characters import pictures
from parlour.web.fetcher import Fetcher, read_body

MAX_PICTURE_BYTES = 25 << 20
SIDE = 256  # Discord shows 40 pixels in a chat, and 80 in a profile
FETCH_SECONDS = 5  # the first answer in a channel waits for the operator's picture
CACHED_PICTURES = 16
CACHE_SECONDS = 3600


class Pictures:
    """Gives each agent's picture as a small square PNG. Every method raises InputError if there is none to be had."""

    def __init__(self, config: Config, database: Database) -> None:
        self._allowed_hosts = config.file.web.allow_hosts
        self._database = database
        self._operators: TTLCache[str, bytes] = TTLCache(CACHED_PICTURES, CACHE_SECONDS)

    async def of(self, agent: Agent) -> bytes | None:
        if not agent.avatar:
            return None
        if agent.guild_id:
            return await self._database.read(pictures.get, agent.guild_id, agent.avatar)
        picture = self._operators.get(agent.avatar)
        if picture is None:
            picture = await in_process(_portrait, await _read_operators(agent.avatar))
            self._operators[agent.avatar] = picture
        return picture

    async def keep(self, guild_id: int, image: bytes) -> str:
        """Stores an admin's picture, and returns the key that goes into the agent's definition."""
        check_size(len(image), MAX_PICTURE_BYTES)
        picture = await in_process(_portrait, image)
        key = STORED_PICTURE + digest(picture)
        await self._database.write(pictures.put, guild_id, key, picture)
        return key

    async def keep_from(self, guild_id: int, address: str) -> str:
        """Like `keep`, for a web address or a `data:` address. The bytes are kept, since addresses expire."""
        address = address.strip()
        if is_web_address(address):
            fetched = await Fetcher(self._allowed_hosts).get(address, max_bytes=MAX_PICTURE_BYTES)
            return await self.keep(guild_id, fetched.data)
        return await self.keep(guild_id, _from_data_address(address))


def digest(picture: bytes | None) -> str:
    return hashlib.sha256(picture or b"").hexdigest()[:32]


def as_data_address(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()


def _from_data_address(address: str) -> bytes:
    header, _comma, encoded = address.partition(",")
    try:
        if header.lower().startswith("data:") and header.lower().endswith(";base64"):
            return base64.b64decode(encoded)
    except (binascii.Error, ValueError):
        pass
    raise InputError(_("Give a picture's address, which starts with https://."))


async def _read_operators(source: str) -> bytes:
    """The operator is trusted, so the address may be a private one."""
    try:
        if not is_web_address(source):
            return await asyncio.to_thread(_read_file, Path(source))
        timeout = aiohttp.ClientTimeout(FETCH_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session, session.get(source) as response:
            response.raise_for_status()
            return await read_body(response, MAX_PICTURE_BYTES)
    except (OSError, aiohttp.ClientError):
        raise InputError(_("The picture could not be loaded.")) from None


def _read_file(path: Path) -> bytes:
    check_size(path.stat().st_size, MAX_PICTURE_BYTES)
    return path.read_bytes()


def _portrait(data: bytes) -> bytes:
    """Runs in a worker process. The result has no metadata, such as a photo's location or a card's text."""
    from parlour.documents.images import square

    output = io.BytesIO()
    square(data, SIDE).save(output, "PNG")
    return output.getvalue()
