"""What a reader sees of a message, according to an independent parser of Discord's Markdown."""

import discord_markdown

STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler", "code", "code_block"}


def pieces(node, styles=frozenset()):
    if isinstance(node, str):
        yield node, styles
    elif isinstance(node, list):
        for child in node:
            yield from pieces(child, styles)
    elif isinstance(node, dict):
        styles |= {node.get("type")} & STYLES
        for key in ("value", "content", "items", "text", "url"):
            yield from pieces(node.get(key), styles)


def seen(messages):
    """Each visible character with its styles."""
    found = (piece for message in messages for piece in pieces(discord_markdown.parse(message)))
    return [(character, styles) for text, styles in found for character in text if not character.isspace()]


def width(message):
    return len(message.encode("utf-16-le", "surrogatepass")) // 2
