"""The `grep` tool."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import ToolCall
from nlpilot_tui.core.text import count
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
Record = tuple[bytes, ...]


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
    args = replace(args, glob=ripgrep.meant(args.glob, workspace.root))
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

        def report() -> str:
            return _report(ripgrep.whole_part(found), args, label, context.settings.grep_chars - NOTE_CHARS)

        text = await asyncio.to_thread(report) if len(found.stdout) > 20_000 else report()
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
    argv += ["--ignore-case"] * args.ignore_case + ["--multiline"] * ("\n" in args.pattern or "\\n" in args.pattern)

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
        for name, *record in RECORD.findall(output):
            files.setdefault(name, []).append(tuple(record))
    names = {raw: name for raw in sorted(files) if (name := label(raw))}
    if not names:
        return "It matches, but the file is binary." if b"binary file matches" in output else "No matches."
    shown = []
    for line in (line for raw, name in names.items() for line in (name, *_lines(raw, files[raw]))):
        room -= len(line) + 1
        if room < 0:
            matches = sum(bool(record[1]) for raw in names for record in files[raw])
            totals = f"{count(matches, 'matching line')} in " * bool(matches) + count(len(names), "file")
            shown.append(f"[Cut; there are {totals}. Narrow the pattern, path or glob.]")
            break
        shown.append(line)
    return "\n".join(shown)


def _lines(file_name: bytes, records: list[Record]) -> Iterator[str]:
    for number, column, offset, text in records:
        shown = text.removesuffix(b"\r").decode(errors="replace")
        if len(text) > LINE_BYTES and column:
            skipped = max(0, int(column) - 1 - BEFORE_MATCH)
            with open(file_name, "rb") as file:
                file.seek(int(offset) + skipped)
                window = file.readline(LINE_BYTES)
            shown = f"[column {skipped + 1}]…" * bool(skipped) + window.decode(errors="ignore").rstrip("\r\n")
            shown += "…" * (len(window) == LINE_BYTES)
        yield f"{int(number)}{':' if column else '-'}{shown}"
