"""Keep secrets out of what the model reads and of what is stored."""

import functools
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from nlpilot_tui.config.keys import key_variables
from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.workspace.files import as_utf8, is_binary, open_regular
from nlpilot_tui.workspace.secrets import secret_name

MARK = "[nlpilot:" + "redacted]"  # in two parts, or nlpilot would refuse to write this very file
SHORTEST = 8
LARGEST_FILE = 256_000
MOST_SUSPECTS = 2000  # each is looked for in all that is stored

_TOKEN = r"(?P<secret>(?=[\w+/.=%-]{0,200}\d)[\w+/.=%-]{16,})"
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
    "earer ": r"[Bb]earer (?P<secret>(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*)",
    "://": r"://[^\s/:@\[]{0,100}:(?P<secret>(?![$<{\[])[^\s/@]{3,200})@",
    # As in .git/config and .npmrc, which are too ordinary to ask about.
    "http": r"https?://(?P<secret>[\w.~%-]{20,300}):?@",
    "asic ": r"(?i:authorization: basic) (?P<secret>[A-Za-z\d+/]{12,}=*)",
    ":_": r""":_(?:authToken|auth|password) ?= ?\\?["']?(?P<secret>[\w+/.=-]{8,})""",
    "_auth": rf"""_auth(?:Token)?=\\?["']?{_TOKEN}""",
    "npmAuthToken": rf"""npmAuthToken: \\?["']?{_TOKEN}""",
    "?": rf"[?&](?i:(?:api[_-]?|subscription-)?key|(?:access_)?token)={_TOKEN}",
    "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<secret>(?:[\w\s+/=:,\\]|-(?!-)){40,})",
}
_ASSIGNMENT = r"""([\w.-]{1,100})["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(.*?)(?:[ \t]#|$))"""
_SECRET_NAME = r"(?i)pass|pwd|secret|token|key|auth|credential|salt|private"
_SURELY_SECRET_NAME = r"(?i)(pass(word|wd|phrase)?|pwd|secret|token|key|auth|credentials?|salt)(_base|_?\d+)?$"
_RANDOM = r"(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}"
_PLAIN_VALUE = r"(?i)[a-z]+|.*[ (].*|[\d.:]+|[a-z.-]+:\d+|\$.*|[.~]?/[\w./-]*|\w+://[^@?]*|[\w-]+(\.[a-z-]+)+"
_PLACEHOLDERS = frozenset({"password", "changeme", "postgres", "required", "not-needed", "lm-studio", "placeholder"})


class Redactor:
    def __init__(self) -> None:
        self._keys: list[str] = []
        self._values: list[str] = []
        self._suspects: dict[tuple[str, str], None] = {}  # the text that would give a value away, and that value
        for name in key_variables():
            self.add_key(os.environ.get(name, ""))

    def add_key(self, key: str) -> None:
        """A key that nlpilot itself uses. A stand-in such as `ollama` is skipped, as it would garble ordinary text."""
        self._keys = _with(self._keys, [key.strip()])

    def learn(self, path: Path) -> None:
        """Note the values in a secret file that is about to be read, to keep them out of storage."""
        self._values = _with(self._values, (value for _, _, value in _values_in(path)))

    def suspect(self, path: str, folder: str) -> None:
        """Note the values in a secret file that a command may print, to keep them out of storage once one turns up.

        Many are ordinary words, such as the name of the project's `folder`. Those only count with their whole line.
        """
        suspects = dict(self._suspects)  # another thread may be going through the old one
        # Half the room is kept for well-known files, since .nlpilotignore may list a whole folder of data.
        room = MOST_SUSPECTS if secret_name(os.path.basename(path)) else MOST_SUSPECTS // 2
        for line, name, value in itertools.islice(_values_in(Path(path)), MOST_SUSPECTS // 4):
            sure = (re.search(_SURELY_SECRET_NAME, name) or re.search(_RANDOM, value)) and value not in folder
            if _usable(value) and len(suspects) < room:
                suspects[value if sure else line, value] = None
        self._suspects = suspects

    def keys(self, text: str) -> str:
        """Without nlpilot's own keys: fit for the model."""
        return _without(text, self._keys)

    def stored(self, text: str) -> str:
        """Also without well-known kinds of key, or values from secret files: fit for the disk."""
        if len(text) < SHORTEST:
            return text
        if shown := {value for sign, value in self._suspects if sign in text}.difference(self._values):
            self._values = _with(self._values, shown)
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
    return sorted({*known, *filter(_usable, new)}, key=len, reverse=True)


def _usable(secret: str) -> bool:
    return len(secret) >= SHORTEST and secret.lower() not in _PLACEHOLDERS and secret not in MARK


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MARK)
    return text


def _text_of(path: Path) -> str:
    try:
        with open_regular(path) as file:
            data = as_utf8(file.read(LARGEST_FILE))
    except (OSError, ToolError):
        return ""  # then no tool can read it either
    return "" if is_binary(data) else data.decode("utf-8-sig", "replace")


def _values_in(path: Path) -> Iterable[tuple[str, str, str]]:
    """What could be secret, by line and name. `production` or `localhost:8080` is not, unless its name says so."""
    for line in map(str.strip, _text_of(path).splitlines()):
        if re.fullmatch(r"[\w+/.-]+|(?=.*[a-z])[A-Za-z\d+/]{16,}==?", line):
            pairs = [("", line)]  # a bare token, or a line of a private key
        else:
            pairs = [(name, "".join(values)) for name, *values in re.findall(_ASSIGNMENT, line)]
        pairs += [("password", each) for each in re.findall(r"(?:\bpassword |://[^\s/:@]*:)([^\s@]+)", line)]
        for name, value in pairs:
            if re.search(_SECRET_NAME, name) or not re.fullmatch(_PLAIN_VALUE, value.strip()):
                yield line, name, value.strip()
