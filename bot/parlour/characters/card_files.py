"""Finds the character card in a PNG or JSON file. It reads the formats V1, V2 and V3."""

import base64
import binascii
import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from parlour.config.loading import first_problem
from parlour.errors import InputError
from parlour.i18n import _
from parlour.text import decode_text

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
OTHER_PICTURES = (b"\xff\xd8\xff", b"GIF8", b"RIFF")
ZIP_SIGNATURE = b"PK\x03\x04"
CHUNKS = ("ccv3", "chara")  # a V3 card may carry a V2 copy of itself
CARD_KEYS = {"spec", "first_mes", "mes_example", "personality"}  # an exported agent has none of these
MAX_LORE_ENTRIES = 5000


def _as_list(value: Any) -> Any:
    """Editors also write a list as an object with numbered keys, and keywords as one text."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, str):
        return [value] if value else []
    return [item for item in value if item is not None] if isinstance(value, list) else value


Texts = Annotated[list[str], BeforeValidator(_as_list)]


class Lenient(BaseModel):
    """Many programs write cards. Unknown keys are ignored, as the formats ask, and null counts as missing."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key.strip().lower(): value for key, value in data.items() if value is not None}


class LoreEntry(Lenient):
    """One entry of a lorebook."""

    keys: Texts = []
    secondary_keys: Texts = []
    content: str = ""
    name: str = ""
    comment: str = ""
    enabled: bool = True
    constant: bool = False
    """Whether the model is always to be told it."""


class Lorebook(Lenient):
    """What a character knows of its world."""

    entries: Annotated[list[LoreEntry], BeforeValidator(_as_list)] = Field([], max_length=MAX_LORE_ENTRIES)


class Asset(Lenient):
    """A picture or another file that a V3 card names."""

    type: str = ""
    uri: str = ""
    name: str = ""


class Card(Lenient):
    """The fields of a character card that Parlour uses, or names as left out."""

    name: str = ""
    nickname: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    mes_example: str = ""
    system_prompt: str = ""
    post_history_instructions: str = ""
    creator_notes: str = ""
    alternate_greetings: Texts = []
    group_only_greetings: Texts = []
    tags: Texts = []
    character_book: Lorebook | None = None
    assets: list[Asset] = []
    avatar: str = ""
    extensions: Any = None


def find_card(data: bytes) -> Card | None:
    """None for a file that is not meant as a card. Run it in a worker process, since it decodes pictures."""
    if data.startswith(PNG_SIGNATURE):
        return _card(_json_in_png(data))
    if data.startswith(OTHER_PICTURES):
        raise _no_card_in_picture()
    if data.startswith(ZIP_SIGNATURE):
        raise InputError(_("That is an archive, such as a CHARX card. Export the card as PNG or JSON."))
    try:
        values = _parsed(data)
    except (ValueError, InputError):
        return None
    if isinstance(values, dict) and not CARD_KEYS.isdisjoint(key.strip().lower() for key in values):
        return _card(values)
    return None


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(decode_text(data), strict=False)  # editors leave line breaks inside texts
    except RecursionError:
        raise InputError(_("It is nested too deeply.")) from None


def _json_in_png(data: bytes) -> Any:
    from parlour.documents.images import png_texts

    texts = {keyword.lower(): text for keyword, text in png_texts(data).items()}
    encoded = [texts[keyword] for keyword in CHUNKS if keyword in texts]
    if not encoded:
        raise _no_card_in_picture()
    for text in encoded:
        try:
            return _parsed(base64.b64decode(text + "=="))  # some editors leave the padding out
        except (binascii.Error, ValueError):
            continue
    raise InputError(_("The character card in that picture is damaged."))


def _no_card_in_picture() -> InputError:
    return InputError(
        _("That picture holds no character card. Copying or converting a picture removes it, so use the original PNG.")
    )


def _card(values: Any) -> Card:
    """V1 has its fields at the top. The later formats have them under `data`."""
    if isinstance(values, dict):
        inner = next((value for key, value in values.items() if key.strip().lower() == "data"), None)
        if isinstance(inner, dict):
            values = {"avatar": values.get("avatar")} | inner
    try:
        card = Card.model_validate(values)
    except ValidationError as error:
        raise InputError(_("That character card is damaged. {reason}", reason=first_problem(error)[:200])) from None
    if not card.name:
        raise InputError(_("That character card has no name."))
    return card
