"""The files that a new bot starts from."""

import os
from pathlib import Path

from parlour.errors import SetupError

PACKAGE = Path(__file__).parents[1]


def folder() -> Path:
    """A wheel holds a copy of them. An editable install does not, and uses those at the top of its checkout."""
    packaged = PACKAGE / "starter"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def files() -> dict[Path, Path]:
    """Each file to write, relative to the bot's folder, with its source."""
    return {Path("config.json"): folder() / "config.json", Path(".env"): folder() / ".env.example", **prompts()}


def prompts() -> dict[Path, Path]:
    """The prompt files alone."""
    return {path.relative_to(folder()): path for path in sorted((folder() / "agents").glob("*.txt"))}


def copy(source: Path, target: Path) -> bool:
    """False, with nothing changed, if the target exists."""
    if os.path.lexists(target):
        return False
    try:
        content = source.read_bytes()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(mode=0o600 if target.name == ".env" else 0o666, exist_ok=False)
        target.write_bytes(content)
    except OSError as error:
        raise SetupError(f"{target.absolute()} cannot be written: {error.strerror}. Try another folder.") from None
    return True
