"""Let the file tools see and change an editor's unsaved text."""

from pathlib import Path
from typing import Any

from acp import RequestError

from nlpilot_tui.acp.editor import Editor
from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.workspace.files import is_binary, write_file
from nlpilot_tui.workspace.restyling import BOM, in_style_of

MOST_BYTES = 5_000_000


class EditorBuffers:
    """Editors hand over text without its BOM and carriage returns. These come back, so that an edit keeps them."""

    def __init__(self, editor: Editor, session_id: str, root: Path) -> None:
        self._editor, self._session_id, self._root = editor, session_id, root
        self._stripped: set[Path] = set()

    async def read(self, path: Path) -> str | None:
        saved = _saved_text(path) if path.is_relative_to(self._root) else None
        if saved is None:
            return None
        try:
            text = (await self._request("fs/read_text_file", path))["content"]
        except (RequestError, ConnectionError, KeyError, TypeError):
            return None
        if not isinstance(text, str) or not (text or path.exists()):
            return None
        if text != saved and _plain(text).rstrip("\n") == _plain(saved).rstrip("\n"):
            return None  # nothing is unsaved, and the disk has every byte
        styled = in_style_of(saved, text)
        if styled == text:
            self._stripped.discard(path)
        else:
            self._stripped.add(path)
        return styled

    async def write(self, path: Path, text: str) -> None:
        before = _on_disk(path)
        if self._editor.writes_files and path.is_relative_to(self._root):
            content = _plain(text) if path in self._stripped else text
            try:
                await self._request("fs/write_text_file", path, content=content)
            except (RequestError, ConnectionError) as error:
                raise ToolError(f"The editor did not write {path.name}: {error}") from error
        # Some editors only change the buffer, but commands and undo work on the disk.
        if _on_disk(path) == before and before != text.encode():
            write_file(path, text.encode())

    async def _request(self, method: str, path: Path, **more: str) -> Any:
        params = {"sessionId": self._session_id, "path": str(path), **more}
        return await self._editor.connection.send_request(method, params)


def _on_disk(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _saved_text(path: Path) -> str | None:
    """Empty for a file that is yet to be saved; None for one that an editor's text could not stand for."""
    try:
        if path.is_file() and path.stat().st_size > MOST_BYTES:
            return None
        data = _on_disk(path) or b""
        return None if is_binary(data) else data.decode()
    except (OSError, UnicodeDecodeError):
        return None


def _plain(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n")
