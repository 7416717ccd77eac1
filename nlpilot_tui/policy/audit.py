"""The audit log: a line of JSON for every tool decision, in a few files of bounded size."""

import contextlib
import json
import logging
import time
from pathlib import Path

from nlpilot_tui.config import paths

FILE_BYTES = 2_000_000
OLD_FILES = 3


class AuditLog:
    def __init__(self) -> None:
        self.path = paths.log_dir() / "audit.jsonl"

    def write(self, **fields: str) -> None:
        """The file is opened for each line, so that several processes can share it and rotate it."""
        line = json.dumps({"version": 1, "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"), **fields})
        try:
            with open(self.path, "ab", buffering=0, opener=paths.private) as file:
                file.write(line.encode() + b"\n")
                full = file.tell() > FILE_BYTES
            if full:
                self._rotate()
        except OSError as error:
            logging.getLogger(__name__).warning("The audit log cannot be written: %s", error)

    def _rotate(self) -> None:
        for age in reversed(range(OLD_FILES)):
            with contextlib.suppress(FileNotFoundError):
                self._aged(age).replace(self._aged(age + 1))

    def _aged(self, age: int) -> Path:
        return self.path.with_suffix(f".{age}.jsonl") if age else self.path
