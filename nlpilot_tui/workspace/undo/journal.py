"""Record what each changing call does: a file tool's one file, or all that differs after a command."""

import contextlib
import os
import stat
import threading
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from nlpilot_tui.core.messages import Frozen
from nlpilot_tui.core.tool import FileChange
from nlpilot_tui.workspace.undo.snapshot import Limits, Snapshot
from nlpilot_tui.workspace.undo.state import (
    LATER,
    UNSAVED,
    Change,
    State,
    digest_of,
    in_repository,
    read_content,
    state_at,
)
from nlpilot_tui.workspace.undo.store import Store

HEARTBEAT = 0.25  # seconds between signs of life
PAST_REDO, ERASED = -1, -2  # a step's `undone`, after a newer change and after its session was deleted
TOO_WIDE = "Shell changes are not covered by undo in a home folder or above it; file edits are."
TOO_LARGE = "This folder is too large to snapshot whole, so undo covers only some of what commands change in it."
KILLED = "nlpilot was killed, or lost its undo store, while this ran."


class Call(Frozen, frozen=True):
    session: str
    title: str
    notes: tuple[str, ...] = ()  # what undoing it will not cover
    owner: str = ""  # the instance that ran it
    exact: bool = False  # its changes are known to be its own, so undoing it needs no confirmation
    claims: tuple[Change, ...] = ()  # while a file tool runs: its file, then the folders that it will create
    aside: bool = False  # a hook or a check, which is recorded only if it changes something
    group: str = ""  # the same for an edit, its checks and its hooks, which are undone together


decode_call = msgspec.msgpack.Decoder(Call).decode
decode_changes = msgspec.msgpack.Decoder(list[Change]).decode
_encode = msgspec.msgpack.encode


