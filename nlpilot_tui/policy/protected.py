"""Files whose contents decide what runs later: git's folder, and nlpilot's own configuration."""

import os
from pathlib import Path

from nlpilot_tui.workspace.sandbox import PROTECTED_FILES, PROTECTED_FOLDERS
from nlpilot_tui.workspace.workspace import Workspace

GIT = "It writes to git's own folder, which holds the history and names programs that git runs."
OURS = "It changes nlpilot's own configuration, which decides what may run."


def why_protected(path: Path, workspace: Workspace) -> str:
    """Why writing to this resolved path is dangerous; empty if it is not."""
    root, inside = os.path.join(workspace.root, ""), os.path.join(path, "")
    # Windows drops a name's trailing dots and spaces, and most Macs ignore its case.
    names = {name.rstrip(". ") for name in inside.removeprefix(root).lower().split(os.sep)}
    for name in (*PROTECTED_FOLDERS, *PROTECTED_FILES):
        links = filter(os.path.islink, (os.path.join(level, name) for level in workspace.secrets.levels))
        if name in names or any(path.is_relative_to(os.path.realpath(link)) for link in links):
            return GIT if name == ".git" else OURS
    return OURS if any(inside.startswith(os.path.join(each, "")) for each in workspace.secrets.own_folders) else ""
