"""Carry out changes on disk, wherever a path is still as they expect."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import sys

from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.workspace.undo.snapshot import CACHES
from nlpilot_tui.workspace.undo.state import FOLDER, LATER, Change, State, in_repository, state_at
from nlpilot_tui.workspace.undo.store import Store

CONFLICT = "it has changed since, so it is kept as it is"
NO_COPY = "undo has no copy of it (a big or unreadable file, or a dependency folder)"
REPOSITORY = "undo never touches a repository's own files"
NO_ROOM = "the disk is full; make room, then try again"
NOT_EMPTY = "it now holds other files, so it is kept"


def apply(store: Store, changes: list[Change]) -> dict[Change, str]:
    """Returns those that were left out, each with the reason."""
    left: dict[Change, str] = {}
    due = [change for change in sorted(changes, key=lambda each: each.path) if _is_due(store, change, left)]
    folders = [change for change in due if _is_folder(change.before) or _is_folder(change.after)]
    # Folders are opened up first and get their own modes last, since a read-only one would refuse the rest.
    for work, batch in ((_open_up, folders), (_remove, due[::-1]), (_create, due), (_set_mode, folders[::-1])):
        for change in batch:
            if change not in left:
                try:
                    work(store, store.absolute(change.path), change)
                except (OSError, NlpilotError) as error:
                    left[change] = _reason(error)
    return left


def _is_due(store: Store, change: Change, left: dict[Change, str]) -> bool:
    if in_repository(change.path):
        left[change] = REPOSITORY
    elif not change.covered:
        left[change] = NO_COPY
    else:
        try:
            path = store.absolute(change.path)
            # What lies behind a link is another file, whatever it holds.
            found = state_at(path) if _is_direct(path) else None
            if found != change.after and (found != change.before or (change.after and change.after.digest == LATER)):
                left[change] = CONFLICT
            return found != change.after and change not in left
        except OSError as error:
            left[change] = _reason(error)
    return False


def _open_up(store: Store, path: bytes, change: Change) -> None:
    if change.before and _is_folder(change.before):
        os.chmod(path, stat.S_IMODE(change.before.mode) | stat.S_IRWXU)


def _remove(store: Store, path: bytes, change: Change) -> None:
    before, after = change.before, change.after
    if before is None or (after and _is_folder(before) == _is_folder(after)):
        return
    if after and not _is_folder(after):
        store.content(after)  # nothing goes unless its replacement is at hand
    if not _is_folder(before):
        os.unlink(path)
    elif CACHES.issuperset(os.listdir(path)):
        shutil.rmtree(path)
    else:
        os.chmod(path, stat.S_IMODE(before.mode))
        raise NlpilotError(NOT_EMPTY)


def _create(store: Store, path: bytes, change: Change) -> None:
    after = change.after
    if after is None:
        return
    if not _is_direct(path):
        raise NlpilotError(CONFLICT)
    if _is_folder(after):
        os.makedirs(path, 0o700, exist_ok=True)
    elif change.before and change.before.digest == after.digest and stat.S_ISREG(change.before.mode | after.mode):
        os.chmod(path, stat.S_IMODE(after.mode))
    else:
        _replace(path, store.content(after), after.mode)


def _replace(path: bytes, content: bytes, mode: int) -> None:
    """In one move, so that a full disk leaves the old file whole."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".nlpilot-{secrets.token_hex(4)}".encode())
    try:
        if stat.S_ISLNK(mode):
            os.symlink(content, draft)
        else:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
            if sys.platform != "win32":
                with contextlib.suppress(OSError):  # only root may
                    old = os.lstat(path)
                    os.chown(draft, old.st_uid, old.st_gid)
            os.chmod(draft, stat.S_IMODE(mode))
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def _set_mode(store: Store, path: bytes, change: Change) -> None:
    if change.after and _is_folder(change.after):
        os.chmod(path, stat.S_IMODE(change.after.mode))


def _is_folder(state: State | None) -> bool:
    return state is not None and state.digest == FOLDER


def _is_direct(path: bytes) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder


def _reason(error: OSError | NlpilotError) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return NO_ROOM
    return (error.strerror or str(error)).lower() if isinstance(error, OSError) else str(error)
