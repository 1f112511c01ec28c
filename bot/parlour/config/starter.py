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
    top = folder()
    prompts = {path.relative_to(top): path for path in sorted((top / "agents").glob("*.txt"))}
    return {Path("config.json"): top / "config.json", Path(".env"): top / ".env.example", **prompts}


def copy(source: Path, target: Path) -> bool:
    """False, with nothing changed, if the target exists."""
    if os.path.lexists(target):
        return False
    try:
        content = source.read_bytes()
        target.parent.mkdir(exist_ok=True)
        target.touch(mode=0o600 if target.name == ".env" else 0o666, exist_ok=False)
        target.write_bytes(content)
    except OSError as error:
        raise SetupError(f"{target.absolute()} cannot be written: {error.strerror}. Try another folder.") from None
    return True
