"""The app's own rows at the top of the transcript."""

from collections.abc import Callable

from rich import get_console
from rich.segment import Segment
from rich.text import Text

from nlpilot_tui.core.text import printable
from nlpilot_tui.render.cards import Card
from nlpilot_tui.render.palette import Palette
from nlpilot_tui.render.pieces import Piece
from nlpilot_tui.render.rows import Row

DrawBanner = Callable[[int], list[Text]]


class BannerCard(Card):
    def __init__(self) -> None:
        self._banner: list[Piece] = []

    def pieces(self) -> list[Piece]:
        return self._banner

    @property
    def source(self) -> str:
        return ""

    def show(self, lines: DrawBanner) -> None:
        # A new function each time makes a new piece, so that rows cached for the last one are not used.
        self._banner = [_Banner("", lambda width: lines(width))]


class _Banner(Piece, frozen=True):
    lines: DrawBanner

    def draw(self, width: int, palette: Palette) -> list[Row]:
        console, rows = get_console(), []
        for line in self.lines(width):
            base = palette[""] + console.get_style(line.style)
            segments = [Segment(_safe(text), base + style) for text, style, _ in line.render(console)]
            rows.append(Row(segments, _safe(line.plain)))
        return rows


def _safe(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")
