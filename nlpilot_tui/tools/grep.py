"""The `grep` tool."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import ToolCall
from nlpilot_tui.core.text import count
from nlpilot_tui.core.threads import in_thread_if
from nlpilot_tui.core.tool import Action, Grant, Output
from nlpilot_tui.tools.base import Arguments, ToolContext, tool
from nlpilot_tui.tools.support.reading import not_found
from nlpilot_tui.workspace import process, ripgrep
from nlpilot_tui.workspace.files import open_regular

SECONDS = 30
OUTPUT_BYTES = 4_000_000
LINE_BYTES = 400
BEFORE_MATCH = 120
NOTE_CHARS = 200
# A file's name, then line:column:offset: for a match, or line-offset- for its context.
RECORD = re.compile(rb"^([^\0\n]+)\0(\d+)(?::(\d+):|-)(\d+)[:-](.*)$", re.MULTILINE)


class Record(NamedTuple):
    line: bytes
    column: bytes  # empty for a line of context
    offset: bytes
    text: bytes


class Grep(Arguments, frozen=True):
    pattern: str
    path: str = ""
    glob: str = ""
    ignore_case: bool = False
    context: int = 0
    filenames_only: bool = False


@tool
async def grep(context: ToolContext, args: Grep, _call: ToolCall) -> Action:
    """Search file contents with a regex. Skips ignored files."""
    workspace = context.workspace
    target = workspace.locate(args.path)
    args = replace(args, glob=ripgrep.normal_glob(args.glob, workspace.root))
    if "\0" in args.pattern + args.glob:
        raise ToolError("A pattern cannot hold a NUL character. Write it as \\x00.")

    async def run(_: Grant) -> Output:
        if not target.exists():
            raise not_found(workspace, target)
        if not target.is_dir():
            open_regular(target).close()
        found, note = await _search(args, target)
        is_secret, in_glob = workspace.secrets.matcher(), ripgrep.matcher(args.glob)

        def label(raw: bytes) -> str | None:
            path = Path(os.fsdecode(raw))
            name = workspace.display(path)
            if path == target:  # named outright, so the gate has ruled on it
                return name
            wanted = in_glob(name) or in_glob(path.relative_to(target).as_posix())
            return name if wanted and not is_secret(str(path), False) else None

        output, room = ripgrep.whole_part(found), context.settings.grep_chars - NOTE_CHARS
        text = await in_thread_if(len(output) > ripgrep.QUICK_BYTES, _report, output, args, label, room)
        if found.cut or found.timed_out:
            note += "\n[The search was too large to finish. Narrow it.]"
        return Output(text + note)

    where = f" in {workspace.display(target)}" if args.path else ""
    return Action(f"{args.pattern}{where} {args.glob}".strip(), run, reads=(target,))


async def _search(args: Grep, target: Path) -> tuple[process.Finished, str]:
    argv = [*ripgrep.argv(args.glob), "--crlf"]
    if args.filenames_only:
        argv.append("--files-with-matches")
    else:
        argv += ["--with-filename", "--column", "--byte-offset", f"--context={min(max(args.context, 0), 100)}"]
        argv += [f"--max-columns={LINE_BYTES}", "--max-columns-preview"]
    if args.ignore_case:
        argv.append("--ignore-case")
    if "\n" in args.pattern or "\\n" in args.pattern:
        argv.append("--multiline")

    async def search(pattern: str, *more: str) -> process.Finished:
        folder = target if target.is_dir() else target.parent
        words = [*argv, *more, f"--regexp={pattern}"]
        return await process.run([*words, target], cwd=folder, timeout=SECONDS, limit=OUTPUT_BYTES)

    found = await search(args.pattern)
    if found.code == 1 and "\\|" in args.pattern:  # as grep(1) spells "or"
        either = await search(args.pattern.replace("\\|", "|").strip("|"))
        if either.code == 0:
            return either, "\n[Nothing matched a literal |, so \\| was read as “or”.]"
    if found.code != 2 or found.stdout or not found.stderr:
        return found, ""
    # Models often mean `call(` as it stands.
    literal = await search(args.pattern, "--fixed-strings")
    if literal.code != 0:
        raise ToolError(found.errors.strip()[:1000])
    return literal, "\n[Not a valid regex, so it was searched for as plain text.]"


def _report(output: bytes, args: Grep, label: Callable[[bytes], str | None], room: int) -> str:
    files: dict[bytes, list[Record]] = {}
    if args.filenames_only:
        files = {name: [] for name in output.split(b"\0")[:-1]}
    else:
        for name, *fields in RECORD.findall(output):
            files.setdefault(name, []).append(Record(*fields))
    names = {raw: name for raw in sorted(files) if (name := label(raw))}
    if not names:
        return "It matches, but the file is binary." if b"binary file matches" in output else "No matches."
    shown = []
    for line in (line for raw, name in names.items() for line in (name, *_lines(raw, files[raw]))):
        room -= len(line) + 1
        if room < 0:
            matches = sum(1 for raw in names for record in files[raw] if record.column)
            totals = count(len(names), "file")
            if matches:
                totals = f"{count(matches, 'matching line')} in {totals}"
            shown.append(f"[Cut; there are {totals}. Narrow the pattern, path or glob.]")
            break
        shown.append(line)
    return "\n".join(shown)


def _lines(file_name: bytes, records: list[Record]) -> Iterator[str]:
    for record in records:
        if record.column and len(record.text) > LINE_BYTES:
            shown = _around_match(file_name, record)
        else:
            shown = record.text.removesuffix(b"\r").decode(errors="replace")
        yield f"{int(record.line)}{':' if record.column else '-'}{shown}"


def _around_match(file_name: bytes, record: Record) -> str:
    """ripgrep gives only the start of a long line, and the match may lie beyond that."""
    skipped = max(0, int(record.column) - 1 - BEFORE_MATCH)
    with open(file_name, "rb") as file:
        file.seek(int(record.offset) + skipped)
        window = file.readline(LINE_BYTES)
    before = f"[column {skipped + 1}]…" if skipped else ""
    after = "…" if len(window) == LINE_BYTES else ""
    return before + window.decode(errors="ignore").rstrip("\r\n") + after
