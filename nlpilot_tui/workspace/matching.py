"""Replace text in a file's content. The match may be loose, but every byte outside the change stays."""

import difflib
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator

from nlpilot_tui.core.errors import ToolError

STRAIGHT = str.maketrans("‘’“”\u00a0", "''\"\" ")
# What a character of the model's may stand for. A byte that is not UTF-8 was shown to it as U+FFFD.
ALIKE = {
    **dict.fromkeys("'\"‘’“”", "['\"‘’“”]"),
    **dict.fromkeys(" \u00a0", "[ \u00a0]"),
    "\ufffd": "[\ufffd\udc80-\udcff]",
}
# Without all that a loose match forgives.
BARE = {**dict.fromkeys(map(ord, " \t\r\u00a0")), **dict.fromkeys(map(ord, '"‘’“”'), "'")}
BARE |= dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
NUMBERED = re.compile(r"(?:\d+\|.*(?:\n|\Z))+")
NEAREST_LINES = 30
MOST_COMPARED = 20_000  # lines, in looking for the nearest


def replace(text: str, old: str, new: str, *, everywhere: bool = False) -> tuple[str, int, bool]:
    """The new text, the number of places changed, and whether the match was exact. Raises `ToolError`."""
    present = old in text
    literal = present and "\r" in old + new  # the model spelled line endings out, so it means them
    # "Everywhere" includes the lines that end the other way.
    exact = [re.escape(old)] if literal or (present and not everywhere) else []
    # A search for plain text takes linear time, which the patterns do not in a file that repeats itself.
    loose = _loose_patterns(old) if present or old.translate(BARE) in text.translate(BARE) else ()
    for pattern in map(re.compile, itertools.chain(exact, loose)):
        if first := pattern.search(text):
            break
    else:
        if NUMBERED.fullmatch(old):
            raise ToolError("old_string was not found. Leave out the `number|` that view puts before each line.")
        if old.strip() and old.endswith("\n") and not text.endswith("\n"):
            # `view` does not show that the last line has no ending.
            ending = _ending_near(text, len(text))
            changed, places, same = replace(text + ending, old, new, everywhere=everywhere)
            return changed.removesuffix(ending), places, same
        raise ToolError(f"old_string was not found.{_nearest(text, old)}")
    if not everywhere:
        _require_unique(pattern, first, text)
    rewrite = functools.cache(lambda found, ending: new if literal else _rewrite(found, old, new, ending))
    spans = [match.span() for match in pattern.finditer(text)]
    pieces: list[str] = []
    position, ending = 0, _ending_near(text, spans[0][0])
    # One line with too little indentation matches exactly, yet the lines that join it need the rest too.
    grows = not literal and _indent(old) and old.strip() and "\n" not in old.rstrip() and "\n" in new.rstrip()
    same = _lines(first[0]) == _lines(old)
    for start, end in spans:
        if grows and (kept := text[position:start]).endswith((" ", "\t")):
            line_start = position + len(kept.rstrip(" \t"))
            if line_start == 0 or text[line_start - 1] in "\n\ufeff":
                start, same = line_start, False
        if not literal and start > position and text.startswith("\r\n", start - 1):
            start -= 1  # never split a CRLF
        if text.find("\n", position, start) >= 0:
            ending = _ending_near(text, start)
        pieces += text[position:start], rewrite(text[start:end], ending)
        position = end
    return "".join(pieces) + text[position:], len(spans), same


def _loose_patterns(old: str) -> Iterator[str]:
    """Forgiving line endings; then also indentation and trailing space; then each with quote style too."""
    lines = _lines(old)
    for alike in ({}, ALIKE):
        spelled = ["".join(alike.get(each) or re.escape(each) for each in line) for line in lines]
        yield r"\r?\n".join(spelled)
        if not old.strip():
            return
        cores = ["".join(alike.get(each) or re.escape(each) for each in line.strip(" \t")) for line in lines]
        parts = [rf"[ \t]*+{core}[ \t]*+" if core else r"[ \t]*+" for core in cores]
        # The ends take in space only where the model's text has some, and then whole.
        parts[-1] = parts[-1].removesuffix(r"[ \t]*+") if lines[-1] == lines[-1].rstrip(" \t") else parts[-1]
        if _indent(lines[0]) and cores[0]:
            parts[0] = r"(?<![^\n\ufeff])" + parts[0]
        else:
            parts[0] = parts[0].removeprefix(r"[ \t]*+")
        yield r"\r?\n".join(parts)


def _require_unique(pattern: re.Pattern[str], first: re.Match[str], text: str) -> None:
    starts, match = [first.start()], first
    # From just inside each match, since two may overlap.
    while len(starts) < 10 and (later := pattern.search(text, match.start() + 1 + match[0].startswith("\r\n"))):
        starts.append((match := later).start())
    if len(starts) > 1:
        places = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts)
        raise ToolError(
            f"old_string matches {len(starts)}{' or more' * (len(starts) == 10)} places (lines {places}). "
            "Add surrounding lines to pick one, or set replace_all."
        )


