"""Transcribes a recording, and charges for it by its length."""

import asyncio
import io

from parlour.messages import File
from parlour.providers import Providers
from parlour.usage import Meter, Usage, flat_rate

FEWEST_BYTES_PER_SECOND = 2000  # 16 kbit/s, which is half of what a voice message takes
MOST_BYTES_PER_SECOND = 192_000  # uncompressed stereo at 48 kHz


async def transcribe(providers: Providers, meter: Meter, provider: str, audio: File) -> str:
    """The words of the recording. Raises RefusedError if it does not fit a budget, or ProviderError."""
    usage = Usage(extra_calls=1, audio_seconds=await asyncio.to_thread(seconds_of, audio))
    async with flat_rate(meter, provider, providers.transcription_model(provider) or "", usage) as charge:
        return await providers.transcribe(provider, audio, charge)


def seconds_of(audio: File) -> float:
    """The length that the file states. Without one, the longest that is likely for its size."""
    from tinytag import TinyTag, TinyTagException

    size = len(audio.data)
    try:
        stated = TinyTag.get(file_obj=io.BytesIO(audio.data), tags=False).duration
    except TinyTagException:
        stated = None
    if not stated:
        return size / FEWEST_BYTES_PER_SECOND
    return max(stated, size / MOST_BYTES_PER_SECOND)
