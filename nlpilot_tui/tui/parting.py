"""What stays in the terminal after the screen has closed."""

import sys

from nlpilot_tui.core import events
from nlpilot_tui.core.text import printable


class Parting:
    def __init__(self) -> None:
        self._answer = self._document = self._error = ""

    def handle(self, event: events.Event) -> None:
        match event:
            case events.Shown(title, text, pager=False):
                self._document = f"{title}\n{text}"
            case events.ReplyFinished(message):
                self._answer = message.text
            case events.TurnFinished(error=error):
                self._error = error

    def print_result(self) -> None:
        for text, stream in ((self._answer, sys.stdout), (self._document, sys.stdout), (self._error, sys.stderr)):
            if text.strip():
                print(printable(text).strip(), end="\n\n", file=stream, flush=True)
