"""The `ask_user` tool."""

from collections.abc import Iterable

from nlpilot_tui.agent.feature import Feature
from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import ToolCall
from nlpilot_tui.core.questions import Choice, Entry, Option
from nlpilot_tui.core.tool import Action, Grant, Output, Tool
from nlpilot_tui.tools.base import Arguments, tool

UNANSWERED = "Decide for yourself, and say what you assumed."


class Asking(Feature):
    @property
    def may_ask(self) -> bool:
        """Autopilot is a promise not to wait for the user."""
        return self.agent.channel.interactive and self.agent.gate.mode != "autopilot"

    async def tools(self) -> Iterable[Tool]:
        return [ask_user.bind(self)] if self.may_ask else []

    async def spare_tools(self, wanted: str = "") -> Iterable[Tool]:
        """The mode may have changed since the prompt was fixed."""
        return await self.tools()


class Query(Arguments, frozen=True):
    question: str
    options: tuple[str, ...] = ()


@tool
async def ask_user(asking: Asking, args: Query, _call: ToolCall) -> Action:
    """Ask the user to settle what you can neither find out nor safely assume."""
    if not args.question.strip():
        raise ToolError("question is empty.")
    options = tuple(Option(each, each) for each in dict.fromkeys(args.options) if each.strip())

    async def run(_: Grant) -> Output:
        if not asking.may_ask:
            return Output(f"The user is not asked in autopilot. {UNANSWERED}")
        question = Choice(args.question, options, free_text=True) if options else Entry(args.question)
        if answer := (await asking.agent.channel.ask(question) or "").strip():
            return Output(f"The user answered: {answer}", lasting=True)
        return Output(f"The user did not answer. {UNANSWERED}")

    return Action(args.question, run)
