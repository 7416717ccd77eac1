"""Get at a file's content, and keep track of how much of it the model has seen."""

import difflib
import os
from pathlib import Path

from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.tools.base import Seen, ToolContext
from nlpilot_tui.workspace.workspace import Workspace


async def buffered(workspace: Workspace, path: Path) -> bytes | None:
    """The editor's text for a file, if there is an editor and it has one."""
    if workspace.buffers is None or not workspace.may_read(path) or (path.exists() and not path.is_file()):
        return None
    text = await workspace.buffers.read(path)
    # An editor may hand over bytes that it could not decode as U+FFFD; writing that back would lose them.
    return None if text is None or "\ufffd" in text else text.encode(errors="replace")


def not_found(workspace: Workspace, path: Path) -> ToolError:
    names = os.listdir(path.parent) if path.parent.is_dir() else []
    close = [path.with_name(name) for name in difflib.get_close_matches(path.name, names[:5000], 3, 0.7)]
    hint = " or ".join(workspace.display(each) for each in close if not workspace.secrets.covers(each))
    problem = f"{workspace.display(path)} does not exist."
    return ToolError(f"{problem} Did you mean {hint}?" if hint else problem)


def line_count(content: bytes) -> int:
    newlines = content.count(b"\n")
    return newlines + 1 if content and not content.endswith(b"\n") else newlines


def lines_seen(context: ToolContext, path: Path, content: bytes) -> int:
    """How many lines from the top the model has seen, as they are now."""
    seen = context.seen.get(path)
    return seen.lines if seen and seen.content_hash == hash(content) else 0


def seen_whole(context: ToolContext, path: Path, content: bytes) -> bool:
    return lines_seen(context, path, content) >= line_count(content)


def note_seen(context: ToolContext, path: Path, content: bytes, first: int = 1, last: int | None = None) -> None:
    known = lines_seen(context, path, content)
    if first <= known + 1:
        context.seen[path] = Seen(hash(content), line_count(content) if last is None else max(known, last))
