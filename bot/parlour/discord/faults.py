"""The ways in which a request to Discord can fail."""

import aiohttp
import discord

FAULTS = (discord.HTTPException, discord.RateLimited, aiohttp.ClientError, OSError)


def is_rate_limit(error: BaseException) -> bool:
    return isinstance(error, discord.RateLimited) or (isinstance(error, discord.HTTPException) and error.status == 429)


def is_refusal(error: BaseException) -> bool:
    """Whether the same request would fail again."""
    return isinstance(error, discord.HTTPException) and 400 <= error.status < 500


def describe(error: BaseException) -> str:
    """For the log. Discord's own words may quote a message."""
    if isinstance(error, discord.HTTPException):
        return f"status {error.status}, code {error.code}"
    return type(error).__name__
