"""Put an agent together, and open the conversation that it starts with."""

from collections.abc import Callable
from pathlib import Path

from nlpilot_tui.agent.agent import Services
from nlpilot_tui.agent.conversation import Conversation
from nlpilot_tui.agent.features.agents import require_agent
from nlpilot_tui.config.settings import load_settings
from nlpilot_tui.core.channel import Channel
from nlpilot_tui.core.events import Emit, Notice, TranscriptReplaced
from nlpilot_tui.core.options import Options
from nlpilot_tui.core.text import count
from nlpilot_tui.policy.fault_log import start_logging
from nlpilot_tui.policy.gate import Gate
from nlpilot_tui.policy.redaction import Redactor
from nlpilot_tui.policy.trust import settle_trust
from nlpilot_tui.store.log import SessionLog, read_log
from nlpilot_tui.store.transcript import without_rewound
from nlpilot_tui.workspace.workspace import Workspace


async def open_services(options: Options, channel: Channel) -> Services:
    root = options.cwd.resolve()
    trusted = await settle_trust(root, channel, granted=options.trust)
    settings = load_settings(root, trusted=trusted, overrides=options.overrides)
    workspace = Workspace(root, settings)
    if settings.agent:
        require_agent(settings.agent, workspace, channel)
    redactor = Redactor()
    start_logging(redactor)
    return Services(
        options, settings, trusted, channel, workspace, Gate(settings, workspace, channel, redactor), redactor
    )


def new_conversation(services: Services) -> Conversation:
    log = SessionLog.create(services.workspace.root, services.redactor.stored)
    return Conversation(log, (), _warning_once(services.channel.emit))


def open_conversation(services: Services, path: Path) -> Conversation:
    """A saved conversation, whose transcript is then shown."""
    redact, emit = services.redactor.stored, services.channel.emit
    locked = SessionLog.reopen(path, redact)
    records, damaged = read_log(path)
    log = locked or SessionLog.create(services.workspace.root, redact, records, path.stem)
    emit(TranscriptReplaced(without_rewound(records)))
    if damaged:
        emit(Notice(f"Skipped {count(damaged, 'damaged record')} in this session; the rest is intact.", "warning"))
    if not locked:
        emit(Notice(f"Session {path.stem} is open elsewhere, so this goes on in a copy, {log.id}."))
    return Conversation(log, records, _warning_once(emit))


def _warning_once(emit: Emit) -> Callable[[OSError], None]:
    warned: set[int | None] = set()

    def warn(error: OSError) -> None:
        if error.errno not in warned:
            warned.add(error.errno)
            emit(Notice(f"The session cannot be saved ({error.strerror}). It will be once that is mended.", "error"))

    return warn
