"""The provider `local`: starts and stops llama.cpp's server, which runs in a process of its own."""

import asyncio
import re
import secrets
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import orjson

from parlour.config import ProviderSettings, read_text
from parlour.errors import SetupError

DEMO_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
EXTRA = ("xllamacpp", "huggingface_hub", "gguf")
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.gguf)(:[\w./-]+)?", re.IGNORECASE)


def require(folder: Path, settings: ProviderSettings, models: Iterable[str]) -> None:
    """Raises SetupError for whatever can be seen to be wrong without starting a server."""
    if not all(map(find_spec, EXTRA)):
        raise SetupError('The provider "local" needs an extra. In Parlour\'s folder, run: pip install ".[local]"')
    _template(folder, settings)
    for model in models:
        _source(folder, model)


def _source(folder: Path, model: str) -> dict[str, str]:
    path = folder / Path(model.replace("\\", "/")).expanduser()
    if path.is_file():
        return {"path": str(path)}
    if REPOSITORY.fullmatch(model):
        return {"repository": model}
    raise SetupError(
        f'The local model {path} does not exist. Set "model" to a GGUF file, or to a Hugging Face repository such as '
        f'"{DEMO_MODEL}".'
    )


def _template(folder: Path, settings: ProviderSettings) -> str:
    return read_text(folder / settings.chat_template) if settings.chat_template else ""


class LocalServer:
    """The process that serves one local model."""

    def __init__(self) -> None:
        self.url = ""
        self.key = secrets.token_urlsafe(32)
        self._process: asyncio.subprocess.Process | None = None

    @property
    def running(self) -> bool:
        return bool(self.url and self._process and self._process.returncode is None)

    async def start(self, folder: Path, settings: ProviderSettings, model: str) -> None:
        """Returns once the model is downloaded and loaded."""
        require(folder, settings, [model])
        order = {"key": self.key, "context": settings.context_tokens, "template": _template(folder, settings)}
        pipe = asyncio.subprocess.PIPE
        # In a session of its own, so that the Ctrl-C that stops an answer does not stop the server.
        self._process = process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", f"{__package__}.llama", stdin=pipe, stdout=pipe, start_new_session=True
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(orjson.dumps(order | _source(folder, model)) + b"\n")  # not argv, which others can read
            answer = orjson.loads(await process.stdout.readline() or b"{}")
            if "url" not in answer:
                unloadable = "Check that it is a whole GGUF file, that it fits in memory, and any chatTemplate."
                raise SetupError(f'The local model "{model}" did not start. {answer.get("error", unloadable)}')
            self.url = answer["url"]
        finally:
            if not self.url:
                await self.stop()

    async def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()  # it holds nothing worth saving
            await self._process.communicate(b"")
