"""Draws a server's usage. Run it in a process of its own, so that the bot never loads Pillow.

The font has only ASCII. So names are spelled in Latin letters, and all other words go in the message around it.
"""

import io
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw

WIDTH = 1200
MARGIN = 48
GUTTER = 64
PLOT_LEFT = 132
PLOT_TOP = 56
PLOT_BOTTOM = 380
RANKS_TOP = 464
RANK_HEIGHT = 68
SMOOTHING = 2  # it is drawn this many times too large, since Pillow's shapes have hard edges
LABEL_CHARACTERS = 22

BACKGROUND = "#1e1f24"
GRID = "#33353d"
FAINT = "#9a9fad"
BRIGHT = "#f0f1f5"
FRESH = "#5b8def"  # 🟦 in the message's legend
CACHED = "#4cc38a"  # 🟩 in the message's legend


class Bar(NamedTuple):
    """The tokens of one day, agent or member."""

    label: str
    tokens: int
    cached: int


def compact(number: float) -> str:
    """1,234,567 as 1.23M."""
    for suffix in ("", "k", "M", "B"):
        if number < 999.5:
            return f"{number:.3g}{suffix}"
        number /= 1000
    return f"{number:,.0f}T"


def draw(days: Sequence[Bar], agents: Sequence[Bar], members: Sequence[Bar]) -> bytes:
    """A PNG with the days above, and the agents and the members ranked side by side below."""
    from PIL import Image, ImageDraw

    height = RANKS_TOP + RANK_HEIGHT * max(len(agents), len(members)) + MARGIN // 2
    image = Image.new("RGB", (WIDTH * SMOOTHING, height * SMOOTHING), BACKGROUND)
    canvas = _Canvas(ImageDraw.Draw(image))
    column = (WIDTH - 2 * MARGIN - GUTTER) / 2
    _columns(canvas, days)
    _ranking(canvas, agents, MARGIN, column)
    _ranking(canvas, members, MARGIN + column + GUTTER, column)
    output = io.BytesIO()
    image.reduce(SMOOTHING).save(output, "PNG")
    return output.getvalue()


class _Canvas:
    def __init__(self, drawing: "ImageDraw") -> None:
        self._image_tool = drawing

    def box(self, colour: str, left: float, top: float, right: float, bottom: float, radius: int = 4) -> None:
        if right > left and bottom > top:
            corners = [round(edge * SMOOTHING) for edge in (left, top, right, bottom)]
            self._image_tool.rounded_rectangle(corners, radius * SMOOTHING, colour)

    def text(self, colour: str, x: float, y: float, text: str, anchor: str, size: int = 24) -> None:
        self._image_tool.text((x * SMOOTHING, y * SMOOTHING), text, colour, anchor=anchor, font_size=size * SMOOTHING)


def _columns(canvas: _Canvas, days: Sequence[Bar]) -> None:
    highest = max(1, *(day.tokens for day in days))
    step = _round_step(highest / 4)
    lines = math.ceil(highest / step)
    scale = (PLOT_BOTTOM - PLOT_TOP) / (lines * step)
    slot = (WIDTH - MARGIN - PLOT_LEFT) / len(days)
    for line in range(lines + 1):
        y = PLOT_BOTTOM - line * step * scale
        canvas.box(GRID, PLOT_LEFT, y, WIDTH - MARGIN, y + 1, radius=0)
        canvas.text(FAINT, PLOT_LEFT - 16, y, compact(line * step), "rm")
    for index, day in enumerate(days):
        left = PLOT_LEFT + slot * (index + 0.14)
        right = PLOT_LEFT + slot * (index + 0.86)
        canvas.box(FRESH, left, PLOT_BOTTOM - day.tokens * scale, right, PLOT_BOTTOM)
        canvas.box(CACHED, left, PLOT_BOTTOM - day.cached * scale, right, PLOT_BOTTOM, radius=0)
        if (len(days) - 1 - index) % 7 == 0:
            canvas.text(FAINT, (left + right) / 2, PLOT_BOTTOM + 28, day.label, "mm")


def _round_step(least: float) -> int:
    power = 10 ** max(0, math.floor(math.log10(least)))
    return int(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least))


def _ranking(canvas: _Canvas, bars: Sequence[Bar], left: float, width: float) -> None:
    scale = width / max([1, *(bar.tokens for bar in bars)])
    for index, bar in enumerate(bars):
        top = RANKS_TOP + index * RANK_HEIGHT
        canvas.text(FAINT, left, top + 24, str(index + 1), "ls", size=26)
        canvas.text(BRIGHT, left + 30, top + 24, _drawable(bar.label), "ls", size=26)
        canvas.text(FAINT, left + width, top + 24, compact(bar.tokens), "rs", size=26)
        for colour, length in ((GRID, width), (FRESH, bar.tokens * scale), (CACHED, bar.cached * scale)):
            canvas.box(colour, left, top + 36, left + length, top + 48)


def _drawable(label: str) -> str:
    from anyascii import anyascii

    text = " ".join(anyascii(label).split())
    if len(text) > LABEL_CHARACTERS:
        return text[: LABEL_CHARACTERS - 2] + "..."
    return text
