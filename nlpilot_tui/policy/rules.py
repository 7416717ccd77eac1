"""Allow and deny rules: `bash`, `bash(npm test:*)`, `edit(src/**)`, `web_fetch(example.com)`, `server__*`."""

import functools
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from nlpilot_tui.core.errors import ConfigError
from nlpilot_tui.core.messages import Frozen
from nlpilot_tui.core.tool import Action
from nlpilot_tui.policy.verdict import Argv, Verdict

ALL_EDITS = "edit(**)"
# What other agents call our tools.
ALIASES = {"shell": "bash", "read": "view", "write": "edit", "webfetch": "web_fetch", "websearch": "web_search"}


class Request(Frozen, frozen=True):
    """A call, as rules see it."""

    tool: str
    action: Action
    verdict: Verdict
    root: Path


class Rule(Frozen, frozen=True):
    tool: str
    pattern: str = ""

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool

    def names(self, tool: str) -> bool:
        return fnmatchcase(tool.lower(), self.tool.lower())

    @property
    def prefix(self) -> Argv | None:
        """The words that a command must begin with, for a pattern that ends in `:*` or ` *`."""
        return _words(self.pattern[:-2]) if self.pattern.endswith((":*", " *")) else None


def parse_rule(text: str) -> Rule:
    found = re.fullmatch(r"([\w*?.:-]+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)
    if not found or (found[2] is not None and not found[2].strip()):
        raise ConfigError(f"{text!r} is not a rule. Write a tool's name, or for instance 'bash(npm test:*)'.")
    name, pattern = found[1], (found[2] or "").strip()
    if name.lower() == "write" and not pattern:
        return parse_rule(ALL_EDITS)
    return Rule(ALIASES.get(name.lower(), name), "" if pattern in ("*", ":*") else pattern)


def parse_rules(texts: Iterable[str]) -> list[Rule]:
    """Each text may hold several rules, with commas between them."""
    pieces = (piece for text in texts for piece in re.findall(r"[^,(]*\(.*?\)\s*(?=,|$)|[^,]+", text, re.DOTALL))
    return [parse_rule(piece) for piece in pieces if piece.strip()]


def denying(rules: Sequence[Rule], request: Request) -> Rule | None:
    """A rule that touches any part of the call. This errs towards a match."""
    return next((rule for rule in rules if _denies(rule, request)), None)


def allows(rules: Sequence[Rule], request: Request) -> bool:
    """Whether the rules cover every part of the call. This errs against a match."""
    action, verdict = request.action, request.verdict
    own = [rule for rule in rules if rule.names(request.tool)]
    if action.command:
        if any(rule.pattern in ("", action.command.strip()) for rule in own):
            return True
        parts = verdict.changers or verdict.programs  # an errand asks about read-only commands too
        return bool(parts) and not verdict.opaque and all(any(_begins(argv, rule) for rule in own) for argv in parts)
    own += [rule for rule in rules if rule.pattern and rule.names("edit" if action.change else "view")]
    if verdict.secrets:
        own = [rule for rule in own if rule.pattern.strip("*/")]  # a secret file must be named
    if any(not rule.pattern for rule in own):
        return True
    if action.web:
        return any(rule.names(request.tool) and _on_site(action.web, rule.pattern) for rule in own)
    files = verdict.writes or verdict.secrets
    return bool(files) and all(any(_under(path, rule.pattern, request.root) for rule in own) for path in files)


def _denies(rule: Rule, request: Request) -> bool:
    action, verdict = request.action, request.verdict
    if not rule.pattern:
        replaces = action.change is not None and action.change.before is not None
        return rule.names(request.tool) or (replaces and rule.names("edit"))
    if action.command and (rule.names(request.tool) or rule.names("bash")):
        return rule.pattern == action.command.strip() or any(_may_be(argv, rule) for argv in verdict.programs)
    if rule.names(request.tool) and action.web:
        return _on_site(action.web, rule.pattern)
    files = [
        *(verdict.writes if rule.names(request.tool) or rule.names("edit") else ()),
        *(verdict.reads if rule.names(request.tool) or rule.names("view") else ()),
    ]
    return any(_under(path, rule.pattern, request.root) for path in files)


def _begins(argv: Argv, rule: Rule) -> bool:
    prefix = rule.prefix
    return argv[: len(prefix)] == prefix if prefix else argv == _words(rule.pattern)


def _may_be(argv: Argv, rule: Rule) -> bool:
    """`git push` is also `/usr/bin/git -C dir push`: the program, and then the other words in their order."""
    program, *wanted = rule.prefix or _words(rule.pattern) or ("",)
    if not argv or not fnmatchcase(os.path.basename(argv[0]).lower(), os.path.basename(program).lower()):
        return False
    rest = iter(argv[1:])
    return all(any(word == each or fnmatchcase(word, each) for word in rest) for each in wanted)


def _words(text: str) -> Argv:
    try:
        return tuple(shlex.split(text))
    except ValueError:
        return (text,)


def host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""


def _on_site(url: str, pattern: str) -> bool:
    site = pattern.removeprefix("domain:")
    if "://" not in site:
        return fnmatchcase(host_of(url), host_of(f"//{site}"))
    return fnmatchcase(host_of(url), host_of(site)) and url.startswith(site.rstrip("*"))


def _under(path: Path, pattern: str, root: Path) -> bool:
    """Whether the path, or a folder that holds it, matches. A relative pattern starts at the root."""
    if pattern.startswith(("/", "~")) or os.path.isabs(pattern):
        return bool(_glob(Path(os.path.expanduser(pattern)).as_posix()).fullmatch(path.as_posix()))
    if not path.is_relative_to(root):
        return pattern == "**"
    anywhere = "**/" if pattern.startswith("*") and "/" not in pattern else ""
    return bool(_glob(anywhere + pattern.removeprefix("./")).fullmatch(path.relative_to(root).as_posix()))


@functools.cache
def _glob(pattern: str) -> re.Pattern[str]:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.findall(r"\*\*/|\*\*|.", pattern.removesuffix("/**").rstrip("/"), re.DOTALL)
    return re.compile("".join(wild.get(piece) or re.escape(piece) for piece in pieces) + "(?:/.*)?", re.DOTALL)
