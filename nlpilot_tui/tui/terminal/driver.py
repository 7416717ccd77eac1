"""Textual's POSIX driver, with input that sleeps until a key comes and output that needs no second thread."""

import codecs
import contextlib
import os
import select
import sys
from collections.abc import Iterable

from textual import constants
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message
from textual.messages import ExitApp

from nlpilot_tui.tui.terminal.decoding import Decoder, may_go_on

BURST_SECONDS = 0.005  # no one types this fast


class PosixDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        self._output = open((sys.__stdout__ and sys.__stdout__.fileno()) or 1, "wb", closefd=False)  # noqa: SIM115
        self._woken, self._wake = os.pipe()
        self._reading = True
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def write(self, data: str) -> None:
        with contextlib.suppress(OSError):  # the terminal has closed, and SIGHUP is on its way
            self._output.write(data.encode(errors="replace"))
            self._output.flush()

    def disable_input(self) -> None:
        if self._reading:
            self._reading = False
            os.close(self._wake)
            super().disable_input()
            os.close(self._woken)

    def run_input_thread(self) -> None:
        decoder, decode = Decoder(), codecs.getincrementaldecoder("utf-8")("replace").decode
        try:
            # What was typed before the screen opened had its Enter translated by the line discipline.
            self._post(decoder.feed(decode(self._read(0)).replace("\n", "\r")))
            patience: float | None = constants.ESCAPE_DELAY
            while self._reading:
                data = self._read(patience)
                pieces = [decode(data)]
                while may_go_on(pieces[-1] if len(pieces) == 1 else pieces[-1] + " ") and (
                    more := self._read(BURST_SECONDS)
                ):
                    pieces.append(decode(more))
                self._post(decoder.feed("".join(pieces)) if data else decoder.pause())
                patience = constants.ESCAPE_DELAY if data else None
        except (EOFError, OSError):
            self.send_message(ExitApp())

    def _read(self, timeout: float | None) -> bytes:
        if self.fileno not in select.select([self.fileno, self._woken], [], [], timeout)[0]:
            return b""
        if data := os.read(self.fileno, 1 << 16):
            return data
        raise EOFError

    def _post(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.process_message(message)
