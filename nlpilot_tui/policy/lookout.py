"""Keep track of the workspace's secret files, since a script can print one that no call has named."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator

from nlpilot_tui.core.messages import Frozen
from nlpilot_tui.policy.redaction import Redactor
from nlpilot_tui.workspace.sandbox import PACKAGES
from nlpilot_tui.workspace.secrets import secret_name
from nlpilot_tui.workspace.workspace import Workspace

MOST_ENTRIES = 200_000
MOST_FILES = 200
SKIPPED = PACKAGES | {".git"}
TICK = 50_000_000  # nanoseconds within which a second change may leave a file's time as it was

Stamp = tuple[int, int, int]


class Folder(Frozen, frozen=True):
    stamp: Stamp | None
    entries: int
    folders: list[str]
    secrets: list[str]


class Lookout:
    """Only folders and files that have changed are read again."""

    def __init__(self, workspace: Workspace, redactor: Redactor) -> None:
        self._workspace, self._redactor = workspace, redactor
        self._folders: dict[str, Folder] = {}
        self._files: dict[str, Stamp | None] = {}
        self._listing: list[Stamp | None] = []

    def look(self) -> None:
        if (listing := list(map(_stamp, self._workspace.secrets.ignore_files))) != self._listing or None in listing:
            self._folders, self._listing = {}, listing
        for path in sorted(self._secret_files(), key=lambda each: not secret_name(os.path.basename(each)))[:MOST_FILES]:
            stamp = _stamp(path)
            if stamp is None or stamp != self._files.get(path):
                self._redactor.suspect(path, str(self._workspace.root))
                self._files[path] = stamp

    def _secret_files(self) -> Iterator[str]:
        """The nearest first."""
        covers, waiting, entries = self._workspace.secrets.matcher(), deque(map(str, self._workspace.roots)), 0
        own = set(map(str, self._workspace.secrets.own_folders))
        while waiting and entries < MOST_ENTRIES:
            path = waiting.popleft()
            stamp, folder = _stamp(path), self._folders.get(path)
            if stamp is None or folder is None or folder.stamp != stamp:
                folder = self._folders[path] = _listed(path, stamp, covers)
            entries += folder.entries
            waiting += (each for each in folder.folders if each not in own)
            yield from folder.secrets


def _listed(path: str, stamp: Stamp | None, covers: Callable[[str, bool], bool]) -> Folder:
    try:
        entries = [(each, each.is_dir(follow_symlinks=False)) for each in os.scandir(path)]
    except OSError:
        entries = []
    folders = [each.path for each, is_folder in entries if is_folder and each.name not in SKIPPED]
    secrets = [each.path for each, is_folder in entries if not is_folder and covers(each.path, False)]
    return Folder(stamp, len(entries), folders, secrets)


def _stamp(path: str) -> Stamp | None:
    """None while it is too fresh to tell a later change by."""
    try:
        info = os.stat(path)
    except OSError:
        return (0, 0, 0)
    return (info.st_ctime_ns, info.st_mtime_ns, info.st_size) if time.time_ns() - info.st_ctime_ns > TICK else None
