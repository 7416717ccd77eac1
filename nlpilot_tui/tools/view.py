"""The `view` tool."""

import asyncio
import codecs
import io
import os
from typing import BinaryIO

from nlpilot_tui.config.settings import Settings
from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import ToolCall
from nlpilot_tui.core.text import count
from nlpilot_tui.core.tool import Action, Grant, Output
from nlpilot_tui.tools.base import Arguments, ToolContext, tool
from nlpilot_tui.tools.support.listing import tree
from nlpilot_tui.tools.support.reading import buffered, not_found, note_seen
from nlpilot_tui.workspace.files import (
    MOST_IMAGE_BYTES,
    SNIFFED,
    UTF16,
    as_utf8,
    image_of,
    image_type,
    is_binary,
    open_regular,
)

LEAST_LINES = 80  # a model that reads in sips pays for a request each time
LINE_BYTES = 20_000
NOTE_BYTES = 300
CHUNK = 1 << 16
MOST_UTF16_BYTES = 20_000_000
QUICK_BYTES = 500_000  # smaller files are read whole; larger ones stream in a thread
COUNTED_BYTES = 100_000_000  # in larger files the number of lines is not worth the wait
SIGNATURES = {
    b"%PDF": "a PDF",
    b"PK\x03\x04": "a ZIP archive",
    b"\x1f\x8b": "gzip data",
    b"\x7fELF": "an ELF program",
    b"SQLite format 3": "an SQLite database",
    **dict.fromkeys(UTF16, "UTF-16 text, damaged or too large to read"),
}


class View(Arguments, frozen=True):
    path: str
    start_line: int | None = None
    end_line: int | None = None
    start_column: int | None = None


@tool
async def view(context: ToolContext, args: View, _call: ToolCall) -> Action:
    """Read a page of a file, as `number|text` lines, or an image."""
    workspace = context.workspace
    path = workspace.locate(args.path)
    name = workspace.display(path)

    async def run(_: Grant) -> Output:
        if path.is_dir():
            return Output(await tree(context, path))
        content = await buffered(workspace, path)
        if content is None and not path.exists():
            raise not_found(workspace, path)
        with open_regular(path) if content is None else io.BytesIO(content) as file:
            size = os.fstat(file.fileno()).st_size if content is None else len(content)
            start = file.read(QUICK_BYTES)
            whole = len(start) < QUICK_BYTES
            if start[:2] in UTF16 and size <= MOST_UTF16_BYTES:
                start, whole = as_utf8(start + file.read()), True
            if image_type(start) or is_binary(start) or start.startswith(b"%PDF"):
                return _not_text(start + file.read(MOST_IMAGE_BYTES), name, size)
            if not whole:
                return Output((await asyncio.to_thread(_page, file, size, args, context.settings))[0])
        text, first, last = _page(io.BytesIO(start), len(start), args, context.settings)
        note_seen(context, path, start, first, last)
        return Output(text)

    lines = f":{args.start_line or 1}-{args.end_line or ''}" if args.start_line or args.end_line else ""
    return Action(name + lines, run, reads=(path,))


def _not_text(data: bytes, name: str, size: int) -> Output:
    if image := image_of(data, name):
        return Output(f"{name}: {image.media_type}, {count(size, 'byte')}.", images=(image,))
    kind = next((kind for start, kind in SIGNATURES.items() if data[:SNIFFED].startswith(start)), "of no known kind")
    if media_type := image_type(data):
        kind = f"{media_type}, but {'too large to send' if size > MOST_IMAGE_BYTES else 'cut short'}"
    return Output(f"{name} is a binary file ({kind}; {count(size, 'byte')}). Use a command to convert or inspect it.")


def _page(file: BinaryIO, size: int, args: View, settings: Settings) -> tuple[str, int, int]:
    """The text for the model, and the numbers of the first and last lines that it holds whole."""
    file.seek(0)
    total = _skip_lines(file, size + 1) if size <= COUNTED_BYTES else None
    if total == 0:
        return "(empty file)", 1, 0
    first, last = _range(args, total, settings.view_lines)
    file.seek(0)
    file.seek(len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0)
    _skip_lines(file, first - 1)
    room, column = settings.view_bytes - NOTE_BYTES, max(1, args.start_column or 1)
    shown: list[str] = []
    whole = 0 if column > 1 else last
    for number in range(first, last + 1):
        # A character that cannot be decoded is shown in three bytes.
        line, rest = _line(file, column - 1, min(LINE_BYTES, settings.view_bytes // 5))
        if line is None:
            break
        text = f"{number}|{line.decode(errors='replace')}"
        if rest:
            text += f"[… {rest:,} more bytes in this line: start_line={number}, start_column={column + len(line)}]"
            whole = min(whole, number - 1)
        room -= len(text.encode()) + 1
        if room < 0:
            break
        shown.append(text)
        if column > 1:
            break
    if not shown:
        raise ToolError(f"The file ends before line {first}.")
    last = first + len(shown) - 1
    if last != total:
        shown.append(f"[Lines {first}-{last} of {total or f'a {size:,}-byte file'}. Next: start_line={last + 1}]")
    return "\n".join(shown), first, min(whole, last)


def _range(args: View, total: int | None, usual: int) -> tuple[int, int]:
    first = args.start_line or 1
    if first < 0:  # as in `tail`
        first = max(1, (total or 0) + first + 1)
    if total and first > total:
        raise ToolError(f"start_line is {first}, but the file has {count(total, 'line')}.")
    if not args.end_line:
        return first, first + usual - 1
    return first, max(args.end_line if args.end_line > 0 else total or 2**62, first + LEAST_LINES - 1)


def _skip_lines(file: BinaryIO, wanted: int) -> int:
    """Move past that many lines, and say how many there were."""
    passed, chunk = 0, b""
    while passed < wanted and (more := file.read(CHUNK)):
        chunk = more
        if passed + (newlines := chunk.count(b"\n")) >= wanted:
            file.seek(-len(chunk.split(b"\n", wanted - passed)[-1]), os.SEEK_CUR)
            return wanted
        passed += newlines
    return passed + (chunk[-1:] not in (b"", b"\n"))


def _line(file: BinaryIO, skip: int, most: int) -> tuple[bytes | None, int]:
    """Part of the next line, and the number of bytes of it that follow. None at the end of the file."""
    while skip:
        passed = file.readline(min(skip, CHUNK))
        if not passed or passed.endswith(b"\n"):
            raise ToolError("start_column is past the end of that line.")
        skip -= len(passed)
    line = file.readline(most + 2)
    if len(line) < most + 2 or line.endswith(b"\n"):
        return line.removesuffix(b"\n").removesuffix(b"\r") if line else None, 0
    cut = next((at for at in range(most, most - 4, -1) if line[at] & 0xC0 != 0x80), most)  # between characters
    start = file.tell()
    _skip_lines(file, 1)
    return line[:cut], len(line) - cut + file.tell() - start
