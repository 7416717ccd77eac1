"""Get at a file's content, and keep track of how much of it the model has seen."""

import difflib
import os
from pathlib import Path

from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.tools.base import ToolContext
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
    return ToolError(f"{workspace.display(path)} does not exist.{f' Did you mean {hint}?' if hint else ''}")


def line_count(content: bytes) -> int:
    return content.count(b"\n") + (content[-1:] not in (b"", b"\n"))


# `context.seen` holds the content's hash plus the number of lines at its end that are still unseen,
# so that reading a file page by page adds up to having seen it.


def unseen_lines(context: ToolContext, path: Path, content: bytes) -> int:
    total = line_count(content)
    unseen = context.seen.get(path, hash(content) + total) - hash(content)
    return unseen if 0 <= unseen <= total else total


def note_seen(context: ToolContext, path: Path, content: bytes, first: int = 1, last: int | None = None) -> None:
    total, unseen = line_count(content), unseen_lines(context, path, content)
    if first <= total - unseen + 1:
        context.seen[path] = hash(content) + min(unseen, 0 if last is None else max(0, total - last))
