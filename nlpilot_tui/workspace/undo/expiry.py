"""Keep undo stores within their age and size, and free of deleted sessions."""

import contextlib
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.workspace.undo.journal import ERASED, Call, decode_call, decode_changes
from nlpilot_tui.workspace.undo.snapshot import Limits, decode_entries
from nlpilot_tui.workspace.undo.state import Change
from nlpilot_tui.workspace.undo.store import DATABASE, Store, stores_dir

DAY = 86_400


def tidy(store: Store, limits: Limits) -> None:
    """Cheap unless a day has passed or the store has outgrown its cap."""
    mark = store.folder / "tidied"
    new = not mark.exists()
    due = store.size() > limits.store_bytes or (not new and time.time() - mark.stat().st_mtime > DAY)
    if due:
        _expire(store, limits)
    if due or new:
        mark.touch(0o600)
        _remove_other_stores(store.folder, limits)


def erase_sessions(project_key: str, sessions: Iterable[str], *, last: bool) -> None:
    """Remove their steps and the file versions that only those need; after a project's `last` session, its store."""
    folder = stores_dir() / project_key
    if (last and _remove_if_idle(folder)) or not (folder / DATABASE).exists():
        return
    try:
        with contextlib.closing(sqlite3.connect(folder / DATABASE, timeout=30, isolation_level=None)) as db:
            db.executescript("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")
            for session in sessions:
                db.execute("DELETE FROM changes WHERE step IN (SELECT id FROM steps WHERE session = ?)", (session,))
                db.execute("DELETE FROM steps WHERE session = ? AND undone NOT IN (0, ?)", (session, ERASED))
                db.execute("DELETE FROM news WHERE session = ?", (session,))
                # Blank rows stay, so that a copy of the session cannot take a partial rewind for a whole one.
                blank = msgspec.msgpack.encode(Call(session, ""))
                db.execute("UPDATE steps SET undone = ?, call = ? WHERE session = ?", (ERASED, blank, session))
            _sweep(db)
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise NlpilotError(f"The undo snapshots could not be deleted ({error}). Remove {folder}.") from error


def _expire(store: Store, limits: Limits) -> None:
    db, cutoff = store.db, time.time() - limits.days * DAY
    # An expired step keeps its row, so that undoing it is an error and not a silent skip.
    with store.transaction():
        db.execute("DELETE FROM changes WHERE step IN (SELECT id FROM steps WHERE time < ?)", (cutoff,))
        db.execute("DELETE FROM steps WHERE time < ? AND (undone NOT IN (0, ?) OR NOT size)", (cutoff, ERASED))
        _sweep(db)
        running = {decode_call(call).owner for (call,) in db.execute("SELECT call FROM running")}
        for sign in store.folder.glob("*.alive"):
            if sign.stem not in running and not store.is_alive(sign.stem):
                store.forget_owner(sign.stem)
    # Well under the cap, or every later step would have to do this again.
    while store.size() > limits.store_bytes * 0.8:
        with store.transaction():
            steps = [step for (step,) in db.execute("SELECT DISTINCT step FROM changes ORDER BY step")]
            if len(steps) < 2:
                return
            db.execute("DELETE FROM changes WHERE step <= ?", (steps[(len(steps) - 1) // 4],))
            _sweep(db)


def _sweep(db: sqlite3.Connection) -> None:
    used = {state.digest for change in _changes(db) for state in (change.before, change.after) if state}
    for (listing,) in db.execute("SELECT listing FROM folders"):
        used.update(entry.digest for entry in decode_entries(listing).values())
    unused = [row for row in db.execute("SELECT digest FROM contents") if row[0] not in used]
    db.executemany("DELETE FROM contents WHERE digest = ?", unused)


def _changes(db: sqlite3.Connection) -> Iterator[Change]:
    for (batch,) in db.execute("SELECT changes FROM changes"):
        yield from decode_changes(batch)
    for (call,) in db.execute("SELECT call FROM running"):
        yield from decode_call(call).claims


def _remove_other_stores(own: Path, limits: Limits) -> None:
    """Those of projects that are no longer worked on, and the least recently used beyond the total."""
    stores = {path.parent: path.stat() for path in own.parent.glob(f"*/{DATABASE}")}
    total = 0
    for folder, info in sorted(stores.items(), key=lambda item: -item[1].st_mtime):
        total += info.st_size
        if folder != own and (total > limits.all_stores_bytes or time.time() - info.st_mtime > limits.days * DAY):
            _remove_if_idle(folder)


def _remove_if_idle(folder: Path) -> bool:
    try:
        for lock in folder.glob("*.lock"):
            with FileLock(lock, blocking=False):
                pass
    except Timeout:
        return False
    shutil.rmtree(folder, ignore_errors=True)
    return True
