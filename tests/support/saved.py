"""Write saved sessions, ours and other agents', without running anything."""

import contextlib
import json
import re
import secrets
from pathlib import Path

from nlpilot_tui.config import paths
from nlpilot_tui.core.messages import AssistantMessage, Origin, Text, UserMessage
from nlpilot_tui.store.log import SessionLog

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Each fixture's session id, and its place under the home folder.
FOREIGN = {
    "npm-nlpilot.json": ("m5abc123", ".nlpilot/sessions/{key}/{id}.json"),
    "copilot.jsonl": ("c0p-new", ".copilot/session-state/{id}/events.jsonl"),
    "copilot-flat.jsonl": ("c0p-old", ".copilot/session-state/{id}.jsonl"),
    "claude.jsonl": ("c1a-ude", ".claude/projects/{dashed}/{id}.jsonl"),
    "codex.jsonl": ("c0d-ex", ".codex/sessions/2026/05/04/rollout-2026-05-04T09-30-00-{id}.jsonl"),
}


def exchange(prompt, answer="Done."):
    reply = AssistantMessage((Text(answer),), Origin("custom", "chat", "scripted"))
    return [UserMessage(prompt, id=secrets.token_hex(4)), reply]


def save_session(project, *records):
    with contextlib.closing(SessionLog.create(project, str, records)) as log:
        log.flush()
        return log.path


def place_foreign(name, project):
    """Put a fixture where its program would have saved it for this project."""
    session, place = FOREIGN[name]
    dashed = re.sub(r"[^A-Za-z0-9]", "-", str(project))
    path = Path.home() / place.format(id=session, key=paths.folder_key(project), dashed=dashed)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = (FIXTURES / "foreign" / name).read_text(encoding="utf-8")
    path.write_text(text.replace("/PROJECT", json.dumps(str(project))[1:-1]), encoding="utf-8")
    return path