class Journal:
    """Calls may overlap, also across instances. Each change is recorded once, so steps always undo in order."""

    def __init__(self, store: Store, roots: list[Path], limits: Limits) -> None:
        self.store, self.limits = store, limits
        self._db = store.db
        narrow = [root for root in dict.fromkeys(roots) if not _too_wide(root)]
        tops = [root for root in narrow if not any(other in root.parents for other in narrow)]
        self._tops = [b"" if root == store.root else store.relative(root) for root in tops]
        self._gaps = (TOO_WIDE,) if len(narrow) < len(set(roots)) else ()

    def seed(self, stop: threading.Event) -> None:
        """Do ahead of time the copying that the first command would wait for."""
        self.recover()
        self._snapshot(stop=stop, limits=replace(self.limits, seconds=12 * self.limits.seconds))

    def begin_command(self, call: Call, stop: threading.Event) -> tuple[int, tuple[str, ...]]:
        """Its number, and why it is not wholly covered."""
        self.recover()
        gaps = self._gaps if self._snapshot(stop=stop) else (*self._gaps, TOO_LARGE)
        self.store.sign_of_life(self.store.owner).touch(0o600)
        number = 0 if stop.is_set() else self._begin(replace(call, notes=(*call.notes, *gaps)))
        return number, gaps

    def begin_edit(self, call: Call, edit: FileChange) -> int:
        self.recover()
        self.catch_up()
        path = self.store.relative(edit.path)
        with self.store.transaction():
            before = self._saved(path)
            if edit.before is not None and not in_repository(path):
                # It may come from an editor's unsaved buffer, which is what the user will want back.
                before = State(before.mode if before else stat.S_IFREG | 0o644, self.store.save(edit.before))
            claims = [Change(path, before, State(0, digest_of(edit.after)))]
            claims += (Change(self.store.relative(up), None, None) for up in edit.path.parents if not up.exists())
            return self._begin(replace(call, claims=tuple(claims)))

    def finish(self, number: int, *, succeeded: bool = False, until: float | None = None) -> None:
        """`until` is when the call's instance was last alive, if it was killed."""
        call = self._running().get(number)
        if call is None:
            return
        if call.claims:
            self.catch_up()  # while the claims stand, so that no command is blamed for them
        else:
            self._snapshot(finishing=number, until=until)
        with self.store.transaction():
            if self._db.execute("DELETE FROM running WHERE id = ?", (number,)).rowcount and call.claims:
                self._record_edit(call, succeeded=succeeded)

    def recover(self) -> None:
        """Finish the calls of instances that were killed; commands first, or an edit would catch up with them."""
        for number, call in sorted(self._running().items(), key=lambda item: bool(item[1].claims)):
            with self.store.transaction():  # two probes of one lock would each take the other for its owner
                alive = self.store.is_alive(call.owner)
            if not alive:
                sign = self.store.sign_of_life(call.owner)
                self.finish(number, until=sign.stat().st_mtime + HEARTBEAT if sign.exists() else time.time())

    def catch_up(self, *, ours: bool = False) -> None:
        """If commands are running, credit them with what has changed so far; or, if that was `ours`, do not."""
        if any(not call.claims for call in self._running().values()):
            self._snapshot(credit=not ours)

    def _begin(self, call: Call) -> int:
        call = replace(call, owner=self.store.owner)
        return self._db.execute("INSERT INTO running (call) VALUES (?)", (_encode(call),)).lastrowid or 0

    def _running(self) -> dict[int, Call]:
        return {number: decode_call(call) for number, call in self._db.execute("SELECT * FROM running ORDER BY id")}

    def _snapshot(
        self,
        *,
        finishing: int = 0,
        until: float | None = None,
        credit: bool = True,
        stop: threading.Event | None = None,
        limits: Limits | None = None,
    ) -> bool:
        steps: dict[int, int] = {}

        def step_of(number: int, call: Call) -> int:
            if number not in steps:
                steps[number] = self._add_step(replace(call, notes=(*call.notes, KILLED)) if until else call)
            return steps[number]

        def report(changes: list[Change]) -> None:
            running = self._running()
            claimed = {claim.path for call in running.values() for claim in call.claims}
            commands = [number for number, call in running.items() if not call.claims]
            changes = [self._doubted(each, until) for each in changes if each.path not in claimed]
            if credit and commands and changes:
                number = finishing if finishing in commands else commands[-1]
                self._add_changes(step_of(number, running[number]), running[number].session, changes)

        whole = Snapshot(self.store, limits or self.limits, report, stop or threading.Event()).take(self._tops)
        if (call := self._running().get(finishing)) and not call.aside:
            # Even if it changed nothing, so that undo can say what it passes over.
            notes = call.notes if whole else tuple(dict.fromkeys([*call.notes, TOO_LARGE]))
            step = step_of(finishing, call)
            if notes != call.notes:
                self._db.execute("UPDATE steps SET call = ? WHERE id = ?", (_encode(replace(call, notes=notes)), step))
        return whole

    def _doubted(self, change: Change, until: float | None) -> Change:
        """What was written after nlpilot was killed may be the user's work."""
        if until and change.after and change.covered:
            with contextlib.suppress(OSError):
                if os.lstat(self.store.absolute(change.path)).st_ctime > until:
                    return replace(change, after=State(change.after.mode, LATER))
        return change

    def _record_edit(self, call: Call, *, succeeded: bool) -> None:
        file, *folders = call.claims
        found = state_at(self.store.absolute(file.path))
        exact = bool(found and file.after and found.digest == file.after.digest)
        # After a failure other content is someone else's. After a success it is a formatter's, or perhaps the user's.
        if not (exact or succeeded) or found == file.before:
            return
        changes = [replace(file, after=self._saved(file.path))]
        changes += (replace(folder, after=self._saved(folder.path)) for folder in folders)
        self._add_changes(self._add_step(replace(call, exact=exact, claims=())), call.session, changes)

    def _saved(self, path: bytes) -> State | None:
        full = self.store.absolute(path)
        state = state_at(full)
        if state and in_repository(path):
            return State(state.mode, UNSAVED)
        if state and state.digest and not stat.S_ISDIR(state.mode):
            return State(state.mode, self.store.save(read_content(full, state.mode)))
        return state

    def _add_step(self, call: Call) -> int:
        row = (call.session, time.time(), _encode(call))
        return self._db.execute("INSERT INTO steps (session, time, call) VALUES (?, ?, ?)", row).lastrowid or 0

    def _add_changes(self, step: int, session: str, changes: list[Change]) -> None:
        self._db.execute("INSERT INTO changes VALUES (?, ?)", (step, _encode(changes)))
        self._db.execute("UPDATE steps SET size = size + ? WHERE id = ?", (len(changes), step))
        # As in an editor, a new change ends the chance to redo.
        self._db.execute("UPDATE steps SET undone = ? WHERE session = ? AND undone > 0", (PAST_REDO, session))


def _too_wide(root: Path) -> bool:
    return root == root.parent or Path.home().resolve().is_relative_to(root)
