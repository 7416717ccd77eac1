"""Put a question to the user in lines of text."""

import re

from nlpilot_tui.core.questions import Answer, Approval, Choice, Confirmation, Decision, Entry, Option, Question
from nlpilot_tui.core.text import columns, one_line, revealed
from nlpilot_tui.line.keyboard import Keyboard
from nlpilot_tui.line.printer import Printer

MOST_OPTIONS = 30
YES, NO = ("y", "yes"), ("n", "no", "")


async def ask(question: Question, printer: Printer, keyboard: Keyboard) -> Answer:
    match question:
        case Approval():
            return await _approve(question, printer, keyboard)
        case Choice():
            return await _choose(question, printer, keyboard)
        case Entry(title, default, secret):
            return await keyboard.answer(f"{title.rstrip(': ')}: ", default, secret=secret)
        case Confirmation(title, detail):
            printer.question(detail)
            return (await keyboard.answer(f"{title} [y/N] ") or "").strip().lower() in YES


async def _approve(approval: Approval, printer: Printer, keyboard: Keyboard) -> Decision | None:
    printer.question(f"Allow {approval.call.name}: {revealed(approval.command or approval.title)}", heading=True)
    printer.question(revealed("\n".join(filter(None, [approval.detail, approval.reason]))))
    printer.diff(revealed(approval.diff_header + "".join(approval.hunks)))
    printer.question(approval.always and f"Always would allow {revealed(approval.always)}")
    label = _approval_label(approval, spoken=not printer.live)
    while (typed := await keyboard.answer(label)) is not None:
        word = typed.strip().lower()
        if word in NO:
            return Decision(allow=False)
        if word == "yes" or (word == "y" and not approval.dangerous):
            return Decision(allow=True)
        if word in ("r", "reason"):
            return Decision(allow=False, reason=await keyboard.answer("Reason: ") or "")
        if word in ("a", "always", "p", "project") and approval.always:
            return Decision(allow=True, remember="session" if word[0] == "a" else "project")
        if word in ("e", "edit") and approval.command:
            edited = await keyboard.answer("Command: ", approval.command)
            if edited and edited != approval.command:
                return Decision(allow=True, command=edited)
        if word in ("h", "hunks") and len(approval.hunks) > 1:
            return await _pick_hunks(approval, printer, keyboard)
    return None


def _approval_label(approval: Approval, *, spoken: bool) -> str:
    choices = ["Dangerous: type yes to run it" if approval.dangerous else "[y]es", "[n]o", "no with a [r]eason"]
    if approval.always:
        choices += ["[a]lways this session", "this [p]roject"]
    if approval.command:
        choices.append("[e]dit")
    if len(approval.hunks) > 1:
        choices.append("pick [h]unks")
    if spoken:  # a screen reader would spell out a word that has brackets in it
        choices = [re.sub(r"\[(\w)\](.*)", r"\1\2 (\1)", choice) for choice in choices]
    return f"{', '.join(choices)}? "


async def _pick_hunks(approval: Approval, printer: Printer, keyboard: Keyboard) -> Decision:
    rejected = set()
    for number, hunk in enumerate(approval.hunks):
        printer.diff(revealed(hunk))
        label = f"Apply hunk {number + 1} of {len(approval.hunks)}? {'Type yes:' if approval.dangerous else '[y/N]'} "
        if (await keyboard.answer(label) or "").strip().lower() not in (("yes",) if approval.dangerous else YES):
            rejected.add(number)
    return Decision(allow=len(rejected) < len(approval.hunks), rejected_hunks=frozenset(rejected))


async def _choose(choice: Choice, printer: Printer, keyboard: Keyboard) -> str | None:
    """Take a number or a value. Other text narrows the list."""
    options = choice.options
    printer.question(choice.title, heading=True)
    while True:
        printer.question(_numbered(options, choice.current))
        if (typed := await keyboard.answer("Number or name: ")) is None:
            return None
        if not (typed := typed.strip()):
            return choice.current or None
        if typed.isdecimal() and 0 < int(typed) <= len(options):
            return options[int(typed) - 1].value
        matching = tuple(each for each in choice.options if typed.lower() in f"{each.value} {each.label}".lower())
        if exact := [each for each in matching if typed.lower() in (each.value.lower(), each.label.lower())]:
            return exact[0].value
        if choice.free_text and (not matching or matching == options):
            return typed
        if len(matching) == 1 and not choice.free_text:
            return matching[0].value
        options = matching or choice.options


def _numbered(options: tuple[Option, ...], current: str) -> str:
    rows: list[tuple[str, ...]] = []
    for number, option in enumerate(options[:MOST_OPTIONS], 1):
        name = one_line(option.label or option.value)
        rows.append(
            (f"{number:>3}.", f"{name} (current)" if option.value == current else name, one_line(option.detail))
        )
    more = len(options) - len(rows)
    return f"{columns(rows)}\n     and {more} more; type to narrow the list" if more else columns(rows)
