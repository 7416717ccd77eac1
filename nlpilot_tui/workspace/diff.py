"""Show a file's change as hunks, and apply only some of them. None stands for a file that does not exist."""

import bisect
import difflib
import io
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from nlpilot_tui.workspace.files import as_utf8, encoded_like, is_binary

Lines = Sequence[bytes]
Hunk = list[tuple[str, int, int, int, int]]
MOST_PAIRS = 250_000  # of lines to compare in one go; difflib's time grows with their number


def header(before: bytes | None, after: bytes | None, name: str) -> str:
    old, new = "/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}"
    return f"--- {old}\n+++ {new}\n"


def unified(before: bytes | None, after: bytes | None, name: str) -> str:
    return "" if before == after else header(before, after, name) + "".join(hunks(before, after))


def hunks(before: bytes | None, after: bytes | None) -> tuple[str, ...]:
    if _is_binary(before, after):
        return () if before == after else (f"Binary content: {len(before or b''):,} to {len(after or b''):,} bytes\n",)
    old, new = _lines(before), _lines(after)
    return tuple("".join(_show(hunk, old, new)) for hunk in _hunks(old, new))


def without_hunks(before: bytes | None, after: bytes, rejected: Collection[int]) -> bytes:
    """`after`, with the hunks of these numbers (from 0) left as they were."""
    if _is_binary(before, after):
        return (before or b"") if 0 in rejected else after
    old, new = _lines(before), _lines(after)
    for number, hunk in reversed(list(enumerate(_hunks(old, new)))):
        if number in rejected:
            new[hunk[0][3] : hunk[-1][4]] = old[hunk[0][1] : hunk[-1][2]]
    return encoded_like(after, b"".join(new))


def _is_binary(*sides: bytes | None) -> bool:
    return any(is_binary(as_utf8(side or b"")) for side in sides)


def _lines(data: bytes | None) -> list[bytes]:
    return io.BytesIO(as_utf8(data or b"")).readlines()


def _show(hunk: Hunk, old: Lines, new: Lines) -> Iterator[str]:
    yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@\n"
    for tag, old_start, old_end, new_start, new_end in hunk:
        was, now = old[old_start:old_end], new[new_start:new_end]
        for sign, lines in [(" ", was)] if tag == "equal" else [("-", was), ("+", now)]:
            for line in lines:
                text = sign + line.decode(errors="replace").replace("\r\n", "\n")
                yield text if text.endswith("\n") else f"{text}\n\\ No newline at end of file\n"


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _hunks(old: Lines, new: Lines) -> list[Hunk]:
    blocks: list[difflib.Match] = []
    for block in _shared(old, new, 0, 0, split=True):
        if blocks and (last := blocks[-1]) and (last.a + last.size, last.b + last.size) == block[:2]:
            blocks[-1] = last._replace(size=last.size + block.size)
        elif block.size:
            blocks.append(block)

    class Matched(difflib.SequenceMatcher[bytes]):
        def get_matching_blocks(self) -> list[difflib.Match]:
            return [*blocks, difflib.Match(len(old), len(new), 0)]

    return [list(hunk) for hunk in Matched(None, [], []).get_grouped_opcodes()]


def _shared(old: Lines, new: Lines, at_old: int, at_new: int, *, split: bool) -> Iterator[difflib.Match]:
    """The runs of lines that both sides have, in order, in time that grows with the length alone."""
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    yield difflib.Match(at_old, at_new, start)
    old, new, at_old, at_new = old[start : len(old) - end], new[start : len(new) - end], at_old + start, at_new + start
    if not old or not new:
        pass
    elif len(old) * len(new) <= MOST_PAIRS:
        for a, b, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            yield difflib.Match(at_old + a, at_new + b, size)
    elif split:
        for (a, b), (next_a, next_b) in itertools.pairwise([(0, 0), *_anchors(old, new), (len(old), len(new))]):
            yield from _shared(old[a:next_a], new[b:next_b], at_old + a, at_new + b, split=False)
    elif len(old) == len(new):
        yield from (difflib.Match(at_old + n, at_new + n, 1) for n in range(len(old)) if old[n] == new[n])
    yield difflib.Match(at_old + len(old), at_new + len(new), end)


def _common_start(old: Lines, new: Lines) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _anchors(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """Patience diff: the longest series of lines that each side has once, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: b for b, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    piles: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in ((a, places[line]) for a, line in enumerate(old) if line in places):
        pile = bisect.bisect(piles, pair[1], key=lambda top: top[1])
        previous[pair] = piles[pile - 1] if pile else None
        piles[pile : pile + 1] = [pair]
    series, link = [], piles[-1] if piles else None
    while link:
        series.append(link)
        link = previous[link]
    return series[::-1]
