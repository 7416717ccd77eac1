import pytest

from nlpilot_tui.core.messages import ToolCall
from nlpilot_tui.core.questions import Approval, Choice, Decision, Option
from nlpilot_tui.line.printer import Printer
from nlpilot_tui.line.questions import ask

CALL = ToolCall("1", "bash")
COMMAND = Approval(CALL, "npm test", command="npm test", always="bash(npm test:*)")
DANGEROUS = Approval(CALL, "sudo x", command="sudo x", dangerous=True)
EDIT = Approval(CALL, "a.py", hunks=("@@ one\n", "@@ two\n"))
MODELS = Choice("Model", (Option("alpha-1"), Option("alpha-2"), Option("beta")))


class Typist:
    def __init__(self, lines):
        self.lines = list(lines)

    async def answer(self, label, default="", *, secret=False):
        return self.lines.pop(0) if self.lines else None


@pytest.mark.parametrize(
    ("question", "typed", "answer"),
    [
        (COMMAND, [""], Decision(False)),
        (COMMAND, ["what", " Y "], Decision(True)),
        (COMMAND, ["p"], Decision(True, remember="project")),
        (COMMAND, ["e", "npm run lint"], Decision(True, command="npm run lint")),
        (DANGEROUS, ["y", "a"], None),
        (DANGEROUS, ["yes"], Decision(True)),
        (EDIT, ["h", "y", "n"], Decision(True, rejected_hunks=frozenset({1}))),
        (MODELS, ["3"], "beta"),
        (MODELS, ["alpha", "2"], "alpha-2"),
        (MODELS, ["gamma"], None),
        (Choice("Model", MODELS.options, free_text=True), ["gamma"], "gamma"),
    ],
)
async def test_what_is_typed_becomes_an_answer(question, typed, answer):
    assert await ask(question, Printer(), Typist(typed)) == answer


async def test_nothing_hides_in_an_approval(capsys):
    await ask(Approval(CALL, "x", command="rm a #\r\x1b[2Kls"), Printer(), Typist([]))
    assert r"rm a #\r\x1b[2Kls" in capsys.readouterr().err
