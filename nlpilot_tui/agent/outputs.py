"""Shorten a tool's output for the model, and keep the whole of it where it can be paged."""

import asyncio
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from nlpilot_tui.agent.condense import condense
from nlpilot_tui.config import paths
from nlpilot_tui.core.tool import Output

if TYPE_CHECKING:
    from nlpilot_tui.agent.agent import Agent

OFF_THE_LOOP_CHARS = 100_000


async def shorten(agent: "Agent", call_id: str, output: Output) -> tuple[str, str]:
    """The redacted text for the model and, if that is not all of it, the file that holds the rest."""
    if len(output.text) > OFF_THE_LOOP_CHARS:
        return await asyncio.to_thread(_shorten, agent, call_id, output)
    return _shorten(agent, call_id, output)


def outputs_folder(agent: "Agent") -> Path:
    return paths.outputs_dir() / agent.main.conversation.id


def save_output(agent: "Agent", call_id: str, text: str) -> Path:
    path = outputs_folder(agent) / f"{hashlib.sha256(call_id.encode(errors='replace')).hexdigest()[:8]}.txt"
    with open(path, "w", encoding="utf-8", errors="replace", newline="", opener=paths.private) as file:
        file.write(agent.redactor.stored(text))
    return path


def _shorten(agent: "Agent", call_id: str, output: Output) -> tuple[str, str]:
    text, settings, info = agent.redactor.keys(output.text), agent.settings, agent.models.info
    # As many characters as the window has tokens is about a quarter of it.
    page = min(settings.view_bytes, max(info.window, settings.log_chars)) if info else settings.view_bytes
    limit = settings.log_chars if output.kind == "log" else page
    if output.kind == "exact" or len(text) <= limit:
        return text, ""
    try:
        saved = str(save_output(agent, call_id, text))
        where = f"view or grep {saved}"
    except OSError as error:
        saved, where = "", f"it could not be saved: {error.strerror}"
    lines = text.count("\n") + (not text.endswith("\n"))
    note = f"\n[Condensed from {lines:,} lines, {len(text):,} characters; {where}]"
    room = limit - len(note)
    if output.kind == "log":
        return condense(text, room) + note, saved
    head = text[: text.rfind("\n", 0, room - settings.log_chars // 2) + 1]
    return head + condense(text[len(head) :], min(room - len(head), settings.log_chars)) + note, saved
