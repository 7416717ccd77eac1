"""A session's log keeps only the start of a long diff. The whole is a saved output."""

import contextlib
from pathlib import Path

from nlpilot_tui.core.messages import ToolResult

LOGGED_DIFF_CHARS = 50_000


def start_of_diff(diff: str) -> str:
    return diff[: diff.rfind("\n", 0, LOGGED_DIFF_CHARS) + 1] + "\\ Cut here: /output has the whole diff\n"


def whole_diff(result: ToolResult) -> str:
    """Or its start, if the saved output is gone."""
    if result.saved_diff:
        with contextlib.suppress(OSError):
            return Path(result.saved_diff).read_bytes().decode(errors="replace")
    return result.diff
