"""Unified diffs with line numbers, syntax colours and the changed words marked. Controls are spelled out."""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile

from msgspec.structs import replace

from nlpilot_tui.core.text import revealed
from nlpilot_tui.render.highlight import highlighted, language_of, still_open
from nlpilot_tui.render.palette import Palette
from nlpilot_tui.render.pieces import BLANK, Line, Piece, short_lines
from nlpilot_tui.render.rows import Row, Span, cells, lay_out, marked, width_of

_HUNK = re.compile(r"^@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@", re.MULTILINE)
_SIDES = {"+": ("success", "on-added"), "-": ("error", "on-removed"), " ": ("muted", "")}


class DiffLine(Piece, frozen=True):
    sign: str
    number: str
    language: str
    within: str
    margin: str
    joint: str
    changed: tuple[int, int] = (0, 0)  # the part that differs from the line it is paired with

    @property
    def fill(self) -> str:
        return _SIDES[self.sign][1]

    def spans(self) -> list[Span]:
        spans = highlighted(self.text, self.language, self.within)
        return spans if self.changed == (0, 0) else list(marked(spans, *self.changed, f"{self.fill}-word"))

    def gutter(self, *, numbered: bool) -> list[Span]:
        number = self.number if numbered else " " * len(self.number)
        return [
            (self.margin, ""),
            (f" {number} ", self.fill or "muted"),
            (f"{self.sign} ", " ".join(_SIDES[self.sign])),
        ]

    def draw(self, width: int, palette: Palette) -> list[Row]:
        lead, hang = self.gutter(numbered=True), self.gutter(numbered=False)
        return lay_out(
            self.spans(), width, palette, lead=lead, hang=hang, fill=self.fill, joint=self.joint, words=False
        )

    def height(self, width: int, palette: Palette) -> int:
        if cells(self.text) + width_of(self.gutter(numbered=True)) <= width:
            return 1
        return len(replace(self, language="").draw(width, palette))


def diff_pieces(diff: str, margin: str = "", *, names: bool = True) -> list[Piece]:
    """Without `names`, the files' names are left out."""
    pieces: list[Piece] = []
    last = max((int(hunk[at]) + int(hunk[at + 1] or 1) for hunk in _HUNK.finditer(diff) for at in (1, 3)), default=1)
    digits, name, lead = len(str(last - 1)), "", ((margin, ""),)
    lines = (revealed(line.removesuffix("\r")) for line in diff.removesuffix("\n").split("\n"))
    for line in lines:
        if hunk := _HUNK.match(line):
            if pieces and isinstance(pieces[-1], DiffLine):
                pieces.append(Line("", lead=(*lead, (f" {'⋮':>{digits}}", "muted"))))
            pieces += _paired(_hunk(hunk, lines, language_of(name), digits, margin))
        elif line.startswith("--- "):
            name = line[4:].partition("\t")[0].removeprefix("a/")
        elif line.startswith("+++ "):
            new_name = line[4:].partition("\t")[0].removeprefix("b/")
            name = name if new_name == "/dev/null" else new_name
            if names:
                title = Line(name, "bold", lead)
                pieces += [BLANK, title] if pieces else [title]
        elif line and not line.startswith(("diff --git", "index ", "\\")):
            role = _SIDES.get(line[0], _SIDES[" "])[0]
            pieces += (Line(part, role, lead, joint=joint) for part, joint in short_lines([line]))
    return pieces


def change_counts(pieces: list[Piece]) -> tuple[int, int]:
    """Lines added and removed."""
    signs = [piece.sign for piece in pieces if isinstance(piece, DiffLine) and piece.joint]
    return signs.count("+"), signs.count("-")


def _hunk(header: re.Match[str], lines: Iterator[str], language: str, digits: int, margin: str) -> Iterator[DiffLine]:
    """Takes as many lines as the header counts, since a removed line may look like a file's name."""
    old, new = int(header[1]), int(header[3])
    old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
    old_within = new_within = ""
    while (old < old_end or new < new_end) and (line := next(lines, None)) is not None:
        if line.startswith("\\"):
            continue
        sign, text = (line[0], line[1:]) if line[:1] in _SIDES else (" ", line)
        number, within = (old, old_within) if sign == "-" else (new, new_within)
        for part, joint in short_lines([text]):
            yield DiffLine(part, sign, f"{number if joint else '':>{digits}}", language, within, margin, joint)
        # In mid-file, quotes that seem to open a string may as well close one.
        within = still_open(text, language, within) if int(header[3]) <= 1 else ""
        if sign != "+":
            old, old_within = old + 1, within
        if sign != "-":
            new, new_within = new + 1, within


def _paired(lines: Iterator[DiffLine]) -> list[DiffLine]:
    """Where some lines replace as many others, mark what differs in each pair."""
    paired: list[DiffLine] = []
    removed = 0
    for sign, group in groupby(lines, key=lambda line: line.sign):
        run = list(group)
        if sign == "+" and len(run) == removed:
            for number, line in enumerate(run):
                paired[number - removed], run[number] = _with_difference(paired[number - removed], line)
        paired += run
        removed = len(run) if sign == "-" else 0
    return paired


def _with_difference(old: DiffLine, new: DiffLine) -> tuple[DiffLine, DiffLine]:
    before, after = (re.findall(r"\w+|\W", line.text) for line in (old, new))
    head = _shared_start(before, after)
    start = sum(map(len, head))
    end = sum(map(len, _shared_start(before[len(head) :][::-1], after[len(head) :][::-1])))
    if 3 * (len(old.text[:start].strip()) + end) < len(old.text.strip()):
        return old, new  # too little in common for marks to help
    return replace(old, changed=(start, len(old.text) - end)), replace(new, changed=(start, len(new.text) - end))


def _shared_start(one: list[str], other: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]
