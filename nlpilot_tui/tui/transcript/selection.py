"""A stretch of the transcript that the mouse has marked. It copies as text was before it was wrapped."""

import re
from itertools import takewhile
from typing import NamedTuple

from nlpilot_tui.render.rows import Row
from nlpilot_tui.tui.transcript.layout import Layout, Place

FAR_RIGHT = 1 << 20


class Point(NamedTuple):
    place: Place
    column: int


class Selection(NamedTuple):
    """Both ends are included."""

    first: Point
    last: Point

    @classmethod
    def between(cls, one: Point, other: Point) -> "Selection":
        return cls(min(one, other), max(one, other))

    @classmethod
    def word(cls, point: Point, row: Row) -> "Selection | None":
        index = row.index_at(point.column)
        for word in re.finditer(r"""[^\s"'`()\[\]{}<>,;]+""", row.text):
            if word.start() <= index < word.end():
                ends = row.column_of(word.start()), row.column_of(word.end()) - 1
                return cls(Point(point.place, ends[0]), Point(point.place, ends[1]))
        return None

    @classmethod
    def line(cls, place: Place, layout: Layout) -> "Selection":
        """All the rows that one line was wrapped into."""
        first = last = place
        for first, row in layout.up(place._replace(row=place.row + 1)):  # noqa: B007
            if "\n" in row.joint:
                break
        for later, row in layout.down(place._replace(row=place.row + 1)):
            if "\n" in row.joint:
                break
            last = later
        return cls(Point(first, 0), Point(last, FAR_RIGHT))

    def part_of(self, place: Place, row: Row) -> tuple[int, int]:
        """Which of a row's text is selected."""
        if not self.first.place <= place <= self.last.place:
            return 0, 0
        start = row.index_at(self.first.column) if place == self.first.place else 0
        return start, row.index_at(self.last.column + 1) if place == self.last.place else len(row.text)

    def text(self, layout: Layout) -> str:
        parts: list[str] = []
        for place, row in takewhile(lambda placed: placed[0] <= self.last.place, layout.down(self.first.place)):
            if parts or (self.first.column < row.start and row.joint.startswith("\n")):
                parts.append(row.joint)
            parts.append(row.text[slice(*self.part_of(place, row))])
        return "".join(parts).strip("\n")
