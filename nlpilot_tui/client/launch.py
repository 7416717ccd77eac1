"""How to start an agent."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from nlpilot_tui.core.messages import Json

Command = Sequence[str] | str | None
Folder = str | os.PathLike[str]
NLPILOT = (sys.executable, "-P", "-m", "nlpilot_tui", "acp")  # -P: a project's files must not shadow modules
TAKES_MODEL_FLAG = ("nlpilot", "copilot")  # on a custom endpoint, these may need a model to start at all


class StartOptions(TypedDict, total=False):
    model: str | None
    mode: str | None
    resume: str | None  # a session's id
    mcp_servers: Sequence[Json]
    env: Mapping[str, str] | None  # added to this program's
    start_timeout: float
    idle_timeout: float | None


DEFAULTS = StartOptions(
    model=None, mode=None, resume=None, mcp_servers=(), env=None, start_timeout=60, idle_timeout=600
)


def with_defaults(options: StartOptions) -> StartOptions:
    if unknown := options.keys() - DEFAULTS.keys():
        raise TypeError(f"There is no option {unknown.pop()!r}. Use {', '.join(DEFAULTS)}.")
    return DEFAULTS | options


def words_of(command: Command) -> list[str]:
    if isinstance(command, str):
        # On Windows, a backslash is part of a path and escapes nothing.
        command = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    return list(command or NLPILOT)


def takes_model_flag(words: Sequence[str]) -> bool:
    return any(Path(word).name.startswith(TAKES_MODEL_FLAG) for word in words)
