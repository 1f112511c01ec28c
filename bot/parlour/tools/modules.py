"""Loads the operator's `toolModules`."""

import sys
import traceback
import zlib
from pathlib import Path
from types import ModuleType

from parlour.config import read_text
from parlour.errors import SetupError
from parlour.tools.definition import Tool


def load_tools(path: Path) -> list[Tool]:
    """Runs the file again each time, so that a reload sees edits. Returns its tools."""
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
    return tools


def _failed_line(path: Path, error: BaseException) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
    return f"{path}, line {lines[-1]}," if lines else str(path)
