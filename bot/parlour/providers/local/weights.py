"""Gets a GGUF file from a Hugging Face repository, into the hub's own cache."""

import re
from contextlib import suppress
from pathlib import Path

import httpx2
import huggingface_hub as hub

from parlour.errors import SetupError

QUANTS = ("Q4_K_M", "Q8_0", "")  # in order of preference, when none is named
SHARD = re.compile(r"-\d{5}-of-(?P<total>\d{5})\.gguf$")
CONVERTIBLE = re.compile(r"HuggingFaceTB/SmolLM2-(135M|360M|1\.7B)-Instruct")


def fetch(model: str) -> Path:
    """`model` is `owner/repo`, with `:QUANT` or `:file.gguf` after it to choose among its files."""
    repository, _colon, wanted = model.partition(":")
    hub.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        if CONVERTIBLE.fullmatch(model):
            return _converted(repository)
        return _cached(repository, wanted) or _downloaded(repository, wanted)
    except (OSError, ValueError, httpx2.HTTPError) as error:
        raise SetupError(
            f"It could not be downloaded from Hugging Face ({type(error).__name__}). Check its name, the network and "
            "the free disk space. A gated repository needs HF_TOKEN."
        ) from None


def choose(files: list[str], wanted: str) -> list[str]:
    """The file to load, followed by its other shards."""
    models = sorted(name for name in files if name.endswith(".gguf") and "mmproj" not in name)
    for quant in [wanted] if wanted else QUANTS:
        pattern = re.compile(rf"(^|[-_./]){re.escape(quant)}($|[-./])" if quant else "", re.IGNORECASE)
        if first := next(filter(pattern.search, models), None):
            return [name for name in models if SHARD.sub("", name) == SHARD.sub("", first)]
    if models:
        raise SetupError(f'No file of the repository matches "{wanted}". It has {", ".join(models[:20])}.')
    raise SetupError('The repository has no GGUF file. Look for one whose name ends in "-GGUF".')


def _cached(repository: str, wanted: str) -> Path | None:
    """A model that was fetched whole before starts without the network."""
    with suppress(OSError, SetupError):
        folder = Path(hub.snapshot_download(repository, allow_patterns=[], local_files_only=True))
        files = choose([path.relative_to(folder).as_posix() for path in folder.rglob("*.gguf")], wanted)
        if not (shard := SHARD.search(files[0])) or len(files) == int(shard["total"]):
            return folder / files[0]
    return None


def _downloaded(repository: str, wanted: str) -> Path:
    paths = [hub.hf_hub_download(repository, name) for name in choose(hub.list_repo_files(repository), wanted)]
    return Path(paths[0])


def _converted(repository: str) -> Path:
    """The demo's model is published as safetensors, so it is converted, once."""
    path = hub.cached_assets_path("parlour", repository) / "Q8_0.gguf"
    if not path.exists():
        from parlour.providers.local.conversion import SOURCES, convert

        downloaded = [hub.hf_hub_download(repository, name) for name in SOURCES]
        convert(Path(downloaded[0]).parent, path)
    return path
