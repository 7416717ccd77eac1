"""Describe a folder in few tokens."""

import contextlib
import os
from collections import Counter
from pathlib import Path

from nlpilot_tui.core.text import count
from nlpilot_tui.tools.base import ToolContext
from nlpilot_tui.workspace import ripgrep
from nlpilot_tui.workspace.workspace import Workspace


async def tree(context: ToolContext, folder: Path, depth: int | None = None, glob: str = "") -> str:
    """A line for each file down to `depth`, and for each folder there. A glob looks at any depth by default."""
    workspace, limit = context.workspace, context.settings.grep_chars
    names, complete = await ripgrep.list_files(folder, workspace.secrets, glob)
    prefix = "" if folder == workspace.root else workspace.display(folder).rstrip("/") + "/"
    if glob:
        wanted = ripgrep.matcher(glob)
        names = [name for name in names if wanted(name) or wanted(prefix + name)]
        lines = [name for name in names if not depth or name.count("/") < depth]
    else:
        levels = max(1, depth or 2)
        lines = _levels(workspace, folder, names, levels, complete)
        # A shallower listing that is whole says more than a deep one that stops at the letter b.
        while levels > 1 and sum(len(prefix + line) + 1 for line in lines) > limit:
            levels = min(levels - 1, max(line.count("/") for line in lines) or 1)
            lines = _levels(workspace, folder, names, levels, complete)
    text = "\n".join(prefix + line for line in lines)
    if len(text) > limit:
        text = text[: limit - 100].rpartition("\n")[0]
        left_out = len(lines) - len(text.split("\n"))
        text += f"\n[… {left_out:,} more. Narrow the path or glob.]"
    if glob and len(lines) < len(names):
        text += f"\n[{len(names) - len(lines):,} more lie deeper than depth {depth}.]"
    if not complete:
        text += "\n[The folder is too large to walk whole, so files are missing.]"
    return text.lstrip("\n") or ("No files match." if glob else "(empty folder)")


def _levels(workspace: Workspace, folder: Path, names: list[str], depth: int, complete: bool) -> list[str]:
    lines = [name for name in names if name.count("/") < depth]
    deeper = Counter("/".join(name.split("/")[:depth]) for name in names if name.count("/") >= depth)
    parents = {"/".join(name.split("/")[:n]) for name in [*lines, *deeper] for n in range(name.count("/") + 1)}
    lines += [f"{name}/ ({count(files, 'file')})" for name, files in deeper.items()]
    # ripgrep names neither links nor empty folders.
    for parent in sorted(parents | {""})[:500]:
        with contextlib.suppress(OSError), os.scandir(folder / parent) as entries:
            for entry in entries:
                name = os.fsencode(f"{parent}/{entry.name}".lstrip("/")).decode(errors="replace")
                if name in parents or name in deeper or entry.name in ripgrep.SKIPPED:
                    continue
                if entry.is_symlink() and not workspace.secrets.covers(entry.path):
                    lines.append(f"{name} -> {workspace.display(workspace.resolve(entry.path))}")
                elif entry.is_dir(follow_symlinks=False) and (not complete or _is_empty(entry.path)):
                    lines.append(f"{name}/")
    return sorted(lines)


def _is_empty(folder: str) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return next(entries, None) is None
    return True
