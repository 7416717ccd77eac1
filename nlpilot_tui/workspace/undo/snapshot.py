"""Bring the stored snapshot of a tree up to date, folder by folder, and report what differed."""

import contextlib
import os
import stat
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from nlpilot_tui.config import paths
from nlpilot_tui.core.messages import Frozen
from nlpilot_tui.workspace.undo.state import FOLDER, REPOSITORIES, UNSAVED, Change, State, digest_of, read_content
from nlpilot_tui.workspace.undo.store import Store

# Rewritten by every test run and worth nothing, so not even mentioned.
CACHES = frozenset({b"__pycache__", b".mypy_cache", b".pytest_cache", b".ruff_cache", b".hypothesis", b".DS_Store"})
DEPENDENCIES = frozenset({b"node_modules", b".venv", b".tox", b".nox", b".gradle", b".next", b".terraform", b"Pods"})
# A folder that holds one of these is an environment or a build cache, whatever it is called.
MARKERS = frozenset({b"pyvenv.cfg", b"CACHEDIR.TAG", b"conda-meta"})
_CLOSED = DEPENDENCIES | REPOSITORIES
_FILE_TYPE = 0o170000  # as `stat.S_IFMT`, without a call for each entry
_RECHECK = b""  # a stamp that no listing has

Facts = tuple[int, int, int, int, int]  # mode, size, change time, modification time, inode
Listing = dict[bytes, Facts]


class Limits(Frozen, frozen=True):
    file_bytes: int = 10_000_000
    snapshot_bytes: int = 400_000_000
    entries: int = 250_000
    seconds: float = 10  # for copying; the walk gets half as long again
    store_bytes: int = 1_000_000_000
    all_stores_bytes: int = 4_000_000_000
    days: float = 30


class Entry(Frozen, frozen=True, array_like=True, gc=False):
    facts: Facts
    digest: bytes
    settled: bool  # any further write would show in its facts


decode_entries = msgspec.msgpack.Decoder(dict[bytes, Entry]).decode
_encode = msgspec.msgpack.encode


