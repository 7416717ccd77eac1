"""Condense a long log to its start, its end and its errors, wherever they are."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

HEAD_LINES, TAIL_LINES = 3, 10
LINES_BEFORE_ERROR, LINES_AFTER_ERROR = 2, 8
LINE_CHARS = 300
GAP_CHARS = 24  # what "[… 1,234 lines …]" may take

# Matched against lower case. A line that reports success is routine, whatever its test is called.
_ROUTINE = re.compile(
    r"\s*(?:ok\b|pass\b|--- pass|=== run|[✓✔√]|# subtest|compiling |download(?:ing|ed) |\[info\] (?:download|running))"
    r"|.*(?: passed(?: +\[ *\d+%\])?|\.\.\. ok|failures: 0, errors: 0.*)\s*$"
    r"|\s*(?:---|\.\.\.|duration_ms: [\d.]+|type: 'test')\s*$"
)
_FAILURE = re.compile(
    r"(?:error|exception)(?:\[\w+\]| \w*\d+)?:|\[error\]|^e  |^not ok|^\s*[✗✖×●]|panic|^traceback|npm err"
    r"|\*\*\* |\bfatal\b|\bfail(?:ed|ure)?\b|undefined reference|segmentation fault|^caused by|^___+ .* ___+$"
)
_SUSPECT = re.compile(r"error|fail|exception|assert|warning|denied|not found|no such|cannot|timed out|killed|abort")
_SIGN = re.compile(r"[✗✖×●]|\*\*\* |not ok|^e  |^___|err|exception|panic|traceback|fa[it][la]|undefined|segm|caused")
_NUMBERS = str.maketrans("", "", "0123456789#=>.%█▏▎▍▌▋▊▉━╸ -")


def condense(text: str, limit: int) -> str:
    """At most about `limit` characters of the text, with each gap marked."""
    lines = _without_repeats(text.splitlines())
    width = max(LINE_CHARS, limit // (len(lines) + 1))
    chosen: dict[int, str] = {}
    room = limit
    for numbers, share in _by_importance(lines):
        allowance = min(room, int(limit * share))
        for number in numbers:
            if 0 <= number < len(lines) and number not in chosen:
                line = _clipped(lines[number], width)
                neighbours = (number - 1 in chosen) + (number + 1 in chosen)
                cost = len(line) + 1 + GAP_CHARS * (1 - neighbours)
                if cost > allowance and chosen:
                    break
                chosen[number] = line
                allowance -= cost
                room -= cost
    return "\n".join(_with_gaps(chosen, len(lines)))


def first_failure(text: str) -> str:
    return next((line.strip() for line in text.splitlines() if _is_failure(line.lower())), "")


def _by_importance(lines: list[str]) -> Iterator[tuple[Iterable[int], float]]:
    """Groups of line numbers, each with the share of the limit that it may take."""
    lowered = [line.lower() for line in lines]
    notable = [number for number, line in enumerate(lowered) if not _ROUTINE.match(line)]
    failures = _varied([number for number in notable if _is_failure(lowered[number])], lines)
    is_notable = set(notable).__contains__
    last = len(lines) - 1
    yield [last, 0], 1
    yield _from_both_ends(failures), 0.55
    yield filter(is_notable, range(last, last - TAIL_LINES, -1)), 0.2
    yield filter(is_notable, range(HEAD_LINES)), 0.1
    yield _odd_ones_out(notable, lines), 0.2
    around = (range(number - LINES_BEFORE_ERROR, number + LINES_AFTER_ERROR + 1) for number in failures)
    yield filter(is_notable, itertools.chain.from_iterable(around)), 1
    yield _varied([number for number in notable if _SUSPECT.search(lowered[number])], lines), 0.3
    yield _from_both_ends(notable), 1


def _is_failure(lowered: str) -> bool:
    return bool(_SIGN.search(lowered) and _FAILURE.search(lowered) and not _ROUTINE.match(lowered))


def _shape(line: str) -> str:
    """What is left of a line without its counters and progress bars."""
    return line[:LINE_CHARS].translate(_NUMBERS)


def _varied(numbers: list[int], lines: list[str]) -> list[int]:
    """One line of each shape, so that an error repeated a hundred times cannot crowd out another."""
    firsts: dict[str, int] = {}
    for number in numbers:
        firsts.setdefault(_shape(lines[number]), number)
    return list(firsts.values())


def _odd_ones_out(numbers: list[int], lines: list[str]) -> list[int]:
    """In a monotonous log, the few lines that look different: failures in a format that we do not know."""
    starts = {number: _shape(lines[number])[:4] for number in numbers}
    counts = Counter(starts.values())
    odd = [number for number, start in starts.items() if counts[start] <= 2]
    return odd if len(odd) * 10 <= len(lines) else []


def _from_both_ends(numbers: list[int]) -> Iterator[int]:
    return itertools.chain.from_iterable(zip(numbers, reversed(numbers), strict=True))


def _without_repeats(lines: list[str]) -> list[str]:
    """Collapse runs of one line, and of one progress bar, to their last line."""
    kept: list[str] = []
    for _, group in itertools.groupby(lines, lambda line: _shape(line) if "%" in line and "::" not in line else line):
        run = list(group)
        kept += run if len(run) < 3 else [f"{run[-1]} [last of {len(run):,} like it]".lstrip()]
    return kept


def _clipped(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    failure = _FAILURE.search(line.lower(), width // 2, len(line) - width // 3)
    if failure is None:
        return f"{line[: width * 2 // 3]} […] {line[-width // 3 :]}"
    middle = line[failure.start() - width // 9 :][: width // 2]
    return f"{line[: width // 4]} […] {middle} […] {line[-width // 4 :]}"


def _with_gaps(chosen: dict[int, str], total: int) -> Iterator[str]:
    expected = 0
    for number in [*sorted(chosen), total]:
        if number > expected:
            yield f"[… {number - expected:,} lines …]"
        if number < total:
            yield chosen[number]
        expected = number + 1
