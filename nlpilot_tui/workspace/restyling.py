"""Write new text in the style of the text that it replaces: line endings, indentation and quotes."""

import difflib
import math
import re

BOM = "\ufeff"
STRAIGHT = str.maketrans("‘’“”\u00a0", "''\"\" ")


def in_style_of(saved: str, text: str) -> str:
    """A file's whole new text. The model and editors see neither CRLF nor a byte order mark, so these come back."""
    if "\r\n" not in text and saved.count("\r\n") * 2 > saved.count("\n"):
        text = text.replace("\n", "\r\n")
    return BOM + text.removeprefix(BOM) if saved.startswith(BOM) else text


def restyled(found: str, old: str, new: str, ending: str) -> str:
    """What replaces `found`, which the model gave as `old`. Lines that it left alone keep their bytes."""
    actual, olds, news = lines_of(found), lines_of(old), lines_of(new)
    endings: list[str] = re.findall(r"\r?\n", found)
    endings.append(endings[-1] if endings else ending)
    if len(actual) != len(olds):  # the model's text split a CRLF
        return endings[0].join(news)
    indents = _Indents(olds, actual, news)
    straighten = old != old.translate(STRAIGHT) and found == found.translate(STRAIGHT)

    def changed_line(at: int, replaces: int | None) -> str:
        line = news[at]
        indent, body = indent_of(line), line.lstrip(" \t")
        if straighten:
            body = body.translate(STRAIGHT)
        if replaces is not None:
            real, given = actual[replaces], olds[replaces]
            body = _keep_spelling(real.lstrip(" \t"), given.lstrip(" \t"), body)
            if body and given.strip() and indent == indent_of(given):
                return indent_of(real) + body
        if at == 0 and not indent_of(olds[0]):  # it goes on from the middle of a line
            return indent + body
        return indents.convert(indent) + body if line else ""

    exact = actual == olds
    written: list[str] = []
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, olds, news).get_opcodes():
        for place, at in enumerate(range(new_start, new_end), old_start):
            if tag == "equal":
                line = actual[place]
            else:
                line = news[at] if exact else changed_line(at, place if place < old_end else None)
            written += line, endings[min(place, max(old_end - 1, 0))]
    return "".join(written[:-1])


def lines_of(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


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
        pairs = list(zip(olds, actual, strict=True))
        if not indent_of(olds[0]):
            del pairs[0]  # it may start in the middle of a line
        self._known = {indent_of(old): indent_of(line) for old, line in reversed(pairs) if old.strip()}
        self._file_character = "".join(self._known.values())[:1]
        step = math.gcd(*(len(indent_of(line)) for line in olds + news if line.strip()))
        self._spaces_per_level = 4 if step % 4 == 0 else step

    def convert(self, indent: str) -> str:
        if indent in self._known or not self._known:
            return self._known.get(indent, indent)
        nearest, *others = sorted(self._known, key=lambda known: abs(len(known) - len(indent)))
        base = self._known[nearest]
        given_character = (indent or nearest)[0]
        character = base[-1:] or self._file_character or given_character
        # How many of the file's characters stand for one of the model's.
        if other := [each for each in others if len(each) != len(nearest)]:
            scale = (len(self._known[other[0]]) - len(base)) / (len(other[0]) - len(nearest))
        elif character == given_character:
            scale = 1
        elif character == "\t":
            scale = 1 / self._spaces_per_level
        else:
            scale = len(base) / len(nearest) if nearest else 4
        width = max(0, len(base) + round((len(indent) - len(nearest)) * (scale if scale > 0 else 1)))
        return base[:width].ljust(width, character)
