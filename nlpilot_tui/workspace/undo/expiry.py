"""Keep undo stores within their age and size."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from nlpilot_tui.workspace.undo.journal import decode_call, decode_changes
from nlpilot_tui.workspace.undo.snapshot import Limits, decode_entries
from nlpilot_tui.workspace.undo.state import Change
from nlpilot_tui.workspace.undo.store import DATABASE, Store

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


def _expire(store: Store, limits: Limits) -> None:
    db, cutoff = store.db, time.time() - limits.days * DAY
    # An expired step keeps its row, so that undoing it is an error and not a silent skip.
    with store.transaction():
        db.execute("DELETE FROM changes WHERE step IN (SELECT id FROM steps WHERE time < ?)", (cutoff,))
        db.execute("DELETE FROM steps WHERE time < ? AND (undone OR NOT size)", (cutoff,))
        _sweep(store)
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
            _sweep(store)


def _sweep(store: Store) -> None:
    used = {state.digest for change in _changes(store) for state in (change.before, change.after) if state}
    for (listing,) in store.db.execute("SELECT listing FROM folders"):
        used.update(entry.digest for entry in decode_entries(listing).values())
    unused = [row for row in store.db.execute("SELECT digest FROM contents") if row[0] not in used]
    store.db.executemany("DELETE FROM contents WHERE digest = ?", unused)


def _changes(store: Store) -> Iterator[Change]:
    for (batch,) in store.db.execute("SELECT changes FROM changes"):
        yield from decode_changes(batch)
    for (call,) in store.db.execute("SELECT call FROM running"):
        yield from decode_call(call).claims


def _remove_other_stores(own: Path, limits: Limits) -> None:
    """Those of projects that are no longer worked on, and the least recently used beyond the total."""
    stores = {path.parent: path.stat() for path in own.parent.glob(f"*/{DATABASE}")}
    total = 0
    for folder, info in sorted(stores.items(), key=lambda item: -item[1].st_mtime):
        total += info.st_size
        if folder != own and (total > limits.all_stores_bytes or time.time() - info.st_mtime > limits.days * DAY):
            with contextlib.suppress(Timeout):
                for lock in folder.glob("*.lock"):
                    with FileLock(lock, blocking=False):
                        pass
                shutil.rmtree(folder, ignore_errors=True)
