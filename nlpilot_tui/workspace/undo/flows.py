"""Undo and redo as the user meets them, in a session or on the command line."""

from nlpilot_tui.core.channel import Channel
from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.core.messages import Frozen
from nlpilot_tui.core.questions import Confirmation
from nlpilot_tui.core.text import one_line
from nlpilot_tui.workspace.undo.cover import Cover
from nlpilot_tui.workspace.undo.history import Step, net_of, title_of
from nlpilot_tui.workspace.undo.state import Change

DECLINED = "No file was changed."


class Report(Frozen, frozen=True):
    text: str
    whole: bool

    def or_raise(self, *remarks: str) -> str:
        """What was done only in part must not look like a success."""
        text = "\n".join([self.text, *remarks])
        if not self.whole:
            raise NlpilotError(text)
        return text


async def undo(cover: Cover, channel: Channel, session: str = "") -> str:
    """Take back the latest changing call, and say how that went. Raises if any of it could not be."""
    steps = await cover.run(lambda history: history.latest(session)) if cover.exists else []
    idle = [step for step in steps if not step.size]
    passed = [f"{title_of(idle)} changed nothing that undo covers.", *_notes(idle)] if idle else []
    if len(idle) == len(steps):
        raise NlpilotError("\n".join(["There is nothing to undo.", *passed]))
    taken = [step for step in steps if step.size]
    exact = all(step.call.exact for step in taken)
    unsure = not exact or await cover.run(lambda history: history.is_in_use_elsewhere(taken[0]))
    if unsure and not await confirm(channel, f"Undo {title_of(taken)}?", taken):
        return DECLINED
    return (await move(cover, taken, session, back=True)).or_raise(*passed)


async def redo(cover: Cover, session: str = "") -> str:
    steps = await cover.run(lambda history: history.last_undone(session)) if cover.exists else []
    if not steps:
        raise NlpilotError("There is nothing to redo.")
    return (await move(cover, steps, session, back=False)).or_raise()


async def confirm(channel: Channel, question: str, steps: list[Step]) -> bool:
    """Every path is listed, since any of them may be one that the user saved while a command ran."""
    lines = [f"{_verb(change):8}{one_line(change.name, 500)}" for change in net_of(steps)]
    return bool(await channel.ask(Confirmation(question, "\n".join([*lines, *_notes(steps)]))))


async def move(cover: Cover, steps: list[Step], session: str | None, *, back: bool) -> Report:
    """The models of the steps' sessions and of this one are told; without a session, none is."""
    outcome = await cover.run(lambda history: history.move(steps, back=back))
    verb, past = ("undo", "undid") if back else ("redo", "redid")
    title = title_of(steps)
    if not outcome.left:
        lines = [f"{past.capitalize()} {title}: {_some(outcome.done)}."]
    elif outcome.done:
        lines = [f"Could only partly {verb} {title}. Done: {_some(outcome.done)}."]
    else:
        lines = [f"Could not {verb} {title}."]
    for reason in dict.fromkeys(outcome.left.values()):
        lines.append(f"{_some(sorted(name for name in outcome.left if outcome.left[name] == reason))}: {reason}.")
    if session is not None and outcome.done:
        news = f"The user {past} {title}, which changed {_some(outcome.done)}. Read them again before relying on them."
        await cover.run(lambda history: history.post({session, *(step.call.session for step in steps)} - {""}, news))
    return Report("\n".join([*lines, *(_notes(steps) if back else ())]), not outcome.left)


def _verb(change: Change) -> str:
    if not change.covered:
        return "leave"
    return "remove" if change.before is None else "restore"


def _notes(steps: list[Step]) -> list[str]:
    return list(dict.fromkeys(note for step in steps for note in step.call.notes))


def _some(names: list[str], most: int = 20) -> str:
    listed = ", ".join(one_line(name, 200) for name in names[:most]) or "no file"
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed
