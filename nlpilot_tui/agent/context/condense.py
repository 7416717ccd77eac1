"""Condense a long log to its start, its end and its errors, wherever they are."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

HEAD_LINES, TAIL_LINES = 3, 10
LINES_BEFORE_ERROR, LINES_AFTER_ERROR = 2, 8
HEADING_LINES = 200  # how far above an indented error its file or test may be named
LINE_CHARS = 300

# A line that reports success is routine, whatever its test is called.
_ROUTINE = re.compile(
    r"\s*(?:ok\s|PASS\b|--- PASS|=== RUN|[✓✔√]|# Subtest|(?:---|\.\.\.|duration_ms: [\d.]+|type: 'test')\s*$"
    r"|(?:Compiling|(?:\[INFO\] )?Download(?:ing|ed)|\[INFO\] Running) (?!.*(?i:failed|error:)))"
    r"|.*(?: PASSED(?: +\[ *\d+%\])?\s*$|\.\.\. ok\s*$|Failures: 0, Errors: 0)"
)
# The rest are matched against lower case. The signs are quick to find, and every failure or suspect holds one.
_FAILURE = re.compile(
    r"(?:error|exception)(?:\[\w+\]| [a-z]{0,9}\d+)?:|\[error\]|^e  |^not ok|^\s*[✗✖✕×●]|panic|^traceback|npm err"
    r"|\*\*\* |\bfatal\b|\bfail(?:ed|ure)?\b|undefined reference|segmentation fault|^caused by|^___+ .* ___+$"
    r"|^[\s\d:]*error\s|(?:fehler|erreur|errore?|ошибка|错误|錯誤|エラー|오류) ?[:\uff1a]"
)
_SUSPECT = re.compile(
    r"(?:errors?|fail(?:s|ing|ures)|exceptions?|assert(?:ion)?|warn(?:ing)?|denied|not found|no such|cannot|timed out"
    r"|killed|abort(?:ed|ing)?)\b(?![./-]\w)"
)
_SIGN = re.compile(
    r"[✗✖✕×●错錯エ오]|\*\*\* |not |\ne  |\n___|err|exception|panic|traceback|fa[it][la]|undefined|segm|caused"
    r"|fehler|ошибка|assert|warn|denied|no such|timed out|killed|abort"
)
_PERCENT = re.compile(r"(\d{1,3})(?:\.\d+)? ?%")
_NUMBERS = str.maketrans("", "", "0123456789#=>.%█▏▎▍▌▋▊▉━╸ -")


def condense(text: str, limit: int, first_line: int = 1) -> str:
    """At most about `limit` characters of the text. Each gap names its lines, so that they can be asked for."""
    places, lines = _without_repeats(text.removesuffix("\n").split("\n"), first_line)
    width = max(min(LINE_CHARS, limit // 4), limit // (len(lines) + 1))
    gap_chars = len(_gap(places[-1] - 1, places[-1] + 1)) + 1
    chosen: dict[int, str] = {}
    room = limit
    for numbers, share in _by_importance(lines):
        allowance = min(room, int(limit * share))
        for number in numbers:
            if 0 <= number < len(lines) and number not in chosen:
                line = _clipped(lines[number], width)
                # On its own, a line splits a gap in two; between two chosen ones, it closes a gap.
                new_gaps = 1 - len(chosen.keys() & {number - 1, number + 1})
                cost = len(line) + 1 + gap_chars * new_gaps
                if cost > allowance and chosen:
                    break
                chosen[number] = line
                allowance -= cost
                room -= cost
    return "\n".join(_with_gaps(chosen, lines, places))


def first_failure(text: str) -> str:
    lines = text.split("\n")
    return next((lines[number].strip() for number in _with_signs(lines) if _is_failure(lines[number])), "")


def _by_importance(lines: list[str]) -> Iterator[tuple[Iterable[int], float]]:
    """Groups of line numbers, each with the share of the limit that it may take."""
    notable = [number for number, line in enumerate(lines) if not _ROUTINE.match(line)]
    is_notable = set(notable).__contains__
    candidates = list(filter(is_notable, _with_signs(lines)))
    failures = [number for number in candidates if _FAILURE.search(lines[number].lower())]
    varied = list(_varied(failures, lines))
    last = len(lines) - 1
    yield [last, 0], 1
    yield _with_headings(_from_both_ends(varied), lines), 0.55
    yield filter(is_notable, range(last, last - TAIL_LINES, -1)), 0.2
    yield filter(is_notable, range(HEAD_LINES)), 0.1
    yield _with_headings(failures, lines), 0.25
    yield _odd_ones_out(notable, lines), 0.2
    for group in (varied, failures):
        around = (range(number - LINES_BEFORE_ERROR, number + LINES_AFTER_ERROR + 1) for number in group)
        yield filter(is_notable, itertools.chain.from_iterable(around)), 1
    yield notable, 0.3
    suspects = (number for number in candidates if _SUSPECT.search(lines[number].lower()))
    yield _varied(suspects, lines), 0.3
    yield _from_both_ends(notable), 1
    yield notable, 1  # what the other end had no room for


def _with_signs(lines: list[str]) -> Iterator[int]:
    """The lines that are worth trying the slower patterns on."""
    return (number for number, line in enumerate(lines) if _SIGN.search(f"\n{line}".lower()))


def _is_failure(line: str) -> bool:
    return bool(_FAILURE.search(line.lower()) and not _ROUTINE.match(line))


def _shape(line: str) -> str:
    """What is left of a line without its counters and progress bars."""
    return line[:LINE_CHARS].translate(_NUMBERS)


def _varied(numbers: Iterable[int], lines: list[str]) -> Iterator[int]:
    """One line of each shape, so that an error repeated a hundred times cannot crowd out another."""
    seen = set()
    for number in numbers:
        if (shape := _shape(lines[number])) not in seen:
            seen.add(shape)
            yield number


def _with_headings(numbers: Iterable[int], lines: list[str]) -> Iterator[int]:
    """Each line and, if it is indented, the one that it stands under."""
    for number in numbers:
        yield number
        above = range(number, max(-1, number - HEADING_LINES), -1)
        yield next((each for each in above if lines[each][:1].strip()), number)


def _odd_ones_out(numbers: list[int], lines: list[str]) -> list[int]:
    """In a monotonous log, the few lines that look different: failures in a format that we do not know."""
    starts = [_shape(lines[number][:60])[:4] for number in numbers]
    counts = Counter(starts)
    odd = [number for number, start in zip(numbers, starts, strict=True) if counts[start] <= 2]
    return odd if len(odd) * 10 <= len(lines) else []


def _from_both_ends(numbers: list[int]) -> Iterator[int]:
    return itertools.chain.from_iterable(zip(numbers, reversed(numbers), strict=True))


def _without_repeats(lines: list[str], place: int) -> tuple[list[int], list[str]]:
    """Collapse runs of one line, and of one progress bar, to their last line. Also says where each line began."""
    places, kept = [], []
    for _, group in itertools.groupby(lines, _likeness):
        run = list(group)
        if len(run) >= 3 and (len(set(run)) == 1 or _is_progress(run)):
            places.append(place)
            kept.append(f"{run[-1]} [last of {len(run):,} like it]".lstrip())
        else:
            places += range(place, place + len(run))
            kept += run
        place += len(run)
    return [*places, place], kept


def _likeness(line: str) -> str:
    """The steps of a progress bar are alike. Pytest's lines, with `::`, have a percentage too, and each counts."""
    return _shape(line) if "%" in line and "::" not in line else line


