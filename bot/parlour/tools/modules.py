"""Loads the operator's `toolModules`."""

import sys
import traceback
import zlib
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

from parlour.config import read_text
from parlour.errors import SetupError
from parlour.tools.definition import Tool


def load_tools(path: Path, listed: Collection[Path]) -> list[Tool]:
    """Runs the file again each time, so that a reload sees edits.

    Returns its tools, without those that it only imports from another of the `listed` files.
    """
    source = read_text(path)
    module = ModuleType(f"parlour_tools_{zlib.crc32(bytes(path)):x}")  # its own name might shadow a real package
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look a class's module up
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # like a script, it can import its neighbours
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise SetupError(f"{_failed_line(path, error)} failed to load: {type(error).__name__}: {error}") from None
    tools = [value for value in vars(module).values() if isinstance(value, Tool)]
    if not tools:
        raise SetupError(f"{path} has no tools. Mark a function with @tool.")
    others = {other.resolve() for other in listed if other != path}
    return [each for each in tools if _imported_from(each) not in others]


def _imported_from(tool: Tool) -> Path | None:
    """The file that defines the tool's function, if the tool stands there too."""
    names = getattr(sys.modules.get(tool.__module__), "__dict__", {})
    if names.get("__file__") and any(value is tool for value in names.values()):
        return Path(names["__file__"]).resolve()
    return None


def _failed_line(path: Path, error: BaseException) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
    return f"{path}, line {lines[-1]}," if lines else str(path)
