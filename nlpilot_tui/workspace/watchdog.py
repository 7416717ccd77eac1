"""A small shell that outlives nlpilot, even under `kill -9`, and clears up after it. Windows has none."""

import contextlib
import functools
import os
import sys
from pathlib import Path

# A line is a draft file's path or a list of groups. When its input closes, it acts on the last of each.
_SCRIPT = """cd /; while IFS= read -r line; do case $line in /*) draft=$line;; *) groups=$line;; esac; done
[ -z "$draft" ] || rm -f -- "$draft"
[ -z "$groups" ] || { kill -s TERM -- $groups; sleep 1; kill -s KILL -- $groups; }"""
_guarded: set[int] = set()


def guard(leader: int) -> None:
    """Have this process group ended if nlpilot dies."""
    _guarded.add(leader)
    _tell_groups()


def release(leader: int) -> None:
    _guarded.discard(leader)
    _tell_groups()


def guard_draft(path: Path) -> None:
    """Have this file removed if it is still there when nlpilot ends. The path is absolute, and used only once."""
    if "\n" not in str(path):
        _tell(os.fsencode(path))


def _tell_groups() -> None:
    _tell(" ".join(f"-{leader}" for leader in _guarded).encode())


def _tell(line: bytes) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.write(_pipe(), line + b"\n")


if sys.platform != "win32":

    @functools.cache
    def _pipe() -> int:
        reader, writer = os.pipe()
        silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
        streams = [(os.POSIX_SPAWN_DUP2, reader, 0), *silence]
        os.posix_spawn("/bin/sh", ["sh", "-c", _SCRIPT], {"PATH": os.defpath}, file_actions=streams, setpgroup=0)
        os.close(reader)
        os.set_blocking(writer, False)
        return writer