def _is_progress(run: list[str]) -> bool:
    """A table's percentages go up and down. Those of a bar only rise, or start again from nothing."""
    percents = [int(found[1]) for line in run if (found := _PERCENT.search(line))]
    rising = all(before <= after or after == 0 for before, after in itertools.pairwise(percents))
    return rising and len(set(percents)) > 1 and not _is_failure(run[-1])


def _clipped(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    failure = _FAILURE.search(line.lower(), width // 2, len(line) - width // 3)
    if failure is None:
        return f"{line[: width * 2 // 3]} […] {line[-width // 3 :]}"
    middle = line[failure.start() - width // 9 :][: width // 2]
    return f"{line[: width // 4]} […] {middle} […] {line[-width // 4 :]}"


def _gap(start: int, end: int) -> str:
    return f"[… lines {start}-{end - 1} …]" if end - start > 1 else f"[… line {start} …]"


def _with_gaps(chosen: dict[int, str], lines: list[str], places: list[int]) -> Iterator[str]:
    expected = 0
    for number in [*sorted(chosen), len(lines)]:
        if number > expected:
            mark = _gap(places[expected], places[number])
            skipped = lines[expected : min(number, expected + 2 * len(mark))]  # any more would be longer than the mark
            yield min(mark, "\n".join(skipped), key=len)
        if number < len(lines):
            yield chosen[number]
        expected = number + 1
