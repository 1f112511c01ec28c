"""Reads userData as it is typed in the terminal."""

from typing import Any

from pydantic import RootModel

from parlour.config.loading import parse
from parlour.errors import InputError, SetupError
from parlour.messages import Json


def read_user_data(typed: str) -> Json:
    """KEY=VALUE, whose value is always text, or a JSON object."""
    typed = typed.strip()
    if typed.startswith("{"):
        try:
            return dict(parse(RootModel[Any], typed, "userData").root)
        except SetupError as error:
            raise InputError(str(error)) from None
    key, equals, value = typed.partition("=")
    if not (equals and key.strip()):
        raise InputError('Give userData as KEY=VALUE, or as a JSON object such as {"order": 7}.')
    return {key.strip(): value.strip()}
