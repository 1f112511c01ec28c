"""Turns a character card into an agent's settings and documents."""

import re
from dataclasses import dataclass, field

from parlour.characters.card_files import Card, LoreEntry, find_card
from parlour.config import display_names
from parlour.config.agents import MAX_FORM_TEXT, is_web_address
from parlour.config.display_names import JOINERS, is_visible
from parlour.i18n import _, ngettext
from parlour.messages import Json, paragraphs
from parlour.policy.agent_definition import MAX_NAME, bound, quoted

MAX_CONSTANT_LORE = 12_000  # characters. They are paid for with every question
NAMED_AT_MOST = 5
DEFAULT_INSTRUCTION = "You are {{char}}, in a role play with {{user}}. Stay in character, and write only your own part."
FILLED_IN = {"user", "char", "server", "channel", "date"}
# Settings of other programs' screens, which nobody would miss.
COSMETIC_EXTENSIONS = {"talkativeness", "fav", "world", "depth_prompt", "chub"}

CHARACTER_MACRO = re.compile(r"\{\{ *char *\}\}|<(?:bot|char)>", re.IGNORECASE)
USER_MACRO = re.compile(r"\{\{ *user *\}\}|<user>", re.IGNORECASE)
SILENT_MACRO = re.compile(r"\{\{ *(?:(?://|comment:|hidden_key:)[^{}]*|original|trim) *\}\}", re.IGNORECASE)
ANY_MACRO = re.compile(r"\{\{ *(\w{1,30})")
EXAMPLE_START = re.compile(r"<start>", re.IGNORECASE)
DECORATOR = re.compile(r"^@@.*\n?", re.MULTILINE)


@dataclass(slots=True)
class Character:
    """What Parlour takes from a card."""

    settings: Json = field(default_factory=dict)
    lore: str = ""
    """The lorebook, as one Markdown document."""
    picture_address: str = ""
    """For a card that is not itself a picture."""
    left_out: list[str] = field(default_factory=list)


def read_character(data: bytes) -> Character | None:
    """None for a file that is not meant as a card. Run it in a worker process."""
    card = find_card(data)
    if card is None:
        return None
    character = Character(picture_address=_picture_address(card))
    _take_name(character, card)
    constant_lore = _take_lore(character, card)
    character.settings["prompt"] = _with_placeholders(_prompt(card, constant_lore), card)
    _take_greeting(character, card)
    _take_notes(character, card)
    character.left_out += _unused(card, character)
    return character


def _take_name(character: Character, card: Card) -> None:
    kept = (each for each in card.name if is_visible(each) or each.isspace() or each in JOINERS)
    name = " ".join("".join(kept).split())
    character.settings["name"] = name.replace("`", "'")[:MAX_NAME]
    if reason := display_names.refusal(name):
        character.left_out.append(_("the display name. {reason}", reason=reason))
    else:
        character.settings["display_name"] = name


def _prompt(card: Card, constant_lore: list[str]) -> str:
    examples = [example.strip() for example in EXAMPLE_START.split(card.mes_example)]
    return paragraphs(
        re.sub(r"(?i)\{\{original\}\}", DEFAULT_INSTRUCTION, card.system_prompt) or DEFAULT_INSTRUCTION,
        card.description,
        _section("Personality", card.personality),
        _section("Scenario", card.scenario),
        _section("The world", paragraphs(*constant_lore)),
        _section("Examples of how {{char}} speaks. They did not happen", "\n\n---\n\n".join(filter(None, examples))),
        _authors_note(card),
        card.post_history_instructions,
    )


def _section(title: str, text: str) -> str:
    return text and f"## {title}\n{text}"


def _authors_note(card: Card) -> str:
    match card.extensions:
        case {"depth_prompt": {"prompt": str(note)}}:
            return note.strip()
    return ""


def _with_placeholders(text: str, card: Card, *, char: str = "{{char}}", user: str = "{{user}}") -> str:
    """Cards have several spellings of each placeholder."""
    text = SILENT_MACRO.sub("", text.replace("\r\n", "\n"))
    text = CHARACTER_MACRO.sub(lambda _match: card.nickname or char, text)
    return USER_MACRO.sub(user, text).strip()


