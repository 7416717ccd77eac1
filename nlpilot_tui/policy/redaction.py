"""Keep secrets out of what the model reads and of what is stored."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from nlpilot_tui.config.keys import key_variables

MARK = "[nlpilot:" + "redacted]"  # in two parts, or nlpilot would refuse to write this very file
SHORTEST = 8
LARGEST_FILE = 256_000

# Each pattern under a piece of text that it needs, since looking for that is far quicker than matching.
_PATTERNS = {
    "sk-": r"sk-(?<![^\\][A-Za-z]sk-)(?=[\w-]{0,200}\d)[\w-]{20,}",
    "k_live_": r"[sr]k_live_\w{16,}",
    "gh": r"gh[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "AKIA": r"AKIA[A-Z0-9]{16}\b",
    "ASIA": r"ASIA[A-Z0-9]{16}\b",
    "AIza": r"AIza[\w-]{35}",
    "xox": r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "gsk_": r"gsk_[A-Za-z0-9]{30,}",
    "nvapi-": r"nvapi-[\w-]{30,}",
    "tvly-": r"tvly-[\w-]{20,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "nlpk_": r"nlpk_[\w-]{10,2000}+\.[\w-]{43}",  # a gateway's access key
    "npm_": r"npm_[A-Za-z0-9]{36}",
    "pypi-": r"pypi-AgE[\w-]{40,}",
    "eyJ": r"eyJ(?<![\w-]eyJ)[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",
    "Bearer ": r"Bearer (?P<secret>(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*)",
    "://": r"://[^\s/:@]{0,100}:(?P<secret>(?![$<{\[])[^\s/@]{3,200})@",
    "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<secret>(?:[\w\s+/=:,\\]|-(?!-)){40,})",
}
_ASSIGNMENT = r"""([\w.-]{1,100})["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(.*?)(?:[ \t]#|$))"""
_SECRET_NAME = r"(?i)pass|pwd|secret|token|key|auth|credential|salt|private"
_PLAIN_VALUE = r"(?i)[a-z]+|.*[ (].*|[\d.:]+|[a-z.-]+:\d+|\$.*|[.~]?/[\w./-]*|\w+://[^@?]*|[\w-]+(\.[a-z-]+)+"
_PLACEHOLDERS = frozenset({"password", "changeme", "postgres", "required", "not-needed", "lm-studio", "placeholder"})


class Redactor:
    def __init__(self) -> None:
        self._keys: list[str] = []
        self._values: list[str] = []
        for name in key_variables():
            self.add_key(os.environ.get(name, ""))

    def add_key(self, key: str) -> None:
        """A key that nlpilot itself uses. A stand-in such as `ollama` is skipped, as it would garble ordinary text."""
        self._keys = _with(self._keys, [key.strip()])

    def learn(self, path: Path) -> None:
        """Note the values in a secret file that is about to be read, to keep them out of storage."""
        try:
            if path.is_file():
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    self._values = _with(self._values, _values_in(file.read(LARGEST_FILE)))
        except OSError:
            pass  # then the tool cannot read it either

    def keys(self, text: str) -> str:
        """Without nlpilot's own keys: fit for the model."""
        return _without(text, self._keys)

    def stored(self, text: str) -> str:
        """Also without well-known kinds of key, or values from secret files: fit for the disk."""
        if len(text) < SHORTEST:
            return text
        text = _without(_without(text, self._keys), self._values)
        for sign in _PATTERNS:
            if sign in text:
                text = _pattern(sign).sub(_masked, text)
        return text


@functools.cache
def _pattern(sign: str) -> re.Pattern[str]:
    return re.compile(_PATTERNS[sign], re.ASCII)


def _masked(match: re.Match[str]) -> str:
    start, end = match.span(match.lastgroup or 0)
    return match.string[match.start() : start] + MARK + match.string[end : match.end()]


def _with(known: list[str], new: Iterable[str]) -> list[str]:
    """Longest first, since one secret may contain another."""
    usable = {each for each in new if len(each) >= SHORTEST and each.lower() not in _PLACEHOLDERS and each not in MARK}
    return sorted(usable.union(known), key=len, reverse=True)


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MARK)
    return text


def _values_in(text: str) -> Iterable[str]:
    """What could be secret. `production` or `localhost:8080` is not, unless its name says so."""
    for line in map(str.strip, text.splitlines()):
        if re.fullmatch(r"[\w+/.-]+|(?=.*[a-z])[A-Za-z\d+/]{16,}==?", line):
            pairs = [("", line)]  # a bare token, or a line of a private key
        else:
            pairs = [(name, "".join(values)) for name, *values in re.findall(_ASSIGNMENT, line)]
        pairs += [("password", each) for each in re.findall(r"(?:\bpassword |://[^\s/:@]*:)([^\s@]+)", line)]
        for name, value in pairs:
            if re.search(_SECRET_NAME, name) or not re.fullmatch(_PLAIN_VALUE, value.strip()):
                yield value.strip()
