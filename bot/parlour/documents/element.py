"""The type of an element of HTML or XML."""

from typing import Any

Element = Any  # lxml has no type hints