class Snapshot:
    """One pass. A folder's row has a stamp only while it is known to be current; changes are reported only then."""

    def __init__(
        self, store: Store, limits: Limits, report: Callable[[list[Change]], None], stop: threading.Event
    ) -> None:
        self.store, self.limits, self.report, self.stop = store, limits, report, stop
        self._db = store.db
        self._root = store.absolute(b"")
        self._copy_until = time.monotonic() + limits.seconds
        self._room: int | None = None
        own = (paths.config_dir(), paths.data_dir(), paths.cache_dir(), paths.log_dir())
        self._own = {store.relative(folder.resolve()) for folder in own}

    def take(self, tops: list[bytes]) -> bool:
        """False if a limit or `stop` left some folders unvisited."""
        stamps = dict(self._db.execute("SELECT path, stamp FROM folders"))
        ignored = _ignored_names(self.store.root)
        # What git ignores goes last, so that a folder of data cannot use up the limits before the source is saved.
        first, last = deque(tops), deque[bytes]()
        entries, walk_until = 0, self._copy_until + self.limits.seconds / 2
        while queue := first or last:
            if self.stop.is_set():
                return False
            if entries > self.limits.entries or time.monotonic() > walk_until:
                with self.store.transaction():
                    self._db.executemany("UPDATE folders SET stamp = NULL WHERE path = ?", zip(stamps))
                return False
            folder = queue.popleft()
            listing = self._list(folder, top=folder in tops)
            if stamps.pop(folder, None) != (None if listing is None else digest_of(_encode(listing))):
                with self.store.transaction():
                    listing = self._update(folder, top=folder in tops)
            for name, facts in (listing or {}).items():
                if facts[0] & _FILE_TYPE == stat.S_IFDIR and name not in _CLOSED:
                    (last if name in ignored else queue).append(os.path.join(folder, name))
            entries += len(listing or ())
        return True

    def _list(self, folder: bytes, *, top: bool) -> Listing | None:
        """None for a folder that is not covered."""
        if folder in self._own:
            return None
        listing: Listing = {}
        try:
            with os.scandir(os.path.join(self._root, folder)) as found:
                for entry in found:
                    try:
                        info = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    name, mode = entry.name, info.st_mode
                    if mode & _FILE_TYPE in (stat.S_IFREG, stat.S_IFLNK):
                        listing[name] = (mode, info.st_size, info.st_ctime_ns, info.st_mtime_ns, info.st_ino)
                    elif stat.S_ISDIR(mode):
                        listing[name] = (mode, 0, 0, info.st_mtime_ns if name in DEPENDENCIES else 0, 0)
        except OSError:
            return None
        for name in listing.keys() & CACHES:
            del listing[name]
        return listing if top or listing.keys().isdisjoint(MARKERS) else None

    def _update(self, folder: bytes, *, top: bool) -> Listing | None:
        now = time.time_ns()
        # Listed again now that the store is locked, or another instance's newer row would look like a change.
        listing = self._list(folder, top=top)
        if listing is None:
            self._forget(folder)
            return None
        current, old = self._row(folder)
        new = {name: self._entry(folder, name, facts, old.get(name), now) for name, facts in listing.items()}
        changes: list[Change] = []
        for name in old.keys() | new.keys():
            before, after = old.get(name), new.get(name)
            if before is not after and (before or current):
                changes += self._compare(os.path.join(folder, name), before, after, current=current)
        stamp = digest_of(_encode(listing)) if all(entry.settled for entry in new.values()) else _RECHECK
        self._write(folder, stamp, new)
        if current and changes:
            self.report(changes)
        return listing

    def _entry(self, folder: bytes, name: bytes, facts: Facts, old: Entry | None, now: int) -> Entry:
        mode, size, changed, modified, _ = facts
        if old and old.facts == facts and old.settled and old.digest:
            return old
        if stat.S_ISDIR(mode):
            return Entry(facts, UNSAVED if name in _CLOSED else FOLDER, True)
        if name in REPOSITORIES or size > self.limits.file_bytes or not ((old and old.digest) or self._reserve(size)):
            return Entry(facts, UNSAVED, True)
        if self.stop.is_set() or time.monotonic() > self._copy_until:
            return Entry(facts, old.digest if old and old.facts == facts else UNSAVED, False)
        try:
            digest = self.store.save(read_content(os.path.join(self._root, folder, name), mode))
        except OSError:
            return Entry(facts, UNSAVED, True)
        # File times move in ticks, which some file systems make two seconds long.
        tick = 20_000_000 if changed % 10_000_000 else 2_000_000_000
        return Entry(facts, digest, abs(now - max(changed, min(modified, now))) > tick)

    def _reserve(self, size: int) -> bool:
        if self._room is None:
            (used,) = self._db.execute("SELECT total(bytes) FROM folders").fetchone()
            self._room = self.limits.snapshot_bytes - int(used)
        if size > self._room:
            return False
        self._room -= size
        return True

    def _compare(self, path: bytes, old: Entry | None, new: Entry | None, *, current: bool) -> Iterator[Change]:
        before, after = (State(entry.facts[0], entry.digest) if entry else None for entry in (old, new))
        was_folder, is_folder = (bool(state and state.digest == FOLDER) for state in (before, after))
        if before and was_folder and not is_folder:
            yield from self._removed(path, before, after)
            return
        if is_folder and not was_folder and current:
            self._write(path, _RECHECK, {})  # known to be new, so all that it holds is new too
        if old and new and UNSAVED in (old.digest, new.digest):
            if old.facts != new.facts:
                yield Change(path, before, after)
        elif before != after:
            yield Change(path, before, after)

    def _removed(self, path: bytes, before: State, after: State | None) -> Iterator[Change]:
        current = self._row(path)[0]
        inside = self._forget(path)
        yield Change(path, before if current else State(before.mode, UNSAVED), after)
        if current:
            yield from inside

    def _forget(self, folder: bytes) -> list[Change]:
        """Drop a folder's rows, and return all that they held as removed."""
        removed: list[Change] = []
        for name, entry in self._row(folder)[1].items():
            removed += self._compare(os.path.join(folder, name), entry, None, current=False)
        self._db.execute("DELETE FROM folders WHERE path = ?", (folder,))
        return removed

    def _row(self, folder: bytes) -> tuple[bool, dict[bytes, Entry]]:
        row = self._db.execute("SELECT stamp, listing FROM folders WHERE path = ?", (folder,)).fetchone()
        return (row[0] is not None, decode_entries(row[1])) if row else (False, {})

    def _write(self, folder: bytes, stamp: bytes, entries: dict[bytes, Entry]) -> None:
        saved = sum(entry.facts[1] for entry in entries.values() if entry.digest)
        self._db.execute("REPLACE INTO folders VALUES (?, ?, ?, ?)", (folder, stamp, saved, _encode(entries)))


def _ignored_names(root: Path) -> set[bytes]:
    with contextlib.suppress(OSError):
        if (root / ".gitignore").is_file():
            return {line.strip(b"/* \t") for line in (root / ".gitignore").read_bytes().splitlines()}
    return set()