def _rewrite(found: str, old: str, new: str, ending: str) -> str:
    """`new` in the file's own style. Lines that the model left alone keep their bytes."""
    actual, olds, news = _lines(found), _lines(old), _lines(new)
    endings: list[str] = re.findall(r"\r?\n", found)
    endings.append(endings[-1] if endings else ending)
    if len(actual) != len(olds):  # the model's text split a CRLF
        return endings[0].join(news)
    indents = _Indents(olds, actual, news)
    straighten = old != old.translate(STRAIGHT) and found == found.translate(STRAIGHT)
    written: list[str] = []
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, olds, news).get_opcodes():
        for step, at in enumerate(range(new_start, new_end)):
            source = min(old_start + step, max(old_end - 1, 0))
            line = news[at]
            if tag == "equal":
                line = actual[source]
            elif actual != olds:
                paired = old_start + step < old_end
                body = line.lstrip(" \t").translate(STRAIGHT if straighten else {})
                if paired:
                    body = _keep_spelling(actual[source].lstrip(" \t"), olds[source].lstrip(" \t"), body)
                if paired and body and olds[source].strip() and _indent(line) == _indent(olds[source]):
                    line = _indent(actual[source]) + body
                elif at == 0 and not _indent(olds[0]):  # it goes on from the middle of a line
                    line = _indent(line) + body
                else:
                    line = indents.convert(_indent(line)) + body if line else ""
            written += line, endings[source]
    return "".join(written[:-1])


def _keep_spelling(actual: str, old: str, new: str) -> str:
    """A changed line, with the file's own characters in the parts that did not change."""
    size = len(old.rstrip(" \t"))
    # Mixing ' and " in one line could unbalance its strings.
    if actual == old or any(a != b and a in "'\"" and b in "'\"" for a, b in zip(actual, old, strict=False)):
        return new
    changes = difflib.SequenceMatcher(None, old[:size], new).get_opcodes()
    return "".join(actual[a:b] if tag == "equal" else new[c:d] for tag, a, b, c, d in changes)


class _Indents:
    """Translates the model's indentation into the file's, from how the matched lines line up."""

    def __init__(self, olds: list[str], actual: list[str], news: list[str]) -> None:
        pairs = list(zip(olds, actual, strict=True))[not _indent(olds[0]) :]
        self._known = {_indent(old): _indent(line) for old, line in reversed(pairs) if old.strip()}
        self._theirs = "".join(self._known.values())[:1]
        step = math.gcd(*(len(_indent(line)) for line in olds + news if line.strip()))
        self._spaces_per_level = 4 if step % 4 == 0 else step

    def convert(self, indent: str) -> str:
        if indent in self._known or not self._known:
            return self._known.get(indent, indent)
        nearest, *others = sorted(self._known, key=lambda known: abs(len(known) - len(indent)))
        ours, base = (indent or nearest)[0], self._known[nearest]
        theirs = base[-1:] or self._theirs or ours
        if other := [each for each in others if len(each) != len(nearest)]:
            scale = (len(self._known[other[0]]) - len(base)) / (len(other[0]) - len(nearest))
        elif theirs == ours:
            scale = 1
        elif theirs == "\t":
            scale = 1 / self._spaces_per_level
        else:
            scale = len(base) / len(nearest) if nearest else 4
        width = max(0, len(base) + round((len(indent) - len(nearest)) * (scale if scale > 0 else 1)))
        return base[:width].ljust(width, theirs)


def _nearest(text: str, old: str) -> str:
    lines, wanted = _lines(text.rstrip("\r\n")), [line.strip() for line in _lines(old.strip())]
    places = {line: offset for offset, line in enumerate(wanted) if len(line) > 3}
    votes = Counter(at - places[line.strip()] for at, line in enumerate(lines) if line.strip() in places)
    if votes:
        start = votes.most_common(1)[0][0]
    else:
        longest = max(wanted, key=len)
        candidates = {line.strip()[:200]: at for at, line in enumerate(lines[:MOST_COMPARED])}
        close = difflib.get_close_matches(longest[:200], candidates, 1, 0.5)
        if not close:
            return " Nothing in the file is like it; view the file again."
        start = candidates[close[0]] - wanted.index(longest)
    end = start + min(len(wanted), NEAREST_LINES) + 1
    shown = itertools.islice(enumerate(lines, 1), max(0, start - 1), max(1, end))
    listing = "\n".join(f"{number}|{line[:500]}" for number, line in shown)
    return " The nearest text is:\n" + listing.encode(errors="surrogateescape").decode(errors="replace")


def _ending_near(text: str, position: int) -> str:
    newline = text.find("\n", position)
    newline = newline if newline >= 0 else text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
