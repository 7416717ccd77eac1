"""Files whose contents decide what runs later: git's folder, and nlpilot's own configuration."""

from pathlib import Path

from nlpilot_tui.workspace.secrets import IGNORE_FILE
from nlpilot_tui.workspace.workspace import Workspace

CONFIGURATION = (".nlpilot", ".mcp.json", IGNORE_FILE)


def why_protected(path: Path, workspace: Workspace) -> str:
    """Why writing to this resolved path is dangerous; empty if it is not."""
    root = workspace.root
    parts = (path.relative_to(root) if path.is_relative_to(root) else path).parts
    # Windows drops a name's trailing dots and spaces, and most Macs ignore its case.
    names = {name.lower().rstrip(". ") for name in parts}
    if ".git" in names or path.is_relative_to((root / ".git").resolve()):
        return "It writes to git's own folder, which holds the history and names programs that git runs."
    linked = [(root / name).resolve() for name in CONFIGURATION]
    if names.intersection(CONFIGURATION) or any(map(path.is_relative_to, [*linked, *workspace.secrets.own_folders])):
        return "It changes nlpilot's own configuration, which decides what may run."
    return ""