def _take_greeting(character: Character, card: Card) -> None:
    greetings = list(filter(None, [card.first_mes, *card.alternate_greetings, *card.group_only_greetings]))
    if not greetings:
        return
    greeting = _with_placeholders(greetings[0], card)
    character.settings["greeting"] = greeting[:MAX_FORM_TEXT]
    if len(greeting) > MAX_FORM_TEXT:
        character.left_out.append(_("the greeting past {limit:,} characters.", limit=MAX_FORM_TEXT))
    if others := len(greetings) - 1:
        character.left_out.append(ngettext("{count} alternate greeting.", "{count} alternate greetings.", others))


def _take_notes(character: Character, card: Card) -> None:
    """The creator's notes are for people, so the model is not told them."""
    notes = " ".join(card.creator_notes.split())
    if len(notes) <= (bound("description", "max_length") or 0):
        character.settings["description"] = notes
    else:
        character.left_out.append(_("the creator's notes, which are too long for a description."))


def _take_lore(character: Character, card: Card) -> list[str]:
    """Returns the entries that the model is always told. The others are searched before each question."""
    entries = [entry for entry in card.character_book.entries if entry.content] if card.character_book else []
    constant: list[str] = []
    sections = []
    room = MAX_CONSTANT_LORE
    moved = 0
    for entry in entries:
        if not entry.enabled:
            continue
        content = DECORATOR.sub("", entry.content).strip()
        if entry.constant and len(content) <= room:
            constant.append(content)
            room -= len(content)
        else:
            sections.append(_lore_section(entry, content))
            moved += entry.constant
    # Placeholders are filled in only in a prompt.
    character.lore = _with_placeholders(paragraphs(*sections), card, char=card.name, user="the user")
    if character.lore:
        character.settings["retrieval"] = "always"
    if moved:
        character.left_out.append(
            ngettext(
                "{count} constant lorebook entry from the prompt, which is full. It is searched instead.",
                "{count} constant lorebook entries from the prompt, which is full. They are searched instead.",
                moved,
            )
        )
    if disabled := sum(not entry.enabled for entry in entries):
        character.left_out.append(
            ngettext("{count} disabled lorebook entry.", "{count} disabled lorebook entries.", disabled)
        )
    return constant


def _lore_section(entry: LoreEntry, content: str) -> str:
    keywords = ", ".join(filter(None, [*entry.keys, *entry.secondary_keys]))
    title = " ".join((entry.name or entry.comment or keywords or content).split())[:80]
    return paragraphs(f"# {title}", keywords and f"Keywords: {keywords}", content)


def _picture_address(card: Card) -> str:
    icons = sorted((asset for asset in card.assets if asset.type == "icon"), key=lambda asset: asset.name != "main")
    addresses = [*(icon.uri for icon in icons), card.avatar]
    return next((each for each in addresses if each.startswith("data:") or is_web_address(each)), "")


def _unused(card: Card, character: Character) -> list[str]:
    unused = []
    if others := len(card.assets) - any(asset.type == "icon" for asset in card.assets):
        unused.append(ngettext("{count} more picture or sound.", "{count} more pictures or sounds.", others))
    if isinstance(card.extensions, dict):
        extensions = [name for name, value in card.extensions.items() if value and name not in COSMETIC_EXTENSIONS]
        if extensions:
            unused.append(_("other programs' scripts and settings: {names}.", names=_listed(extensions)))
    texts = [character.settings["prompt"], character.settings.get("greeting", ""), character.lore]
    if macros := sorted({name.lower() for text in texts for name in ANY_MACRO.findall(text)} - FILLED_IN):
        unused.append(_("what these macros do. They stay as text: {names}.", names=_listed(macros)))
    if any(card.tags):
        unused.append(_("its tags."))
    return unused


def _listed(names: list[str]) -> str:
    shown = [quoted(name[:30]) for name in names[:NAMED_AT_MOST]]
    if len(names) > NAMED_AT_MOST:
        shown.append("…")
    return ", ".join(shown)
