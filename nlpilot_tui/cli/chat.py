"""Choose the interface for a chat or a task, and start it."""

import gc
import os
import shutil
import sys
import threading

import click
from msgspec.structs import replace

from nlpilot_tui.cli.common import options_from_flags
from nlpilot_tui.cli.flags import given_flags
from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.core.messages import Attachment, UserMessage

SMALLEST_SCREEN = (40, 10)
SILENT_PIPE_SECONDS = 3
MOST_PIPED_BYTES = 10_000_000


def converse(task: str = "", *, errand: bool = False) -> int:
    """Run to the end, and return the exit code."""
    gc.disable()  # imports make no garbage; each interface starts the collector again once it is loaded
    flags, options = given_flags(), options_from_flags(errand=errand)
    headless, silent = flags.get("headless", False), flags.get("silent", False)
    as_json = flags.get("output_format") == "json"
    unattended = "prompt" in flags or as_json
    first = None
    if task or unattended:
        answers_on_stdin = (headless or errand) and not unattended
        words = " ".join([flags.get("prompt", ""), task]).strip()
        first = _first_message(words, attach=not answers_on_stdin)
        options = replace(options, one_task=True)

    plain = unattended or headless or silent
    single_task = first and not errand and not flags.get("tui")  # its answer should stay in the scrollback
    if not plain and not single_task and _wants_full_screen():
        from nlpilot_tui.tui.app import run

        return run(options, first)

    from nlpilot_tui.line.run import run_lines

    return run_lines(options, first, unattended=unattended, headless=headless, silent=silent, as_json=as_json)


def _wants_full_screen() -> bool:
    flags = given_flags()
    classic = flags.get("classic") or os.environ.get("NLPILOT_CLASSIC", "").lower() in ("1", "true", "yes")
    fits = all(have >= need for have, need in zip(shutil.get_terminal_size(), SMALLEST_SCREEN, strict=True))
    possible = sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and fits
    if flags.get("tui") and not possible:
        print("nlpilot: full screen needs a terminal of at least 40x10, so this is line mode.", file=sys.stderr)
    return possible and (flags.get("tui", False) or not classic)


def _first_message(task: str, *, attach: bool) -> UserMessage:
    if task == "-" or (not task and not sys.stdin.isatty()):
        task, attach = _read_stdin(None), False
    if not task.strip():
        raise click.UsageError('The task is empty. Give one, as in nlpilot -p "explain this project".')
    piped = _read_stdin(SILENT_PIPE_SECONDS) if attach and not sys.stdin.isatty() else ""
    return UserMessage(task, (Attachment("stdin", piped),) if piped.strip() else ())


def _read_stdin(patience: float | None) -> str:
    """All of stdin, unless it stays silent for `patience` seconds."""
    first: list[bytes] = []
    reader = threading.Thread(target=lambda: first.append(os.read(sys.stdin.fileno(), 1)), daemon=True)
    reader.start()
    reader.join(patience)
    if not first:
        print(f"nlpilot: nothing came on stdin in {patience} seconds, so it is skipped; -p - waits.", file=sys.stderr)
        return ""
    data = first[0] and first[0] + sys.stdin.buffer.read(MOST_PIPED_BYTES)
    if len(data) > MOST_PIPED_BYTES:
        raise NlpilotError(f"Piped input is over {MOST_PIPED_BYTES // 10**6} MB. Save it to a file, and name that.")
    return data.decode("utf-8-sig", "replace")
