"""What is at a path, and how a call changed that. Paths are bytes, since a name need not be text."""

import hashlib
import os
import stat

from nlpilot_tui.core.messages import Frozen

UNSAVED = b""  # the digest of what the store has no copy of
FOLDER = b"folder"  # the digest of a folder whose entries are covered one by one
LATER = b"later"  # the digest of what changed after nlpilot was killed, which nothing matches
REPOSITORIES = frozenset({b".git", b".hg", b".jj", b".svn"})


class State(Frozen, frozen=True, array_like=True):
    mode: int
    digest: bytes


class Change(Frozen, frozen=True, array_like=True):
    """None is a path with nothing at it."""

    path: bytes  # relative to the workspace, if it is inside
    before: State | None
    after: State | None

    @property
    def name(self) -> str:
        state = self.after or self.before
        return self.path.decode(errors="replace") + ("/" if state and stat.S_ISDIR(state.mode) else "")

    @property
    def covered(self) -> bool:
        """Content without a copy can be neither brought back nor safely taken away."""
        return all(state is None or state.digest != UNSAVED for state in (self.before, self.after))

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before)


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:20]


def in_repository(path: bytes) -> bool:
    return not REPOSITORIES.isdisjoint(path.lower().split(os.fsencode(os.sep)))


def read_content(path: bytes, mode: int) -> bytes:
    """A file's bytes, or a link's target."""
    if stat.S_ISLNK(mode):
        return os.readlink(path)
    with open(path, "rb", buffering=0, opener=_as_it_is) as file:
        return file.read() or b""


def state_at(path: bytes) -> State | None:
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISREG(mode):
        with open(path, "rb", opener=_as_it_is) as file:
            return State(mode, hashlib.file_digest(file, "sha256").digest()[:20])
    if stat.S_ISLNK(mode):
        return State(mode, digest_of(os.readlink(path)))
    return State(mode, FOLDER if stat.S_ISDIR(mode) else UNSAVED)


def _as_it_is(path: str, flags: int) -> int:
    """The file may have just become a link or a pipe: neither follow it nor wait for it."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))
